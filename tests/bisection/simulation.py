"""Seeded histories, searched by the real `Inquiry` on a bench that only draws random numbers."""

import math
import random
from collections import Counter
from typing import NamedTuple

from analysis.synthetic import result
from mttpy.api import Metric, MttError
from mttpy.bisection import odds
from mttpy.bisection.ends import find_ends
from mttpy.bisection.inquiry import Inquiry
from mttpy.bisection.search import Range


class Outcome(NamedTuple):
    culprit: str
    named: list  # empty if it gave up
    confidence: float
    builds: int
    runs: int


class Bench:
    def __init__(self, test):
        self.test = test
        self.runs = Counter()

    def run(self, point):
        self.runs[point] += 1
        return self.test(int(point[0]))

    def tell(self, point, verdict, evidence):
        pass


def failing(bad, good=0.0):
    """A test that fails at these rates."""
    return lambda rng, is_bad: result("t", "fail" if rng.random() < (bad if is_bad else good) else "pass")


def slower(by, noise=0.03, outliers=0.0, sizes=1, slow_sizes=None):
    """A benchmark. An outlier takes up to three times as long."""

    def test(rng, is_bad):
        disturbed = rng.uniform(1, 3) if rng.random() < outliers else 1
        factors = [1 + by * (is_bad and size < (slow_sizes or sizes)) for size in range(sizes)]
        values = [factor * disturbed * math.exp(rng.gauss(0, noise)) for factor in factors]
        return result("t", metrics=tuple(Metric("latency", v, "us", size, "lower") for size, v in enumerate(values)))

    return test


def line(good, bad):
    return Range({str(number): [str(number - 1)] for number in range(good + 1, bad + 1)})


def bisect(test, commits, passed_at, for_performance):
    """`test` is given a commit's number. The last commit failed, and the history has passes at `passed_at`."""
    bench = Bench(test)
    inquiry = Inquiry(bench, odds.FAILING)
    bad = (str(commits),)
    try:
        inquiry.reproduce(bad, for_performance=for_performance)
        ends = find_ends(inquiry, [(str(number),) for number in passed_at], bad)
        finding = inquiry.search(line(int(ends.good[0]), commits), ends.at, ends.good[0])
    except MttError:
        return Outcome("", [], 0, len(bench.runs), bench.runs.total())
    return Outcome("", list(finding.commits), finding.confidence, len(bench.runs), bench.runs.total())


def history(seed, test, commits=100):
    """There was a run at every tenth commit. Those after the culprit that passed by luck look good, as they would."""
    rng = random.Random(seed)
    culprit = rng.randint(1, commits)
    is_benchmark = bool(test(rng, True).metrics)
    passed_at = []
    for number in reversed(range(0, commits, 10)):
        is_bad = number >= culprit
        passed = not is_bad or rng.random() < 0.2 if is_benchmark else test(rng, is_bad).status == "pass"
        if passed or not number:
            passed_at.append(number)
    outcome = bisect(lambda number: test(rng, number >= culprit), commits, passed_at, is_benchmark)
    return outcome._replace(culprit=str(culprit))


CASES = {
    "fails always": failing(1),
    "fails 1 in 3": failing(1 / 3),
    "fails 1 in 10": failing(0.1),
    "fails 1 in 2, and 1 in 20 before": failing(0.5, 0.05),
    "10% slower, 3% noise": slower(0.1),
    "5% slower, 3% noise": slower(0.05),
    "10% slower, 3% noise, 1 run in 10 disturbed": slower(0.1, outliers=0.1),
    "15% slower at 1 size of 23, 3% noise": slower(0.15, sizes=23, slow_sizes=1),
}
