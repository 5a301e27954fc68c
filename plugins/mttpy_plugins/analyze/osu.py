"""Figures of the OSU Micro-Benchmarks 4 to 7, for MPI, OpenSHMEM and UPC. A failed validation fails the test."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator

from mttpy.api import Failed, Findings, Metric, Result, Step, hookimpl

from .figures import are_numbers, figure, measure, output_of
from .logs import quoted

BENCHMARK = True

# Long headings can touch their neighbours, so they are found by their shape and not by the space between them.
_HEADING = re.compile(
    r"Million ops/s|Messages/s|MB/s|Iterations|Validation|Errors|Partitions|Transmit Size"
    r"|(?P<name>[A-Z][\w. -]{0,40}?) ?\((?P<unit>[^()]{1,12})\)"
)
_UNIT_ONLY = {
    "MB/s": ("bandwidth", "MB/s"),
    "Messages/s": ("message_rate", "msg/s"),
    "Million ops/s": ("rate", "Mops/s"),
}
_SYNONYMS = {"avg_latency": "latency", "bi_bandwidth": "bandwidth"}
_HEADER = re.compile(r"#\s*(Size|Operation|(?=Avg Latency|Overall\s?\())")
_TITLE = re.compile(r"# OSU (.*?)(?: Test)?(?: v[\d.]+\S*)?$")
_DATATYPE = re.compile(r"# Datatype: (\w+)")
_INIT = re.compile(r"nprocs: \d+, min: (\d+)(?: ms)?, max: (\d+)(?: ms)?, avg: (\d+)")
_INIT_TIMES = ("min_init_time", "max_init_time", "init_time")

Column = tuple[str, str] | None  # name and unit; None for one that holds no figure


@hookimpl
def mtt_test_analyze(step: Step, result: Result) -> Findings | None:
    return measure(step, result, "OSU", figures(output_of(result)))


def figures(lines: Iterable[str]) -> Iterator[Metric]:
    """Names have the benchmark and datatype before them from the second table on."""
    first: tuple[str, str] | None = None
    for table, metric in _tables(lines):
        first = first or table
        prefix = (part for part, usual in zip(table, first, strict=True) if part != usual)
        yield metric._replace(name=" ".join((*prefix, metric.name)).strip())


def _tables(lines: Iterable[str]) -> Iterator[tuple[tuple[str, str], Metric]]:
    title = datatype = key = ""
    columns: list[Column] = []
    for line in map(str.strip, lines):
        found: Iterable[Metric] = ()
        if match := _TITLE.match(line):
            title = match[1]
            datatype = ""
            columns = []
        elif match := _DATATYPE.match(line):
            datatype = match[1]
        elif match := _HEADER.match(line):
            key = match[1]
            columns = [_column(heading) for heading in _HEADING.finditer(line, match.end())]
        elif match := _INIT.match(line):
            found = [figure(name, time, "ms") for name, time in zip(_INIT_TIMES, match.groups(), strict=True)]
        elif line.startswith("# Uni-directional Bandwidth"):  # osu_mbw_mr with a column for each window size
            key = "windows"
            columns = []
        elif key == "windows" and line.startswith("#") and are_numbers(line[1:].split()):
            key = "Size"
            columns = [(f"bandwidth window={size}", "MB/s") for size in line[1:].split()]
        elif columns and not line.startswith("#"):
            found = _row(line, key, columns)
        for metric in found:
            yield (title, datatype), metric


def _column(heading: re.Match[str]) -> Column:
    if not heading["unit"]:
        return _UNIT_ONLY.get(heading[0])
    name = re.sub(r"\W+", "_", heading["name"].lower()).strip("_")
    return _SYNONYMS.get(name, name), heading["unit"]


def _row(line: str, key: str, columns: list[Column]) -> Iterator[Metric]:
    words = line.split()
    if "DATA VALIDATION ERROR" in line or (words[-1:] == ["Fail"] and are_numbers(words[:-1])):
        raise Failed(f"data validation failed: {quoted(line)}")
    label = ""
    if key and words:
        label = words.pop(0)
    cells = [(column, word) for column, word in zip(columns, words, strict=False) if column]
    if len(words) < len(columns) or not are_numbers(word for _, word in cells):
        return
    for (name, unit), word in cells:
        if key != "Size":
            yield figure(f"{label} {name}".strip(), word, unit)
        elif label.isdecimal():
            yield figure(name, word, unit, int(label))
