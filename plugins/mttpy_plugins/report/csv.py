"""Write one row for each result, with a column for each axis, for a spreadsheet."""

from __future__ import annotations

import csv
import io
from pathlib import Path

from mttpy.api import FAILURES, Report, Step, hookimpl, plain

from .files import FileKeys, save_report

_FIELDS = ("id", "phase", "section", "mpi", "name", "np", "argv", "status", "reason", "exit_code", "log", "parent")


@hookimpl
def mtt_report(step: Step, keys: FileKeys, report: Report) -> list[Path]:
    results = report.run.results
    axes = list(dict.fromkeys(axis for result in results for axis in result.params if axis not in ("np", "argv")))
    text = io.StringIO()
    writer = csv.writer(text)
    writer.writerow([*_FIELDS, "duration", "error", "metrics", "run_verdict", *(_cell(f"params.{a}") for a in axes)])
    verdict = report.run.verdict
    for result in results:
        metrics = "; ".join(
            f"{m.name}{'' if m.size is None else f'@{m.size}'}={m.value:g} {m.unit}".strip()
            for m in result.metrics
            if m.time is None
        )
        row = [*(getattr(result, field) for field in _FIELDS), round(result.duration, 3)]
        error = report.error_line(result.id) if result.status in FAILURES else ""
        row += [error, metrics, verdict, *(result.params.get(axis) for axis in axes)]
        writer.writerow(map(_cell, row))
    return save_report(step, keys, report, "csv", text.getvalue())


def _cell(value: object) -> object:
    """A spreadsheet takes text that starts with one of `=+-@` for a formula, unless an apostrophe comes first."""
    if not isinstance(value, str):
        return value
    text = plain(value)
    return "'" + text if text.startswith("\t") or text.lstrip().startswith(("=", "+", "-", "@")) else text
