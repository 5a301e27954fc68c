"""Telling a slow run from a fast one, by runs of both kinds made here and now.

Each run counts only as slow or not, so one wild figure weighs no more than any other.
"""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from statistics import fmean, median
from typing import NamedTuple

from mttpy.api import Metric, Result

_LEAST_CHANGE = 0.01
_LEAST_NOISE = 0.001

_Figure = tuple[str, int | None]  # name and size


class Yardstick(NamedTuple):
    figures: Sequence[_Figure]  # those that show the slowdown most clearly
    border: float  # halfway between the two levels

    @classmethod
    def between(cls, fast: Sequence[Result], slow: Sequence[Result]) -> Yardstick | None:
        """None if no figure is worse in `slow`."""
        fast_costs = [costs(result.metrics) for result in fast]
        slow_costs = [costs(result.metrics) for result in slow]
        clarity = {}
        for figure in slow_costs[0]:
            if all(figure in run for run in (*fast_costs, *slow_costs)):
                clarity[figure] = _clarity([run[figure] for run in fast_costs], [run[figure] for run in slow_costs])
        clearest = max(clarity.values(), default=0)
        if not clearest:
            return None
        unset = cls(figures=[figure for figure in clarity if clarity[figure] >= clearest / 2], border=0)
        return unset._replace(border=(unset.level(fast) + unset.level(slow)) / 2)

    def fits(self, result: Result) -> bool:
        return costs(result.metrics).keys() >= set(self.figures)

    def is_slow(self, result: Result) -> bool:
        return self.level([result]) > self.border

    def level(self, results: Sequence[Result]) -> float:
        runs = (costs(result.metrics) for result in results)
        return median(fmean(run[figure] for figure in self.figures) for run in runs)


def costs(metrics: Sequence[Metric]) -> Mapping[_Figure, float]:
    """The logarithm of each figure, signed so that more is worse."""
    found = {}
    for metric in metrics:
        if metric.better and metric.time is None and metric.value >= 0:
            sign = 1 if metric.better == "lower" else -1
            found[metric.name, metric.size] = sign * math.log(max(metric.value, 1e-12))
    return found


def _clarity(fast: Sequence[float], slow: Sequence[float]) -> float:
    """The slowdown in units of the noise; 0 if it is too small to matter."""
    change = median(slow) - median(fast)
    if change < _LEAST_CHANGE:
        return 0.0
    noise = median(abs(value - median(side)) for side in (fast, slow) for value in side)
    return change / max(noise, _LEAST_NOISE)
