"""Speed and time of each problem that HPL solved. A failed or skipped problem fails the test."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator
from itertools import chain

from mttpy.api import Failed, Findings, Metric, Result, Step, hookimpl

from .figures import NUMBER, figure, measure, output_of
from .logs import quoted
from .written import lines_written_by

BENCHMARK = True

_ROW = re.compile(rf" *(W[RC]\w*) +(\d+) +(\d+) +(\d+) +(\d+) +({NUMBER}) +({NUMBER})")
_FAILED = re.compile(r"\.\.\. FAILED|^ *[1-9]\d* tests completed and failed")
_SKIPPED = re.compile(r"HPL ERROR|^ *[1-9]\d* tests skipped")


@hookimpl
def mtt_test_analyze(step: Step, result: Result) -> Findings | None:
    lines = chain(output_of(result), lines_written_by(step, result, "HPL.out"))
    return measure(step, result, "HPL", figures(lines))


def figures(lines: Iterable[str]) -> Iterator[Metric]:
    unfinished = False
    for line in lines:
        if line.startswith(("HPLinpack", "End of Tests.")):
            unfinished = line.startswith("HPLinpack")
        if _FAILED.search(line):
            raise Failed(f"residual check failed: {quoted(line)}")
        if _SKIPPED.search(line):
            raise Failed(f"a problem was not solved: {quoted(line)}")
        if match := _ROW.match(line):
            variant, n, nb, p, q, time, speed = match.groups()
            problem = f"{variant} N={n} NB={nb} {p}x{q}"
            yield figure(f"gflops {problem}", speed, "Gflops")
            yield figure(f"time {problem}", time, "s")
    if unfinished:
        raise Failed("the output is cut short: it lacks 'End of Tests.'")
