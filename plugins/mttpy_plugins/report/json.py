"""Write the run as one JSON object: its summary, causes and news, and every result."""

from __future__ import annotations

import json
from pathlib import Path

from mttpy.api import Report, Step, hookimpl

from .files import FileKeys, save_report, withdraw_report
from .summary import as_data


@hookimpl
def mtt_report_progress(step: Step, keys: FileKeys) -> None:
    withdraw_report(step, keys, "json")


@hookimpl
def mtt_report(step: Step, keys: FileKeys, report: Report) -> list[Path]:
    data = {**as_data(report), "results": [result.as_json() for result in report.run.results]}
    return save_report(step, keys, report, "json", json.dumps(data) + "\n")
