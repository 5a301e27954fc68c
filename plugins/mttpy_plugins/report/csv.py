"""Write one row for each result, with a column for each axis, for a spreadsheet."""

from __future__ import annotations

import csv
import io
from pathlib import Path

from mttpy.api import FAILURES, Metric, Report, Step, hookimpl, plain

from .files import FileKeys, save_report, withdraw_report

_FIELDS = ("id", "phase", "section", "mpi", "name", "np", "argv", "status", "reason", "exit_code", "log", "parent")


@hookimpl
def mtt_report_progress(step: Step, keys: FileKeys) -> None:
    withdraw_report(step, keys, "csv")


@hookimpl
def mtt_report(step: Step, keys: FileKeys, report: Report) -> list[Path]:
    results = report.run.results
    axes = list(dict.fromkeys(axis for result in results for axis in result.params if axis not in ("np", "argv")))
    text = io.StringIO()
    writer = csv.writer(text)
    fields = [*_FIELDS, "blame"] if report.run.info.against else _FIELDS
    writer.writerow([*fields, "duration", "error", "metrics", "run_verdict", *(_cell(f"params.{a}") for a in axes)])
    verdict = report.run.verdict
    for result in results:
        metrics = "; ".join(_figure(metric) for metric in result.metrics if metric.time is None)
        row = [*(getattr(result, field) for field in fields), round(result.duration, 3)]
        error = report.error_line(result.id) if result.status in FAILURES else ""
        row += [error, metrics, verdict, *(result.params.get(axis) for axis in axes)]
        writer.writerow(map(_cell, row))
    return save_report(step, keys, report, "csv", text.getvalue())


def _figure(metric: Metric) -> str:
    name = metric.name
    if metric.size is not None:
        name += f"@{metric.size}"
    return f"{name}={metric.value:g} {metric.unit}".strip()


def _cell(value: object) -> object:
    """A spreadsheet takes text that starts with one of `=+-@` for a formula, unless an apostrophe comes first."""
    if not isinstance(value, str):
        return value
    text = plain(value)
    if text.startswith("\t") or text.lstrip().startswith(("=", "+", "-", "@")):
        return "'" + text
    return text
