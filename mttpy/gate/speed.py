"""Whether a benchmark is slower on the branch, from launches of both sides in turn. It runs nothing.

Each turn gives the ratio of the two sides' figures, so a drift of the machine cancels out. A curve is judged as a
whole, in thirds and point by point. The turns go on until a slowdown is certain, or one of twice the tolerance is
ruled out.
"""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from statistics import fmean
from typing import Literal, NamedTuple

from mttpy.api import Curves, Metric, curves_of, spans_of, t_tail

FEWEST_TURNS = 4
MOST_TURNS = 20
FALSE_ALARMS_PER_GATE = 0.007
_LOOKS = MOST_TURNS - FEWEST_TURNS + 1  # each is another chance of a false alarm
_MISSES_PER_LOOK = 0.005
_SMALLEST_TO_FIND = 0.02  # however small the tolerance
_TURNS_PER_OUTLIER = 6


class Speed(NamedTuple):
    verdict: Literal["slower", "steady", "unclear"]
    words: str


class _Span(NamedTuple):
    """A part of a curve. Its numbers are logarithms of ratios, and more is worse."""

    name: str
    sizes: Sequence[int | None]
    sign: int
    share: float  # of the benchmark's false alarms
    change: float
    error: float  # the standard error of `change`
    freedom: int

    def chance(self, distance: float) -> float:
        """That noise alone moves `change` so far."""
        return t_tail(distance / max(self.error, 1e-9), self.freedom)

    def __str__(self) -> str:
        first, last = self.sizes[0], self.sizes[-1]
        where = ""
        if first is not None:
            where = f" at {first} bytes" if first == last else f" from {first} to {last} bytes"
        ratio = math.expm1(self.sign * self.change)
        return f"{self.name}{where} is {abs(ratio):.1%} {'higher' if ratio > 0 else 'lower'} than on the base"


class Turns:
    """Those of one of a gate's `benchmarks`."""

    def __init__(self, tolerance: float, benchmarks: int) -> None:
        self._tolerance = tolerance
        self._benchmarks = benchmarks
        self._pairs: list[tuple[Curves, Curves]] = []

    def add(self, branch: Sequence[Metric], base: Sequence[Metric]) -> None:
        self._pairs.append((curves_of(branch), curves_of(base)))

    def speed(self) -> Speed:
        turns = len(self._pairs)
        spans = list(self._spans())
        if not spans:
            return Speed("unclear", f"the two sides gave the same figure in fewer than {FEWEST_TURNS} turns")
        for span in spans:
            doubt = span.chance(span.change) * _LOOKS / span.share
            is_beyond_tolerance = span.sign * math.expm1(span.sign * span.change) > self._tolerance
            if is_beyond_tolerance and doubt * self._benchmarks < FALSE_ALARMS_PER_GATE:
                confidence = min(math.floor((1 - doubt) * 1000), 999) / 10
                return Speed("slower", f"{span} ({confidence}% confidence, {turns} turns)")
        to_find = max(2 * self._tolerance, _SMALLEST_TO_FIND)
        doubts = [span.chance(math.log1p(to_find) - span.change) for span in spans]
        if max(doubts) < _MISSES_PER_LOOK:
            return Speed("steady", f"{spans[0]}; a slowdown of {to_find:.0%} is ruled out ({turns} turns)")
        worst = spans[doubts.index(max(doubts))]
        return Speed("unclear", f"{worst}, give or take {2 * worst.error:.1%} ({turns} turns)")

    def _spans(self) -> Iterator[_Span]:
        kinds = dict.fromkeys(kind for branch, _ in self._pairs for kind in branch)
        for kind in kinds:
            name, _, sign = kind
            pairs = [(branch[kind], base[kind]) for branch, base in self._pairs if kind in branch and kind in base]
            if len(pairs) < FEWEST_TURNS:
                continue
            shared = set.intersection(*(set(curve) for pair in pairs for curve in pair))
            if not shared:
                continue
            for sizes, share in spans_of(sorted(shared, key=lambda size: size or 0)):
                changes = [fmean([branch[size] - base[size] for size in sizes]) for branch, base in pairs]
                change, error, freedom = _trimmed_mean(changes)
                yield _Span(
                    name=name,
                    sizes=sizes,
                    sign=sign,
                    share=share / len(kinds),
                    change=change,
                    error=error,
                    freedom=freedom,
                )


def _trimmed_mean(values: Sequence[float]) -> tuple[float, float, int]:
    """With its standard error and degrees of freedom, after Tukey and McLaughlin. One stall then hides no slowdown."""
    cut = len(values) // _TURNS_PER_OUTLIER
    kept = sorted(values)[cut : len(values) - cut]
    winsorized = [*kept[:1] * cut, *kept, *kept[-1:] * cut]
    spread = math.dist(winsorized, [fmean(winsorized)] * len(values))
    return fmean(kept), spread / math.sqrt(len(kept) * (len(kept) - 1)), len(kept) - 1
