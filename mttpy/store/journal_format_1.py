"""Format 1 of the journal has no `cause` and no `tries`. Both follow from what it does have."""

from __future__ import annotations

from mttpy.api import PASSES, Result, ResultCause

# How the writer of format 1 began its reasons.
_BY_REASON: dict[str, ResultCause] = {
    "not run: ": "dependency",
    "--only-new: ": "already_run",
    "maxfail": "maxfail",
    "timed out after ": "time_limit",
    "exit status 0, but ": "exit_status",
    "skip_section is set": "not_wanted",
    "nothing failed": "not_wanted",
    "nothing changed": "not_wanted",
    "`when` is false": "not_wanted",
    "requires ": "not_wanted",
}
_BY_STATUS: dict[str, ResultCause] = {
    "timeout": "time_limit",
    "error": "cannot_run",
    "skip": "not_applicable",
    "cancelled": "stopped",
}


def upgraded(result: Result, replaced: Result | None) -> Result:
    """`replaced` is the earlier record with the same id: for a retry, its last try."""
    if result.status not in PASSES:
        result = result._replace(cause=_cause(result))
    if result.attempts and replaced and not result.parent:
        earlier = replaced.tries or (replaced.as_try(),)
        result = result._replace(tries=(*earlier[: len(result.attempts)], result.as_try()))
    return result


def _cause(result: Result) -> ResultCause:
    if (result.section, result.name) == ("MTT", "nothing ran"):
        return "no_tests"
    reason = result.reason
    if result.status == "xfail":  # the INI's own words come first, and then the reason in brackets
        reason = _reason_of_xfail(reason)
    for start, cause in _BY_REASON.items():
        if reason.startswith(start):
            return cause
    if result.status in _BY_STATUS:
        return _BY_STATUS[result.status]
    if "failed_subtests" in result.info:
        return "subtests"
    if result.phase not in ("test_run", "step"):
        return "plugin"
    if result.signal:
        return "signal"
    if result.exit_code:
        return "exit_status"
    return "output"


def _reason_of_xfail(text: str) -> str:
    for start in ("timed out after ", "exit status 0, but "):
        if f" ({start}" in text:
            return start
    return ""
