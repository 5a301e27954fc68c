"""Results as `key: value` lines."""

from __future__ import annotations

import textwrap
from collections.abc import Iterable

from mttpy.api import FAILURES, Report, Result, excerpt, human_duration, one_line, plain

from .summary import gate_finding

SEPARATOR = "=" * 76
_LOG_BYTES_IN_ALL = 2**21


def details(report: Report, results: Iterable[Result], separator: str = SEPARATOR) -> str:
    """The failures first, each with the start and the end of its output."""
    ordered = sorted(results, key=lambda result: result.status not in FAILURES)
    failures = sum(result.status in FAILURES for result in ordered)
    share = _LOG_BYTES_IN_ALL // max(1, failures)
    limit = max(256, min(8192, share))
    return "".join(f"{separator}\n{_entry(report, result, limit)}" for result in ordered)


def _entry(report: Report, result: Result, limit: int) -> str:
    error = report.error_line(result.id)
    if error == result.reason:
        error = ""
    fields = {
        "test": report.label(result.id),
        "id": result.id,
        "status": result.status,
        "reason": result.reason,
        "error": error,
        "gate": gate_finding(report.run, result) or result.info.get("gate", ""),
        "duration": human_duration(result.duration),
        "hosts": ", ".join(result.hosts),
        "log": result.log or "",
    }
    texts = {"command": result.command, "notes": "\n".join(result.notes)}
    if result.status in FAILURES and result.log:
        texts["output"] = excerpt(result.log, limit)
    lines = [f"{name}: {one_line(value)}" for name, value in fields.items() if value]
    lines += [f"{name}:\n{textwrap.indent(plain(text).rstrip(), '    ')}" for name, text in texts.items() if text]
    return "\n".join(lines) + "\n"
