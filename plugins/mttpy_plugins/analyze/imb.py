"""Figures of the Intel MPI Benchmarks, named like `PingPong latency np=2`. Wrong data or a missing size fails."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator

from mttpy.api import Failed, Findings, Metric, Result, Step, hookimpl

from .figures import are_numbers, figure, measure, output_of, to_the_end, with_running_clock
from .keys import AllowKeys
from .logs import quoted

BENCHMARK = True

_COLUMNS = {
    "t[usec]": ("latency", "us"),
    "t_avg[usec]": ("latency", "us"),
    "t_min[usec]": ("min_latency", "us"),
    "t_max[usec]": ("max_latency", "us"),
    "t_ovrl[usec]": ("overall", "us"),
    "t_pure[usec]": ("pure_comm", "us"),
    "t_CPU[usec]": ("compute", "us"),
    "overlap[%]": ("overlap", "%"),
    "Mbytes/sec": ("bandwidth", "MB/s"),
    "Msg/sec": ("message_rate", "msg/s"),
}
_BENCHMARK = re.compile(r"#\s*Benchmarking (\S+)")
_PROCESSES = re.compile(r"#\s*(?:\( )?(?:#processes = (\d+)|(\d+) groups of +(\d+) processes)")
_MODE = re.compile(r"#\s*MODE: (\S+)")
_BANNER = re.compile(r"^#\s+Intel ?\(R\) MPI Benchmark(?!.*(V2\.|MT part))")  # those two have no closing line
_ALONE = re.compile(r"# !! Benchmark (\S+) (?:is )?invalid for 1 process")
# IMB exits with 0 after each of these, and a collective's wrong data may leave `defects` at 0.
_TROUBLE = re.compile(
    r"\d+: Error \w+,size|Got invalid buffer|Error: restored buffer|check of contiguity .* failed|CHECK FAILURES"
    r"|\d (out-of-mem\.|time-out\.|int-overflow)|Memory allocation failed\. code|(MPI error|error code) +\d+ occurred"
    r"|Benchmark unsuccessful|BENCHMARKS? FAILED|NO SUCCESSFUL EXECUTIONS|[Ii]nvalid benchmark name"
)


@hookimpl
def mtt_test_analyze(step: Step, keys: AllowKeys, result: Result) -> Findings | None:
    lines = to_the_end(output_of(result), _BANNER, "All processes entering MPI_Finalize")
    return measure(step, result, "IMB", with_running_clock(figures(_untroubled(lines, keys))))


def _untroubled(lines: Iterable[str], keys: AllowKeys) -> Iterator[str]:
    refused: dict[str, str] = {}  # with `-npmin 1` such a benchmark goes on to more processes
    for line in lines:
        if _TROUBLE.search(line) and not keys.allows(line):
            raise Failed(quoted(line))
        if match := _BENCHMARK.match(line):
            refused.pop(match[1].removeprefix("Multi-"), None)
        elif (match := _ALONE.match(line)) and not keys.allows(line):
            refused[match[1]] = line
        yield line
    for line in refused.values():
        raise Failed(quoted(line))


def figures(lines: Iterable[str]) -> Iterator[Metric]:
    benchmark = processes = mode = ""
    columns: list[str] = []
    for line in map(str.strip, lines):
        if match := _BENCHMARK.match(line):
            benchmark = match[1]
            processes = mode = ""
            columns = []
        elif match := _PROCESSES.match(line):
            count = match[1] or f"{match[2]}x{match[3]}"
            processes = f" np={count}"
        elif match := _MODE.match(line):
            mode = f" {match[1].lower()}"
        elif "#repetitions" in line:
            columns = line.split()
        elif benchmark and columns:
            words = line.split()[: len(columns)]  # `time-out` may follow the figures
            if len(words) == len(columns) and are_numbers(words):
                row = dict(zip(columns, words, strict=True))
                if float(row.get("defects", 0)) != 0:
                    raise Failed(f"{benchmark} has defects: {quoted(line)}")
                yield from _figures(row, benchmark + mode, processes)


def _figures(row: dict[str, str], prefix: str, suffix: str) -> Iterator[Metric]:
    size = None
    if row.get("#bytes", "").isdecimal():
        size = int(row["#bytes"])
    if "Group" in row:
        suffix += f" group={row['Group']}"
    for column, (name, unit) in _COLUMNS.items():
        if column in row:
            yield figure(f"{prefix} {name}{suffix}", row[column], unit, size)
