"""The final figures of ucx_perftest's client: tables or CSV, single tests or batch files."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator
from typing import Literal

from mttpy.api import Failed, Findings, Metric, Result, Step, hookimpl

from .figures import NOT_FINITE, are_numbers, figure, measure, output_of
from .logs import quoted

BENCHMARK = True

_SIZE_OPTION = re.compile(r"(?<!\S)-s ?(\d+(?:,\d+)*)(?!\S)")
_SIZE_BANNER = re.compile(r"\| Message size: +(\d+)")
_BATCH_RULE = re.compile(r"\+([^-+].*)-\+$")
_PERCENTILE = re.compile(r"(\d+(?:\.\d)?)(?:%ile|_percentile_lat)")
_PROGRESS = re.compile(r"\[thread \d+\]")

_Table = Literal["csv", "stages", "final"]


@hookimpl
def mtt_test_analyze(step: Step, result: Result) -> Findings | None:
    options = _SIZE_OPTION.findall(result.argv or result.command.partition("ucx_perftest")[2])
    size = None
    if len(set(options)) == 1:
        size = sum(map(int, options[0].split(",")))
    return measure(step, result, "ucx_perftest", figures(output_of(result), size))


def figures(lines: Iterable[str], size: int | None = None) -> Iterator[Metric]:
    """A batch test named by a number is a message size; other names go before the figures' names."""
    table: _Table | None = None
    test = ""
    percentile = "50"
    awaited: set[str] = set()  # the tests that began and have no final row yet
    for line in lines:
        if "UCX  ERROR" in line:  # a batch goes on after a test that failed, and exits with 0
            raise Failed(quoted(line))
        if match := _SIZE_BANNER.match(line):
            size = int(match[1])
        elif "overall" in line and ("# iterations" in line or "iterations," in line):
            table = _table_under(line)
            awaited.add("the test")
            if match := _PERCENTILE.search(line):
                percentile = f"{float(match[1]):g}"
        elif match := _BATCH_RULE.match(line):
            test = match[1].rstrip("-+")
            awaited.add(test)
        elif row := _final_row(line, table):
            name, numbers = row
            yield from _figures(numbers, percentile, name or test, size)
            awaited -= {"the test", test}
    if awaited:
        raise Failed(f"the output is cut short: no final row for {', '.join(sorted(awaited))}")


def _table_under(heading: str) -> _Table:
    if "iterations," in heading:
        return "csv"
    if "Stage" in heading:
        return "stages"
    return "final"


def _final_row(line: str, table: _Table | None) -> tuple[str, list[str]] | None:
    """The test's name and the eight numbers of a row, or the four of a test with several threads."""
    if line.startswith("Final:"):
        line = line.removeprefix("Final:")
    elif table in (None, "stages") or _PROGRESS.search(line):
        return None
    words = [word.strip() for word in line.split(",")] if table == "csv" else line.replace(",", "").split()
    first = _iterations_column(words)
    if first is None:
        return None
    for count in (8, 4):
        numbers = words[first : first + count]
        if len(numbers) == count and are_numbers(numbers) and "." not in numbers[-1]:
            return "/".join(words[:first]), numbers
    return None


def _iterations_column(words: list[str]) -> int | None:
    """A name may be a number too, but the count of iterations is the last whole number before a fraction."""
    for column, following in enumerate(words[1:]):
        if re.fullmatch(rf"-?\d+\.\d{{3}}|{NOT_FINITE}", following):
            return column
    return None


def _figures(numbers: list[str], percentile: str, test: str, size: int | None) -> Iterator[Metric]:
    parts = [part for part in test.split("/") if part]
    if parts:
        sizes = [part for part in parts if part.isdecimal()]
        size = None
        if sizes:
            size = int(sizes[-1])
            parts = [part for part in parts if part != sizes[-1]]
    prefix = "".join(f"{part} " for part in parts)
    if len(numbers) == 8:
        latency, bandwidth, rate = numbers[3::2]  # the `overall` columns
    else:
        latency, bandwidth, rate = numbers[1:]
    yield figure(f"{prefix}latency", latency, "us", size)
    yield figure(f"{prefix}bandwidth", bandwidth, "MB/s", size)
    yield figure(f"{prefix}message_rate", rate, "msg/s", size)
    if len(numbers) == 8:
        yield figure(f"{prefix}p{percentile}_latency", numbers[1], "us", size)
