import math
import random

import pytest

from analysis.synthetic import result
from bisection.simulation import CASES, Bench, bisect, failing, history, line, slower
from mttpy.api import Metric, MttError, Rate
from mttpy.bisection import odds
from mttpy.bisection.ends import find_ends
from mttpy.bisection.inquiry import Inquiry
from mttpy.bisection.search import Belief, Range


@pytest.mark.parametrize("case", ["fails 1 in 3", "10% slower, 3% noise"])
def test_99_of_100_seeded_histories_are_right_with_few_builds(case):
    outcomes = [history(seed, CASES[case]) for seed in range(100)]
    assert sum(each.named == [each.culprit] for each in outcomes) >= 99
    assert sum(each.builds for each in outcomes) / 100 < math.log2(100) + 3


@pytest.mark.slow
@pytest.mark.parametrize("case", CASES)
def test_the_table_in_the_docs(case):
    outcomes = [history(seed, CASES[case]) for seed in range(1000)]
    right = sum(each.named == [each.culprit] for each in outcomes)
    wrong = sum(bool(each.named) and each.culprit not in each.named for each in outcomes)
    builds = sum(each.builds for each in outcomes) / 1000
    runs = sum(each.runs for each in outcomes) / 1000
    print(f"\n| {case} | {right} | {wrong} | {builds:.1f} | {runs:.0f} |")
    assert right >= 990
    assert wrong <= 1


def test_a_failure_that_always_strikes_needs_few_repeats():
    outcomes = [history(seed, failing(1)) for seed in range(20)]
    assert all(each.named == [each.culprit] for each in outcomes)
    assert sum(each.runs for each in outcomes) < 5 * sum(each.builds for each in outcomes)


def test_a_few_passes_clear_a_commit_only_if_the_failure_always_strikes():
    def chance_bad(at_the_end, passes):
        seen = {"0": Rate(0, 30), "10": at_the_end, "5": Rate(0, passes)}
        return Belief(line(0, 10), odds.FAILING, seen).chance_bad("5")

    assert chance_bad(Rate(30, 30), passes=3) < 0.001
    assert chance_bad(Rate(10, 30), passes=3) == pytest.approx((2 / 3) ** 3 / (1 + (2 / 3) ** 3), abs=0.03)
    assert chance_bad(Rate(10, 30), passes=30) < 0.001


def test_one_misleading_commit_is_reopened():
    """Commit 50 is bad, but passes its first 30 tries."""
    rng = random.Random(1)
    lucky = iter(range(30))

    def test(number):
        return failing(1 / 3)(rng, number >= 20 and not (number == 50 and next(lucky, None) is not None))

    assert bisect(test, 100, [0], for_performance=False).named == ["20"]


@pytest.mark.parametrize("test", [failing(0.3, 0.3), failing(1, 1), failing(0), slower(0)])
def test_no_commit_is_blamed_where_none_made_a_difference(test):
    for seed in range(5):
        assert history(seed, test).named == []


def test_no_commit_is_blamed_for_a_slowdown_that_crept_in():
    rng = random.Random(0)

    def test(number):
        latency = 1.002**number * math.exp(rng.gauss(0, 0.03))
        return result("t", metrics=(Metric("latency", latency, "us", better="lower"),))

    outcome = bisect(test, 100, [0], for_performance=True)
    assert len(outcome.named) != 1
    assert outcome.builds < 40


def test_commits_that_cannot_be_tested_are_named_together():
    rng = random.Random(0)

    def test(number):
        return None if 40 <= number <= 42 else failing(1 / 3)(rng, number >= 41)

    assert bisect(test, 100, [0], for_performance=False).named == ["40", "41", "42", "43"]


@pytest.mark.parametrize(
    ("bad", "culprit"), [({1, 2, 5, 6}, "1"), ({4, 5, 6}, "4"), ({3, 4, 5, 6}, "3"), ({5, 6}, "5"), ({6}, "6")]
)
def test_branches_and_merges(bad, culprit):
    commits = Range({"1": ["0"], "2": ["1"], "3": ["0"], "4": ["3"], "5": ["2", "4"], "6": ["5"]})
    rng = random.Random(0)
    inquiry = Inquiry(Bench(lambda number: failing(1 / 3)(rng, number in bad)), odds.FAILING)
    assert inquiry.is_better(("0",), ("6",))
    assert inquiry.search(commits, lambda commit: (commit,), "0").commits == [culprit]


def test_a_good_commit_on_another_branch_does_not_get_the_first_of_this_one_blamed():
    inquiry = Inquiry(Bench(lambda number: result("t", "pass" if number == 99 else "fail")), odds.FAILING)
    assert inquiry.is_better(("99",), ("5",))
    with pytest.raises(MttError, match="no commit stands out"):
        inquiry.search(line(0, 5), lambda commit: (commit,), "99")


def test_of_two_sources_that_changed_the_guilty_one_is_found():
    rng = random.Random(0)
    bench = Bench(None)
    bench.run = lambda point: failing(1 / 3)(rng, point[1] == "new")
    ends = find_ends(Inquiry(bench, odds.FAILING), [("old", "old")], ("new", "new"))
    assert ends == (("old", "old"), ("old", "new"), 1)
