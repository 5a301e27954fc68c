"""What the HTML report's script reads: a table that it needs at once, and details that it decodes on demand."""

from __future__ import annotations

import itertools
import math
from collections import defaultdict
from collections.abc import Hashable, Iterable, Iterator, Sequence
from typing import Any

from mttpy.api import BLAME_WORDS, FAILURES, STATUSES, Gate, Metric, Report, Result, Status, excerpt, plain

from .summary import STATUS_WORDS, local_time

# A page must stay quick to write and to open, so failures come first and these bound the rest.
_LOG_BYTES_OF_FAILURES = 6 * 2**20
_LOG_BYTES_OF_OTHERS = 2 * 2**20
_LONGEST_LOG = 32768
_SHORTEST_LOG = 1024
_FIGURES = 200_000
_EARLIER_FIGURES = 100_000
_EARLIER_CURVES = 8
_CODES: dict[Status | None, str] = {status: str(code) for code, status in enumerate(STATUSES)} | {None: "."}


def table(report: Report) -> dict[str, Any]:
    """One column for each fact. A column holds each of its values once."""
    run = report.run
    results = run.results
    causes = {test_id: number for number, cause in enumerate(report.causes) for test_id in cause.ids}
    news: dict[str, str] = {}
    if report.news:
        for kind in ("added", "new_failures", "fixed", "still_failing"):
            news |= dict.fromkeys(getattr(report.news, kind), kind)
    blames: dict[str, str] = {}
    if gate := Gate.of(run):
        blames = {result.id: blame for blame, group in gate.groups().items() for result in group}
    columns = {
        field: _column(getattr(result, field) for result in results)
        for field in ("status", "phase", "section", "np", "argv", "parent")
    }
    columns |= {
        "name": _column(result.full_name for result in results),
        "mpi": _column(result.mpi_title for result in results),
        "params": _column(tuple(result.params.items()) for result in results),
        "hosts": _column(tuple(result.hosts.items()) for result in results),
        "line": _column(report.error_line(result.id)[:300] for result in results),
        "cause": _column(causes.get(result.id) for result in results),
        "news": _column(news.get(result.id) for result in results),
        "blame": _column(blames.get(result.id) for result in results),
        "measured": _column(bool(result.metrics) for result in results),
        "history": _column(report.statuses(result.id) for result in results),
    }
    history = columns["history"]
    history["values"] = ["".join(_CODES[status] for status in statuses) for statuses in history["values"]]
    return {
        "ids": [result.id for result in results],
        "starts": [round(result.started - run.info.started, 3) if result.started else None for result in results],
        "durations": [round(result.duration, 3) for result in results],
        "columns": columns,
        "statuses": STATUSES,
        "words": STATUS_WORDS,
        "blameWords": BLAME_WORDS,
        "earlier": [local_time(earlier.started) for earlier in report.earlier],
        "causeAxes": [axis for cause in report.causes for axis in cause.when],
        "hosts": list(run.info.hosts.items()),
        "scratch": run.info.scratch,
        "folder": str(run.folder),
        "run": run.info.id,
        "running": run.state == "running",
    }


def details(report: Report) -> dict[str, Any]:
    """For each row of the table: its command, as numbers of lines that all share, its logs and its figures."""
    run = report.run
    lines: dict[str, int] = defaultdict(itertools.count().__next__)  # a new line gets the next number
    folder = f"{run.folder}/"
    rows: list[dict[str, Any]] = []
    for result in run.results:
        row = {
            "command": tuple(map(lines.__getitem__, result.command.splitlines())),
            "files": {label: path.removeprefix(folder) for label, path in _files(result).items()},
            "stage": lines[result.node],
            "reason": result.reason,
            "notes": result.notes,
            "env": dict(result.env),
            "info": dict(result.info),
        }
        rows.append({name: value for name, value in row.items() if value or value == 0})
    pairs = sorted(zip(run.results, rows, strict=True), key=lambda pair: pair[0].status == "pass")
    failures = [(result, row) for result, row in pairs if result.status in FAILURES]
    others = [(result, row) for result, row in pairs if result.status not in FAILURES]
    _add_logs(failures, _LOG_BYTES_OF_FAILURES)
    _add_logs(others, _LOG_BYTES_OF_OTHERS)
    _add_figures(failures + others, report)
    stages = {stage.id: {"cwd": stage.cwd, "env": dict(stage.env)} for stage in run.stages.values()}
    return {"lines": list(lines), "rows": rows, "stages": stages}


def _files(result: Result) -> dict[str, str]:
    tries = {f"try {number}": log for number, log in enumerate(result.attempts, 1)}
    return {label: path for label, path in {"log": result.log, **tries, **result.files}.items() if path}


def _column(values: Iterable[Hashable]) -> dict[str, Any]:
    distinct: dict[Hashable, int] = {}
    places = [distinct.setdefault(value, len(distinct)) for value in values]
    if len(distinct) <= 1:
        return {"values": list(distinct), "places": None}
    return {"values": list(distinct), "places": places}


def _add_logs(pairs: Sequence[tuple[Result, dict[str, Any]]], budget: int) -> None:
    logs = list(itertools.islice(_logs(pairs), budget // _SHORTEST_LOG))
    limit = min(_LONGEST_LOG, budget // max(1, len(logs)))
    for row, label, path in logs:
        row.setdefault("texts", {})[label] = plain(excerpt(path, limit))


def _logs(pairs: Sequence[tuple[Result, dict[str, Any]]]) -> Iterator[tuple[dict[str, Any], str, str]]:
    """The row, label and path of each file that holds text."""
    for result, row in pairs:
        for label, path in _files(result).items():
            if label != "artifacts":
                yield row, label, path


def _add_figures(pairs: Sequence[tuple[Result, dict[str, Any]]], report: Report) -> None:
    room = _FIGURES
    earlier_room = _EARLIER_FIGURES
    for result, row in pairs:
        if not result.metrics or room <= 0:
            continue
        room -= len(result.metrics)
        row["series"] = _series(result.metrics)
        row["windows"] = [(w.label, w.start - result.started, w.end - result.started) for w in result.windows]
        if earlier_room > 0:
            curves = any(metric.size is not None for metric in result.metrics)
            runs = _EARLIER_CURVES if curves else len(report.earlier)
            past = [run for run in report.past(result.id, runs) if run.metrics]
            earlier_room -= sum(len(run.metrics) for run in past)
            row["earlier"] = [{"when": local_time(run.started), "series": _series(run.metrics)} for run in past]


def _series(metrics: Iterable[Metric]) -> list[dict[str, Any]]:
    series: dict[tuple[str, str, str | None, str], list[tuple[float | None, float]]] = defaultdict(list)
    for name, value, unit, size, better, time in metrics:
        if not math.isfinite(value):
            continue
        if time is not None:
            series[name, unit, better, "time"].append((round(time, 2), value))
        elif size is not None:
            series[name, unit, better, "size"].append((size, value))
        else:
            series[name, unit, better, ""].append((None, value))
    return [
        {"name": name, "unit": unit, "better": better, "along": along, "points": points}
        for (name, unit, better, along), points in series.items()
    ]
