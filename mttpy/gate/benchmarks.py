"""Running the branch's benchmarks on both sides in turn."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from mttpy.api import PASSES, Result, RunView, curves_of
from mttpy.run.context import Run

from .evidence import Finding
from .failures import obstacle
from .sides import Sides
from .speed import MOST_TURNS, Turns

_USUAL_TOLERANCE = 0.05
_MOST_FAILED_TURNS = 3


class Benchmark(NamedTuple):
    result: Result
    tolerance: float
    only_warns: bool


def benchmarks_of(run: Run, results: Sequence[Result]) -> list[Benchmark]:
    """The tests with figures that can be better or worse, unless their section has `perf_regression = no`."""
    found = []
    for result in filter(_has_figures, results):
        scope = run.scope.at(result.section).replace(dry=True, variables=dict(result.params))
        keys: dict[str, object] = {}
        for feature in run.project.registry.features(scope, "mtt_test_analyze"):
            if feature.keys and "perf_tolerance" in feature.keys.declared():
                keys = vars(feature.bind(scope))
        action = keys.get("perf_regression")
        if action != "no" or not scope.has("perf_regression"):
            tolerance = float(str(keys.get("perf_tolerance", _USUAL_TOLERANCE)))
            found.append(Benchmark(result=result, tolerance=tolerance, only_warns=action == "warn"))
    return found


def compare_speeds(benchmarks: Sequence[Benchmark], sides: Sides) -> Iterator[tuple[Result, Finding]]:
    """The branch's own run does not count as a turn: other tests may have run beside it."""
    left = {each.result.id: _Contest(each, len(benchmarks)) for each in benchmarks}
    for turn in range(MOST_TURNS):
        if not left:
            break
        tests = [contest.benchmark.result for contest in left.values()]
        if turn % 2:  # so that neither side always follows the other
            branch = sides.on_branch(tests, alone=True)
            base = sides.on_base(tests, alone=True)
        else:
            base = sides.on_base(tests, alone=True)
            branch = sides.on_branch(tests, alone=True)
        for test in tests:
            if finding := left[test.id].after_turn(branch, base, is_last=turn == MOST_TURNS - 1):
                del left[test.id]
                yield test, finding


class _Contest:
    def __init__(self, benchmark: Benchmark, benchmarks: int) -> None:
        self.benchmark = benchmark
        self._turns = Turns(benchmark.tolerance, benchmarks)
        self._failed_on_branch = 0
        self._failed_on_base = 0

    def after_turn(self, branch: RunView, base: RunView, is_last: bool) -> Finding | None:
        """None if it needs another."""
        test = self.benchmark.result
        here, there = (next((each for each in run.results if each.id == test.id), None) for run in (branch, base))
        if there is None:
            return Finding("unmeasured", obstacle(base, test) or "the base does not have it")
        if here and _has_figures(here) and _has_figures(there):
            self._turns.add(here.metrics, there.metrics)
        elif not _has_figures(there):
            self._failed_on_base += 1
        else:
            self._failed_on_branch += 1
        if self._failed_on_base == _MOST_FAILED_TURNS:
            return Finding("unmeasured", f"it gives no figures on the base: {there.reason or there.status}")
        if self._failed_on_branch == _MOST_FAILED_TURNS:
            why = here.reason if here else obstacle(branch, test)
            return Finding("undecided", f"it gave no figures in {_MOST_FAILED_TURNS} more tries on the branch: {why}")
        verdict, words = self._turns.speed()
        if self._failed_on_branch:
            words += f"; it failed in {self._failed_on_branch} more on the branch"
        if verdict == "slower" and not self.benchmark.only_warns:
            return Finding("branch", words)
        if verdict == "steady":
            return Finding("", words)
        if verdict == "slower" or is_last:
            return Finding("unmeasured", words)
        return None


def _has_figures(result: Result) -> bool:
    if not result.metrics or not (result.status in PASSES or result.cause == "performance"):
        return False
    return bool(curves_of(result.metrics))
