"""Figures of the OSU Micro-Benchmarks 4 to 7, for MPI, OpenSHMEM and UPC. Wrong data or a cut table fails."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator

from mttpy.api import Failed, Findings, Metric, Result, Step, hookimpl

from .figures import are_numbers, figure, measure, output_of, with_running_clock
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
_INVALID = re.compile(r"DATA VALIDATION ERROR|^FAILED: .*(validation|tested failed)|^\d.*\d +(Fail|failed)\b")
# osu_mbw_mr -V has a table under each of these, with a column for each window size.
_BY_WINDOW = {"# Uni-directional Bandwidth (MB/sec)": "MB/s", "# Message Rate Profile": "Messages/s"}
_PROGRAM = re.compile(r"""(?<![^\s/'"])osu_([a-z_]+)(?![^\s'";])(.*)""", re.DOTALL)
_SIZES = re.compile(r"(?<!\S)(?:-m|--message-size)[ =]*(?:\d*:)?(\d*)")
_MOST_RANKS = 512  # with more, the default memory limit shortens the tables of some collectives

Column = tuple[str, str] | None  # name and unit; None for one that holds no figure


@hookimpl
def mtt_test_analyze(step: Step, result: Result) -> Findings | None:
    return measure(step, result, "OSU", with_running_clock(figures(output_of(result), _largest_size(result))))


def _largest_size(result: Result) -> int:
    """The size that the command asks for, or 0 if it does not show that. OSU has no closing line to go by."""
    match = _PROGRAM.search(result.command)
    if not match:
        return 0
    program = match[1]
    rest = re.sub(r"""['"\\]""", "", match[2])
    if program in ("cas_latency", "fop_latency") or "$" in rest or "osu_" in rest:
        return 0
    if sizes := [int(size) for size in _SIZES.findall(rest) if size]:
        return min(sizes)
    if re.search(r"\s(-M|--mem-limit)", rest) or (result.np or 0) > _MOST_RANKS:
        return 0
    if program in ("latency", "bw", "bibw", "mbw_mr"):
        return 2**22
    return 2**20


def figures(lines: Iterable[str], largest_size: int = 0) -> Iterator[Metric]:
    """Names have the benchmark and datatype before them from the second table on."""
    first: tuple[str, str] | None = None
    last_sizes: dict[str, int] = {}
    for table, metric in _tables(lines):
        first = first or table
        prefix = (part for part, usual in zip(table, first, strict=True) if part != usual)
        name = " ".join((*prefix, metric.name)).strip()
        if metric.size is not None:
            last_sizes[name] = metric.size
        yield metric._replace(name=name)
    for name, size in last_sizes.items():
        if max(1, 2 * size) <= largest_size:
            raise Failed(f"the output is cut short: {name} ends at {size} bytes, not {largest_size}")


def _tables(lines: Iterable[str]) -> Iterator[tuple[tuple[str, str], Metric]]:
    title = datatype = key = ""
    columns: list[Column] = []
    has_figures: dict[str, bool] = {}  # by title
    for line in map(str.strip, lines):
        found: Iterable[Metric] = ()
        if _INVALID.search(line):
            raise Failed(f"data validation failed: {quoted(line)}")
        if match := _TITLE.match(line):
            title = match[1]
            has_figures[title] = False
            datatype = ""
            columns = []
        elif match := _DATATYPE.match(line):
            datatype = match[1]
        elif match := _HEADER.match(line):
            key = match[1]
            columns = [_column(heading) for heading in _HEADING.finditer(line, match.end())]
        elif match := _INIT.match(line):
            found = [figure(name, time, "ms") for name, time in zip(_INIT_TIMES, match.groups(), strict=True)]
        elif line in _BY_WINDOW:
            key = _BY_WINDOW[line]
            columns = []
        elif key in _UNIT_ONLY and line.startswith("#") and are_numbers(line[1:].split()):
            name, unit = _UNIT_ONLY[key]
            key = "Size"
            columns = [(f"{name} window={size}", unit) for size in line[1:].split()]
        elif columns and not line.startswith("#"):
            found = _row(line, key, columns)
        for metric in found:
            has_figures[title] = True
            yield (title, datatype), metric
    empty = [title for title, filled in has_figures.items() if not filled and "Hello" not in title]
    if empty and any(has_figures.values()):
        raise Failed(f"the output is cut short: {empty[0]} has no figures")


def _column(heading: re.Match[str]) -> Column:
    if not heading["unit"]:
        return _UNIT_ONLY.get(heading[0])
    name = re.sub(r"\W+", "_", heading["name"].lower()).strip("_")
    return _SYNONYMS.get(name, name), heading["unit"]


def _row(line: str, key: str, columns: list[Column]) -> Iterator[Metric]:
    words = line.split()
    if key == "Size" and 0 < len(words) <= sum(map(bool, columns)) and are_numbers(words):
        raise Failed(f"a row is cut short: {quoted(line)}")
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
