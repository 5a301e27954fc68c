import random

import pytest

from mttpy.api import Metric
from mttpy.gate.evidence import Evidence
from mttpy.gate.speed import MOST_TURNS, Turns

OSU = "analyze_module = OSU\n"


def judged(rng, factors, noise=0.03, benchmarks=1, better="lower", disturb=lambda turn: (1, 1)):
    """`factors` holds what the branch does to each size's figure."""
    turns = Turns(0.05, benchmarks)

    def figures(factors, level):
        return [
            Metric("x", level * each * rng.gauss(1, noise), "us", size, better) for size, each in enumerate(factors)
        ]

    for turn in range(MOST_TURNS):
        on_branch, on_base = disturb(turn)
        turns.add(figures(factors, on_branch), figures([1] * len(factors), on_base))
        if (verdict := turns.speed().verdict) != "unclear":
            break
    return verdict


@pytest.mark.parametrize(
    ("factors", "tries", "options"),
    [
        ([1.1], 600, {}),
        ([0.9], 300, {"better": "higher"}),
        ([1.1], 300, {"benchmarks": 20}),
        ([1.1] * 8, 100, {}),
        ([1, 1, 1, 1.1, 1, 1, 1, 1], 100, {}),
        ([1.1], 200, {"disturb": lambda turn: (1.2**turn, 1.2**turn)}),
        ([1.1], 200, {"disturb": lambda turn: (1, 3 if turn == 1 else 1)}),
    ],
)
def test_ten_percent_is_caught_at_three_percent_noise(factors, tries, options):
    rng = random.Random(1)
    assert sum(judged(rng, factors, **options) == "slower" for _ in range(tries)) >= 0.95 * tries


@pytest.mark.parametrize(("sizes", "noise", "tries"), [(1, 0.03, 1000), (8, 0.03, 100), (1, 0.15, 500)])
def test_false_alarms_are_under_one_percent(sizes, noise, tries):
    rng = random.Random(2)
    assert sum(judged(rng, [1] * sizes, noise) == "slower" for _ in range(tries)) < 0.01 * tries


def whose(rng, rate_on_branch, rate_on_base):
    evidence = Evidence(failures=1, enough=5)
    while evidence.wants_base() or evidence.wants_branch():
        if evidence.wants_base():
            evidence.base["alike" if rng.random() < rate_on_base else "passed"] += 1
        if evidence.wants_branch():
            evidence.branch["alike" if rng.random() < rate_on_branch else "passed"] += 1
    return evidence.finding().blame


def test_a_flaky_test_is_the_branchs_only_if_the_base_is_steady():
    rng = random.Random(3)
    assert sum(whose(rng, 1 / 3, 1 / 3) == "branch" for _ in range(1000)) < 20
    assert {whose(rng, 1 / 3, 0) for _ in range(100)} == {"branch"}


def test_a_test_that_now_always_fails_is_not_excused_by_a_rare_failure_of_the_base():
    evidence = Evidence(failures=1, enough=2)
    evidence.base.update(passed=9, alike=1)
    while evidence.wants_branch():
        evidence.branch["alike"] += 1
    assert evidence.finding() == ("branch", "it fails 4 of 4 tries here, and only 1 of 10 tries on the base")


def latency(value):
    return f"printf '# OSU MPI Latency Test v7.0\\n# Size  Latency (us)\\n8  {value}\\n'"


def test_benchmarks_take_turns_and_a_slowdown_fails_with_no_history(lib):
    lib.main(good=latency(10), slow=latency(10))
    lib.push(slow=latency(12), fresh=latency(10))
    ran = lib.gate(more=OSU)
    slow = ran.result("slow")
    assert (ran.status, slow.status, slow.cause, slow.blame) == (1, "fail", "performance", "branch")
    assert "at 8 bytes is 20.0% higher than on the base (99.9% confidence, 4 turns)" in slow.reason
    assert "a slowdown of 10% is ruled out" in ran.result("good").info["gate"]
    assert (ran.result("fresh").status, ran.result("fresh").blame) == ("pass", "unmeasured")
    sides = [line[0] for line in lib.launches.read_text().splitlines() if line.endswith("slow")]
    assert "".join(sides) == "b" + "mbbmmbbm"


@pytest.mark.parametrize(
    ("key", "turns", "words"),
    [
        ("perf_tolerance = 25%", 4, "no failures"),
        ("perf_regression = warn", 4, "20.0% higher than on the base"),
        ("perf_regression = no", 0, "no failures"),
    ],
)
def test_the_keys_for_performance_count(lib, key, turns, words):
    lib.main(good=latency(10))
    lib.push(good=latency(12))
    ran = lib.gate(more=f"{OSU}{key}\n")
    assert (ran.status, len(lib.launched("main")), ran.err) == (0, turns, "")
    assert words in ran.out


def test_a_benchmark_that_stops_working_on_the_branch_is_undecided(lib):
    lib.main(good=latency(10))
    lib.push(good=f"{lib.nth('good', 2, 3, 4)}\n{latency(10)}")
    ran = lib.gate(more=OSU)
    assert (ran.status, ran.result("good").blame) == (4, "undecided")
