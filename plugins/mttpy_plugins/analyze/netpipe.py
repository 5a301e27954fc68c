"""Latency and bandwidth of NetPIPE 3 to 5, from what it prints or from the text of its `-o` file."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator

from mttpy.api import Failed, Findings, Metric, Result, Step, hookimpl

from .figures import NUMBER, figure, measure, output_of
from .logs import quoted

BENCHMARK = True

_SIZE = re.compile(r"\d+: +(?P<size>[\d.]+) +(?P<scale>bytes|[KMG]?B) +\d+ times")
# Output of the other rank can come between the two halves of a row.
_SPEED = re.compile(rf"(?<!\S)(?P<rate>{NUMBER}) +(?P<per>[KkMG]?)bps +in +(?P<time>{NUMBER}) +(?P<of>[num]?)sec")
_FILE_ROW = re.compile(r" *(\d+) +(\d+\.\d{6}) +(\d+\.\d{8})")
_SCALES = {"": 1.0, "k": 1e3, "K": 1e3, "M": 1e6, "G": 1e9, "m": 1e-3, "u": 1e-6, "n": 1e-9}


@hookimpl
def mtt_test_analyze(step: Step, result: Result) -> Findings | None:
    return measure(step, result, "NetPIPE", figures(output_of(result)))


def figures(lines: Iterable[str]) -> Iterator[Metric]:
    size = None
    for line in lines:
        if "Integrity check failed" in line or re.search(r"(?<!\d)[1-9]\d* failures", line):
            raise Failed(quoted(line))
        if match := _SIZE.search(line[:200]):
            size = round(float(match["size"]) * _SCALES.get(match["scale"][0], 1))
        if size is not None and (match := _SPEED.search(line)):
            rate = float(match["rate"]) * (_SCALES[match["per"]] / 1e6)
            yield from _point(size, rate, float(match["time"]) * (_SCALES[match["of"]] / 1e-6))
            size = None
        elif match := _FILE_ROW.fullmatch(line):
            yield from _point(int(match[1]), float(match[2]), float(match[3]) * 1e6)


def _point(size: int, megabits: float, microseconds: float) -> Iterator[Metric]:
    yield figure("latency", round(microseconds, 6), "us", size)
    yield figure("bandwidth", round(megabits, 6), "Mbps", size)
