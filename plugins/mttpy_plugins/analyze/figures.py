"""What the benchmark analyzers share."""

from __future__ import annotations

import math
import re
from collections.abc import Iterable, Iterator
from itertools import chain, islice
from pathlib import Path
from typing import Literal

from mttpy.api import Failed, Findings, Metric, Result, Step

from .logs import CUT, quoted, read_lines, was_cut

MOST_FIGURES = 100_000
NUMBER = r"[-+]?(?:(?:\d+(?:\.\d*)?|\.\d+)(?:[eE][-+]?\d+)?|nan|inf)"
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
        found = list(islice(figures, MOST_FIGURES + 1))
    except Failed as failure:
        return Findings("fail", failure.message)
    except (ValueError, OverflowError) as error:
        return Findings("error", f"the output holds a garbled number: {quoted(str(error))}")
    if len(found) > MOST_FIGURES:
        return Findings("error", f"the output has more than {MOST_FIGURES:,} figures")
    # A curve has one point for each size: of a repeated table the last counts.
    latest = {(metric.name, metric.size): metric for metric in found if math.isfinite(metric.value)}
    if not latest:
        return Findings("error", f"no {program} figures in the output")
    return Findings(metrics=list(latest.values()))


def figure(name: str, value: str | float, unit: str, size: int | None = None) -> Metric:
    return Metric(name=name, value=float(value), unit=unit, size=size, better=direction(unit))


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


def lines_written_by(result: Result, path: Path) -> Iterator[str]:
    """The lines of a file, if this test wrote it."""
    if written_by(result, path):
        yield from read_lines(path)


def written_by(result: Result, path: Path) -> bool:
    """Is the file this test's, rather than left by an earlier one? File times lag the clock by a tick."""
    return path.is_file() and path.stat().st_mtime >= result.started - 0.02
