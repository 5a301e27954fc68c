import heapq
import random

import pytest

from mttpy.api import Host, Need, Share
from mttpy.schedule.packer import Packer, why_impossible


def cluster(nodes, slots, gpus=0):
    return [Host(f"n{number}", slots, gpus) for number in range(1, nodes + 1)]


def started(packer, now=0.0):
    return dict(iter(lambda: packer.take(now), None))


def layout(need, hosts, limit=8):
    packer = Packer(hosts, limit)
    packer.add("job", need, 0)
    return {share.host: len(share.slots) for share in started(packer)["job"]}


@pytest.mark.parametrize(
    ("need", "expected"),
    [
        (Need(2), {"n1": 2}),
        (Need(6), {"n1": 4, "n2": 2}),
        (Need(5, nodes=2), {"n1": 3, "n2": 2}),
        (Need(5, ranks_per_node=2), {"n1": 2, "n2": 2, "n3": 1}),
        (Need(2, nodes=2, whole_nodes=True), {"n1": 1, "n2": 1}),
        (Need(2, nodes=2, alone=True), {"n1": 1, "n2": 1}),
        (Need(2, alone=True), {}),
        (Need(13), {}),
        (Need(5, nodes=1), {}),
        (Need(0), {}),
    ],
)
def test_layout(need, expected):
    assert layout(need, cluster(3, 4)) == expected


def test_unequal_hosts_share_ranks_as_evenly_as_they_can():
    assert layout(Need(9, nodes=2), [Host("small", 2), Host("big", 8)]) == {"small": 2, "big": 7}


def test_a_serial_run_confines_only_jobs_that_ask_for_a_layout():
    assert layout(Need(2), cluster(2, 4), limit=1) == {}
    assert layout(Need(2, nodes=2), cluster(2, 4), limit=1) == {"n1": 1, "n2": 1}


def test_builds_then_longest_then_widest_then_in_order():
    packer = Packer(cluster(1, 8), 8)
    for name, need, estimate in [("a", 1, 0), ("b", 2, 0), ("c", 1, 0), ("short", 1, 1), ("long", 2, 9)]:
        packer.add(name, Need(need), estimate)
    packer.add("build", Need(1), 0, first=True)
    assert list(started(packer)) == ["build", "long", "short", "b", "a", "c"]


def test_a_build_prefers_the_first_host():
    packer = Packer([Host("head", 8), Host("small", 1)], 8)
    packer.add("build", Need(1), 0, first=True)
    assert started(packer) == {"build": (Share("head", (0,)),)}


def test_only_jobs_that_end_in_time_pass_a_wide_one():
    packer = Packer(cluster(1, 4), 4)
    packer.add("running", Need(2), 100)
    assert list(started(packer)) == ["running"]
    for name, need, estimate in [("wide", 4, 90), ("too long", 1, 50), ("in time", 1, 5), ("unknown", 1, 0)]:
        packer.add(name, Need(need), estimate)
    assert list(started(packer, now=80)) == ["in time"]
    packer.release("running")
    packer.release("in time")
    assert list(started(packer, now=100)) == ["wide"]


def test_other_jobs_flow_past_one_that_waits_for_a_lock():
    packer = Packer(cluster(1, 4), 4)
    for name in ("holder", "waiter"):
        packer.add(name, Need(1, locks=("switch",)), 0)
    assert list(started(packer)) == ["holder"]
    for number in range(20):
        packer.add(number, Need(1), 0)
        assert list(started(packer)) == [number]
        packer.release(number)


@pytest.mark.parametrize("wide", [Need(8), Need(1, alone=True), Need(2, nodes=2, whole_nodes=True), Need(99)])
@pytest.mark.parametrize("estimate", [0, 1])
def test_an_endless_stream_of_narrow_jobs_does_not_starve_a_wide_one(wide, estimate):
    packer = Packer(cluster(2, 4), 8)
    for number in range(8):
        packer.add(number, Need(1), 10)
    running = list(started(packer))
    packer.add("wide", wide, 1)
    for now in range(1, 40):
        packer.release(running.pop(0))
        packer.add(100 + now, Need(1), estimate)
        running += started(packer, now)
        if "wide" in running:
            return
    pytest.fail("the wide job never started")


