"""From how a test ended, and what its log says, to its status."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from pathlib import Path

from mttpy.api import (
    FAILURES,
    ConfigError,
    Exit,
    Origin,
    Result,
    Scope,
    Status,
    Step,
    Subtest,
    did_you_mean,
)
from mttpy.host.implementation import Implementation
from mttpy.plan.values import is_true

SKIP_EXIT_CODE = 77
_BASELINE_STATES = ("PASS", "FAIL", "SKIP", "INTERMITTENT")


def by_exit(scope: Scope, ended: Exit, skipped_key: str | None, pass_key: str | None, is_step: bool) -> Status:
    """`skipped` comes first, then a timeout, then `pass`. A key is None where the section does not set it."""
    if ended.cancelled:
        return "cancelled"
    if ended.problem:
        return "error"
    if _holds(scope, skipped_key, ended) if skipped_key else ended.code == SKIP_EXIT_CODE and not is_step:
        return "skip"
    if ended.timed_out:
        return "timeout"
    return "pass" if (_holds(scope, pass_key, ended) if pass_key else ended.code == 0) else "fail"


def _holds(scope: Scope, key: str, ended: Exit) -> bool:
    """A signal leaves the exit status at 0, which would make `&eq(&test_wexitstatus(), 0)` pass a crash. So a rule
    must then also hold for the status that a shell gives that signal."""
    if not is_true(scope.get(key)):
        return False
    return ended.signal is None or is_true(scope.replace(exit=ended._replace(code=128 + ended.signal)).get(key))


def analyzed(step: Step, result: Result, analyzers: Sequence[Implementation]) -> tuple[Result, list[Subtest]]:
    subtests: list[Subtest] = []
    condemned = False  # by an analyzer, which no later one may overrule
    prefix = step.context.test.key_prefix if step.context.test else ""
    for analyzer in analyzers if result.status in ("pass", "fail") else ():
        findings = analyzer(step=step, keys=analyzer.bind(step.scope, prefix), result=result)
        if findings is None:
            continue
        subtests += findings.subtests
        result = result._replace(metrics=(*result.metrics, *findings.metrics))
        if findings.status and not condemned:
            result = result._replace(status=findings.status, reason=findings.reason)
            condemned = findings.status in FAILURES
    if result.status != "pass":  # a failed test's figures must not enter the history; its charts over time may
        result = result._replace(metrics=tuple(metric for metric in result.metrics if metric.time is not None))
    return result, subtests


def read_baseline(path: Path, origin: Origin) -> dict[str, str]:
    try:
        lines = path.read_text(encoding="utf-8-sig", errors="replace").splitlines()
    except OSError as error:
        raise ConfigError(f"baseline: cannot read {path}: {error.strerror}", origin) from None
    states = {}
    for number, line in enumerate(lines, 1):
        if line.strip() and not line.lstrip().startswith("#"):
            name, equals, state = (part.strip() for part in line.split(" #")[0].rpartition("="))
            if not equals or not name or state.upper() not in _BASELINE_STATES:
                message = f"expected NAME=STATE with one of {', '.join(_BASELINE_STATES)}"
                raise ConfigError(message + did_you_mean(state, _BASELINE_STATES), Origin(str(path), number))
            states[name] = state.upper()
    return states


def with_expectation(result: Result, xfail: str, baseline: Mapping[str, str]) -> Result:
    """A known failure becomes `xfail`, or `xpass` if it passes. Nothing excuses an `error`: the test did not run."""
    state = "FAIL" if is_true(xfail) else "PASS"
    if baseline and state == "PASS":
        state = next((baseline[name] for name in (result.id, result.label, result.name) if name in baseline), state)
    why = xfail if is_true(xfail) else f"{state} in the baseline"
    if state != "PASS" and result.status in ("fail", "timeout"):
        return result._replace(status="xfail", reason=f"{why} ({result.reason})" if result.reason else why)
    if state == "FAIL" and result.status == "pass":
        return result._replace(status="xpass", reason=f"expected to fail: {why}")
    return result
