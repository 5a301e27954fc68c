"""Whether a test's figures are worse than its earlier ones by more than their noise explains.

Figures are compared as logarithms, so noise and slowdowns are ratios. A curve is judged as a whole, in thirds and
point by point. Each of these has its own series of earlier values, so noise that moves a whole curve is allowed for.
"""

from __future__ import annotations

import math
import statistics
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from mttpy.api import Curve, Curves, Metric, curves_of, spans_of, t_tail

FEWEST_RUNS = 5
_OTHER_LEVEL = 0.001  # an earlier value that is less likely than this is not noise


class Slowdown(NamedTuple):
    name: str
    sizes: Sequence[int | None]
    change: float  # as a fraction of the earlier level
    noise: float  # the standard deviation of the earlier runs, as a fraction
    runs: int
    which: str = "last"  # those runs are the test's first or last

    def __str__(self) -> str:
        first, last = self.sizes[0], self.sizes[-1]
        if first is None:
            where = ""
        elif first == last:
            where = f" at {first} bytes"
        else:
            where = f" from {first} to {last} bytes"
        direction = "higher" if self.change > 0 else "lower"
        return (
            f"{self.name}{where} is {abs(self.change):.0%} {direction}"
            f" than in the {self.which} {self.runs} runs (noise {self.noise:.1%})"
        )


def slowdowns(
    metrics: Sequence[Metric], earlier: Sequence[Sequence[Metric]], false_alarms: float, tolerance: float
) -> list[Slowdown]:
    """At most one for each name. `earlier` is oldest first. `false_alarms` is the chance of any by noise alone."""
    return _slowdowns(curves_of(metrics), [curves_of(run) for run in earlier], false_alarms, tolerance)


def steady(runs: Iterable[Sequence[Metric]], false_alarms: float, tolerance: float) -> Iterator[Sequence[Metric]]:
    """The runs that were no slower than those before them. A slow one may have passed, as with `warn`."""
    before: list[Curves] = []
    for run in runs:
        curves = curves_of(run)
        if not _slowdowns(curves, before, false_alarms, tolerance):
            before.append(curves)
            yield run


def _slowdowns(now: Curves, before: Sequence[Curves], false_alarms: float, tolerance: float) -> list[Slowdown]:
    found = []
    for kind, curve in now.items():
        name, _, sign = kind
        history = [run[kind] for run in before if kind in run]
        for sizes, share in spans_of(sorted(curve, key=lambda size: size or 0)):
            values = [_mean(old, sizes) for old in history if all(size in old for size in sizes)]
            if len(values) < FEWEST_RUNS:
                continue
            value = _mean(curve, sizes)
            if value - min(values) <= math.log1p(tolerance):
                continue
            level = _present_level(values, tolerance)
            change = math.expm1(sign * (value - statistics.fmean(level)))
            if sign * change > tolerance and _chance(value, level) < false_alarms * share / len(now):
                found.append(Slowdown(name=name, sizes=sizes, change=change, noise=_noise(level), runs=len(level)))
                break
    return found


def _present_level(values: Sequence[float], tolerance: float) -> list[float]:
    """Without the runs from before a gain, or one cold run: as noise, they would hide the way back."""

    def stands_out(value: float, others: Sequence[float], chance: float) -> bool:
        return value - statistics.fmean(others) > math.log1p(tolerance) and _chance(value, others) < chance

    level = list(values[-FEWEST_RUNS:])
    for value in reversed(values[:-FEWEST_RUNS]):
        if not stands_out(value, level, _OTHER_LEVEL):
            level.append(value)
    *others, worst = sorted(level)
    if stands_out(worst, others, _OTHER_LEVEL / len(level)):
        return others
    return level


def _chance(value: float, others: Sequence[float]) -> float:
    """That one more run like the others is at least this bad."""
    spread = max(_noise(others) * math.sqrt(1 + 1 / len(others)), 1e-9)
    return t_tail((value - statistics.fmean(others)) / spread, len(others) - 1)


def _noise(values: Sequence[float]) -> float:
    """The standard deviation. `statistics.stdev` works in fractions, and is slow."""
    return math.dist(values, [statistics.fmean(values)] * len(values)) / math.sqrt(len(values) - 1)


def _mean(curve: Curve, sizes: Sequence[int | None]) -> float:
    return statistics.fmean([curve[size] for size in sizes])