@pytest.mark.parametrize(
    ("need", "words"),
    [
        (Need(3, nodes=3), "needs 3 nodes"),
        (Need(3, ranks_per_node=1), "needs 3 nodes"),
        (Need(1, gpus=2), "2 GPU"),
        (Need(4, nodes=1, ranks_per_node=2), "do not fit"),
    ],
)
def test_impossible_needs_are_named(need, words):
    assert words in why_impossible(need, cluster(2, 4, gpus=1))


def test_one_job_at_a_time_keeps_the_order_whatever_the_estimates():
    packer = Packer(cluster(1, 4), 1)
    for number, estimate in enumerate([1, 9, 5]):
        packer.add(number, Need(number + 1), estimate)
    for number in range(3):
        assert list(started(packer)) == [number]
        packer.release(number)


def random_need(rng):
    return Need(
        slots=rng.choice([0, 1, 1, 2, 2, 3, 5, 8, 40]),
        nodes=rng.choice([0, 0, 0, 1, 2, 3]),
        ranks_per_node=rng.choice([0, 0, 0, 1, 2]),
        gpus=rng.choice([0, 0, 0, 1, 2]),
        whole_nodes=rng.random() < 0.1,
        alone=rng.random() < 0.05,
        locks=tuple(rng.sample("abc", rng.choice([0, 0, 0, 1, 2]))),
    )


def check_no_conflicts(running, needs, hosts, limit):
    assert len(running) <= limit
    held = [("lock", lock) for job in running for lock in needs[job].locks]
    for job, placement in running.items():
        need = needs[job]
        assert len(running) == 1 or not (need.alone or (need.slots and not placement))
        if placement:
            assert sum(len(share.slots) for share in placement) == max(need.slots, need.nodes, 1)
            assert need.nodes in (0, len(placement))
        for name, slots, gpus, _ in placement:
            assert slots[-1] < hosts[name].slots and all(gpu < hosts[name].gpus for gpu in gpus)
            assert len(gpus) == need.gpus and len(slots) <= (need.ranks_per_node or len(slots))
            held += [(name, slot) for slot in (range(hosts[name].slots) if need.whole_nodes else slots)]
            held += [(name, "gpu", gpu) for gpu in gpus]
    assert len(held) == len(set(held))


@pytest.mark.parametrize("seed", range(60))
def test_every_job_runs_once_and_shares_nothing(seed):
    rng = random.Random(seed)
    hosts = {f"n{n}": Host(f"n{n}", rng.choice([1, 4, 4, 8]), rng.choice([0, 2])) for n in range(rng.randint(1, 5))}
    limit = rng.choice([1, 3, 100])
    packer = Packer(list(hosts.values()), limit)
    needs = [need for need in (random_need(rng) for _ in range(150)) if not why_impossible(need, list(hosts.values()))]
    arrivals, running, ends, done, now = list(range(len(needs))), {}, [], [], 0.0
    while arrivals or running or len(packer):
        for _ in range(min(len(arrivals), rng.randint(1, 9))):
            job = arrivals.pop()
            packer.add(job, needs[job], rng.choice([0, 1, rng.uniform(0, 9)]), first=rng.random() < 0.05)
        for job, placement in started(packer, now).items():
            running[job] = placement
            heapq.heappush(ends, (now + rng.uniform(0, 9), job))
        check_no_conflicts(running, needs, hosts, limit)
        now, job = heapq.heappop(ends)
        packer.release(job)
        del running[job]
        done.append(job)
    assert sorted(done) == list(range(len(needs)))


def test_a_rank_takes_the_slots_of_its_cpus_on_one_host():
    packer = Packer([Host("a", 5, cpus_per_slot=2), Host("b", 3, cpus_per_slot=2)], 4)
    packer.add("threads", Need(3, cpus_per_rank=3), 0)
    packer.add("more", Need(1, cpus_per_rank=3), 0)
    _, placement = packer.take(0)
    assert [(share.host, share.slots, share.ranks) for share in placement] == [("a", (0, 1, 2, 3), 2), ("b", (0, 1), 1)]
    assert packer.take(0) is None
