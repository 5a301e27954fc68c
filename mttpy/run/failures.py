"""Turning an exception into a result that has a log."""

from __future__ import annotations

import contextlib
from pathlib import Path

from mttpy.api import FAILURES, Cancelled, Failed, MttError, Outcome, Result, Skip, Status, TimedOut
from mttpy.extensions.implementation import PluginError
from mttpy.process.supervisor import Supervisor

_STATUSES: tuple[tuple[type[MttError], Status], ...] = (
    (TimedOut, "timeout"),
    (Failed, "fail"),
    (Skip, "skip"),
    (Cancelled, "cancelled"),
)


def describe(error: BaseException) -> str:
    return str(error) if isinstance(error, MttError | OSError) else f"mttpy raised {type(error).__name__}: {error}"


def explain(result: Result, error: Exception, log: Path, supervisor: Supervisor) -> Result:
    """A bug's traceback, in mttpy or in a plugin, goes to the log and not to the terminal."""
    status: Status = next((status for kind, status in _STATUSES if isinstance(error, kind)), "error")
    result = result._replace(
        status=status, reason=describe(error), exit_code=getattr(error, "exit_code", result.exit_code)
    )
    if status in ("skip", "cancelled"):
        return result._replace(reason=supervisor.stop.reason or result.reason) if status == "cancelled" else result
    text = f"mttpy: {result.reason}\n"
    if isinstance(error, PluginError) or not isinstance(error, MttError | OSError):
        import traceback

        text = "".join(traceback.format_exception(error.__cause__ or error)) + text
    with contextlib.suppress(OSError), log.open("a", encoding="utf-8", errors="backslashreplace") as file:
        file.write(supervisor.secrets.redact(text))
    return result._replace(log=str(log))


def outcome_of(result: Result) -> Outcome:
    """Of a node that made nothing."""
    if result.status in FAILURES:
        return Outcome("fail", reason=result.reason)
    return Outcome("cancelled" if result.status == "cancelled" else "skip", reason=result.reason)
