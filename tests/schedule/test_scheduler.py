"""Seeded graphs of stages, on real threads."""

import random
import threading
import time

import pytest

from mttpy.api import Host, Need, Outcome
from mttpy.plan.graph import Node
from mttpy.schedule.scheduler import Scheduler, Task

HOSTS = [Host("a", 4), Host("b", 2)]


def random_graph(chance):
    """Nodes in an order that has each after its parents, and the sizes of each one's batches."""
    nodes = []
    for number in range(chance.randint(0, 8)):
        needs = tuple(node for node in nodes if chance.random() < 0.3)
        nodes.append(Node(id=str(number), phase="step", section="", name="", needs=needs))
    return nodes, {node.id: [chance.randint(0, 5) for _ in range(chance.randint(0, 3))] for node in nodes}


@pytest.mark.parametrize("workers", [1, 2, 16])
@pytest.mark.parametrize("seed", range(25))
def test_every_task_runs_once_in_its_turn_on_slots_of_its_own(seed, workers):
    chance = random.Random(seed)
    nodes, batches = random_graph(chance)
    lock = threading.Lock()
    started, running = [], {}

    def task(name):
        def work(placement):
            slots = {(share.host, slot) for share in placement for slot in share.slots}
            with lock:
                assert len(running) < workers
                assert all(slots.isdisjoint(others) for others in running.values())
                running[name] = slots
                started.append(name)
            time.sleep(0.0005)
            with lock:
                del running[name]
            return name

        return Task(work, Need(chance.randint(1, 7)), estimate=chance.choice([0, 1, 5]))

    def stage(node, outcomes):
        assert all(parent.id in outcomes for parent in node.ancestors())
        for batch, size in enumerate(batches[node.id]):
            names = [(node.id, batch, number) for number in range(size)]
            assert sorted((yield list(map(task, names)))) == names
        return Outcome("pass", reason=node.id)

    outcomes = Scheduler(nodes, stage, HOSTS, workers).run()
    assert {key: outcome.reason for key, outcome in outcomes.items()} == {node.id: node.id for node in nodes}
    planned = [
        (key, batch, n) for key, sizes in batches.items() for batch, size in enumerate(sizes) for n in range(size)
    ]
    assert (started if workers == 1 else sorted(started)) == planned


@pytest.mark.parametrize("workers", [1, 4])
def test_a_task_that_raises_ends_the_run_with_that_error(workers):
    def stage(node, outcomes):
        yield [Task(lambda _: 1 / 0, Need())]

    with pytest.raises(ZeroDivisionError):
        Scheduler([Node(id="0", phase="step", section="", name="")], stage, HOSTS, workers).run()
