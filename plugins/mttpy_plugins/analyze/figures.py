"""What the benchmark analyzers share."""

from __future__ import annotations

import math
import re
from collections.abc import Iterable, Iterator
from itertools import chain, islice
from typing import Literal

from mttpy.api import Failed, Findings, Metric, Result, Step

from .logs import CUT, quoted, read_lines, was_cut

MOST_FIGURES = 100_000
NOT_FINITE = r"[-+]?(?i:nan|inf(?:inity)?)"
NUMBER = rf"(?:[-+]?(?:\d+(?:\.\d*)?|\.\d+)(?:[eE][-+]?\d+)?|{NOT_FINITE})"
_NUMBER = re.compile(NUMBER)
_TIME = re.compile(r"[nuµm]?s(ec(ond)?s?)?")
_RATE = re.compile(r".*(/s(ec)?|bps|flops|ups)")


def measure(step: Step, result: Result, program: str, figures: Iterable[Metric]) -> Findings | None:
    """The findings of a benchmark that passed. `figures` is lazy, and raises `Failed` if the output says so."""
    if result.status != "pass":
        return None
    if was_cut(step):
        return CUT
    try:
        found = list(map(_finite, islice(figures, MOST_FIGURES + 1)))
    except Failed as failure:
        return Findings("fail", failure.message)
    except (ValueError, OverflowError) as error:
        return Findings("error", f"the output holds a garbled number: {quoted(str(error))}")
    if len(found) > MOST_FIGURES:
        return Findings("error", f"the output has more than {MOST_FIGURES:,} figures")
    # A curve has one point for each size: of a repeated table the last counts.
    latest = {(metric.name, metric.size): metric for metric in found}
    if not latest:
        return Findings("error", f"no {program} figures in the output")
    return Findings(metrics=list(latest.values()))


def _finite(metric: Metric) -> Metric:
    if not math.isfinite(metric.value):
        raise _impossible(metric)
    return metric


def _impossible(metric: Metric) -> Failed:
    name = metric.name
    if metric.size is not None:
        name += f" at {metric.size} bytes"
    return Failed(f"impossible figure: {name} is {metric.value:g}")


def figure(name: str, value: str | float, unit: str, size: int | None = None) -> Metric:
    metric = Metric(name=name, value=float(value), unit=unit, size=size, better=direction(unit))
    if metric.better and metric.value < 0:
        raise _impossible(metric)
    return metric


def with_running_clock(figures: Iterable[Metric]) -> Iterator[Metric]:
    """A small message may take 0.00 us, but a whole curve does so only if the clock stands still."""
    zeros = others = 0
    for metric in figures:
        if metric.value:
            others += 1
        elif metric.size:
            zeros += 1
        yield metric
    if zeros > 1 and not others:
        raise Failed("every figure is 0: the clock does not run")


def to_the_end(lines: Iterable[str], banner: re.Pattern[str], closing: str) -> Iterator[str]:
    """The lines of a program that must print `closing` once for each `banner`."""
    unfinished = 0
    for line in lines:
        if banner.search(line):
            unfinished += 1
        elif closing in line:
            unfinished -= 1
        yield line
    if unfinished > 0:
        raise Failed(f"the output is cut short: it lacks '{closing}'")


def direction(unit: str) -> Literal["lower", "higher"] | None:
    """Times are better when lower, and rates when higher."""
    if _TIME.fullmatch(unit.lower()):
        return "lower"
    if _RATE.fullmatch(unit.lower()):
        return "higher"
    return None


def are_numbers(words: Iterable[str]) -> bool:
    return all(_NUMBER.fullmatch(word) for word in words)


def output_of(result: Result) -> Iterator[str]:
    """The lines of stdout and stderr, whether or not they were merged."""
    return chain(read_lines(result.log), read_lines(result.files.get("stderr")))
