"""The summary of the HPC Challenge, from the output or from `hpccoutf.txt`. Without `Success=1` the test fails."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator
from itertools import chain

from mttpy.api import Failed, Findings, Metric, Result, Step, hookimpl

from .figures import NUMBER, figure, measure, output_of
from .logs import quoted
from .written import lines_written_by

BENCHMARK = True

_UNITS = {"Tflops": "Tflops", "Gflops": "Gflops", "GBs": "GB/s", "GBytes": "GB/s", "GUPs": "GUP/s", "usec": "us"}
_UNITS |= dict.fromkeys(("Copy", "Scale", "Add", "Triad"), "GB/s")
_SETTING = re.compile(rf"(\w+)=({NUMBER})")
# A part that could not run leaves `Success` at 1.
_TROUBLE = re.compile(r"Node\(s\) with error [1-9]|Failed to allocate (memory|\d+ doubles)")


@hookimpl
def mtt_test_analyze(step: Step, result: Result) -> Findings | None:
    lines = chain(lines_written_by(step, result, "hpccoutf.txt"), output_of(result))
    return measure(step, result, "HPCC", figures(lines))


def figures(lines: Iterable[str]) -> Iterator[Metric]:
    """Those of the last run: hpcc appends to its file."""
    summary: dict[str, str] = {}
    complete = False
    trouble = ""
    for line in map(str.strip, lines):
        if line.startswith("This is the DARPA/DOE HPC Challenge"):
            summary = {}
            trouble = ""
        elif line == "Begin of Summary section.":
            summary = {}
            complete = False
        elif _TROUBLE.match(line):
            trouble = trouble or quoted(line)
        elif line == "End of Summary section.":
            complete = True
        elif (match := _SETTING.fullmatch(line)) and match[1].rpartition("_")[2] in (*_UNITS, "Success"):
            summary[match[1]] = match[2]
    if trouble:
        raise Failed(trouble)
    if not summary:
        return
    if not complete:
        raise Failed("HPCC's summary is cut short")
    if summary.pop("Success", "0") != "1":
        raise Failed("HPCC's summary does not say Success=1")
    for name, value in summary.items():
        if float(value) != -1:  # which stands for a part that did not run
            yield figure(name, value, _UNITS[name.rpartition("_")[2]])
