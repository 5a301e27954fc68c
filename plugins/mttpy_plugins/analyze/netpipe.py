"""Latency and bandwidth of NetPIPE 3 to 5, from what it prints or from the text of its `-o` file."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator
from itertools import groupby
from typing import NamedTuple

from mttpy.api import Failed, Findings, Metric, Result, Step, hookimpl

from .figures import NOT_FINITE, NUMBER, figure, measure, output_of, to_the_end
from .logs import quoted
from .written import lines_written_by

BENCHMARK = True

_SIZE = re.compile(r"\d+: +(?P<size>[\d.]+) +(?P<scale>bytes|[KMG]?B) +\d+ times")
# Output of the other rank can come between the two halves of a row.
_SPEED = re.compile(rf"(?<!\S)(?P<rate>{NUMBER}) +(?P<per>[KkMGT]?)bps +in +(?P<time>{NUMBER}) +(?P<of>[num]?)sec")
_CHECKED = re.compile(r"Integrity check passed|\b0 failures")
_CORRUPT = re.compile(r"Integrity check failed|integrity problems|(?<!\d)[1-9]\d* failures")
_BANNER = re.compile(r"Start testing with \d+ trials")  # of version 5
# Version 3 saves bytes, Mbps and seconds; version 5 bytes, the mean, least and most Gbps, and microseconds.
_FILE_ROW_3 = re.compile(rf" *(\d+) +(\d+\.\d{{6}}|{NOT_FINITE}) +(\d+\.\d{{8}}|{NOT_FINITE})")
_GIGABITS = rf"(?:\d+\.\d{{3}}|{NOT_FINITE})"
_FILE_ROW_5 = re.compile(rf" *(\d+) +({_GIGABITS}) +{_GIGABITS} +{_GIGABITS} +({NUMBER})(?: +\S+ G\S+)?")
_FILE_OPTION = re.compile(r"""\bNP\w+\s(?:.*\s)?--?o(?:utfile)?\s+['"]?([^\s'";]+)""")
_SCALES = {"": 1.0, "k": 1e3, "K": 1e3, "M": 1e6, "G": 1e9, "T": 1e12, "m": 1e-3, "u": 1e-6, "n": 1e-9}
_PERTURBATION = 3


class _Row(NamedTuple):
    size: int
    megabits: float
    microseconds: float
    is_rounded: bool = False  # its size


@hookimpl
def mtt_test_analyze(step: Step, result: Result) -> Findings | None:
    return measure(step, result, "NetPIPE", _printed_or_saved(step, result))


def _printed_or_saved(step: Step, result: Result) -> Iterator[Metric]:
    """The log comes first, because tests that run side by side may share the file."""
    printed = False
    for metric in figures(output_of(result)):
        printed = True
        yield metric
    if not printed:
        for name in _FILE_OPTION.findall(result.command) or ["np.out"]:
            yield from figures(lines_written_by(step, result, name))


def figures(lines: Iterable[str]) -> Iterator[Metric]:
    for _, group in groupby(_rows(lines), lambda row: (row.size, row.is_rounded)):
        rows = list(group)
        if rows[0].is_rounded and len(rows) == 3:  # a size, between its two perturbations
            rows[0] = rows[0]._replace(size=rows[0].size - _PERTURBATION)
            rows[2] = rows[2]._replace(size=rows[2].size + _PERTURBATION)
        for row in rows:
            yield figure("latency", round(row.microseconds, 6), "us", row.size)
            yield figure("bandwidth", round(row.megabits, 6), "Mbps", row.size)


def _rows(lines: Iterable[str]) -> Iterator[_Row]:
    begun: re.Match[str] | None = None
    for line in to_the_end(lines, _BANNER, "Completed with"):
        if _CORRUPT.search(line):
            raise Failed(quoted(line))
        begun = _SIZE.search(line[:200]) or begun
        if begun and (match := _SPEED.search(line)):
            yield _printed_row(begun, match)
            begun = None
        elif _CHECKED.search(line):
            begun = None
        elif match := _FILE_ROW_3.fullmatch(line):
            yield _Row(size=int(match[1]), megabits=float(match[2]), microseconds=float(match[3]) * 1e6)
        elif match := _FILE_ROW_5.fullmatch(line):
            yield _Row(size=int(match[1]), megabits=float(match[2]) * 1e3, microseconds=float(match[3]))
    if begun:
        raise Failed(f"the output is cut short: {quoted(begun[0])}")


def _printed_row(begun: re.Match[str], speed: re.Match[str]) -> _Row:
    scale = _SCALES.get(begun["scale"][0], 1)
    return _Row(
        size=_unrounded(round(float(begun["size"]) * scale), scale / 2000),
        megabits=float(speed["rate"]) * (_SCALES[speed["per"]] / 1e6),
        microseconds=float(speed["time"]) * (_SCALES[speed["of"]] / 1e-6),
        is_rounded=scale > 1e3,
    )


def _unrounded(size: int, error: float) -> int:
    """Version 5 prints `1.049 MB`, and its sizes are powers of two and the halves between them."""
    step = 1 << max(0, size.bit_length() - 2)
    nearest = round(size / step) * step
    if abs(nearest - size) <= error:
        return nearest
    return size
