"""From how a test ended, and what its log says, to its status."""

from __future__ import annotations

import re
from collections.abc import Sequence

from mttpy.api import (
    FAILURES,
    Exit,
    Result,
    Scope,
    Status,
    Step,
    Subtest,
)
from mttpy.extensions.implementation import Implementation
from mttpy.plan.values import condition

SKIP_EXIT_CODE = 77
_CALL = re.compile(r"&\s*([\w:]+)")
_ENDINGS = ("wifexited", "wexitstatus", "wifsignaled", "wtermsig")
# A rule of only these funclets, as nearly all are, is evaluated once for each way of ending.
_OF_EXIT_ALONE = {"and", "or", "eq", "ne", "test_exit_status"} | {
    f"{of}_{x}" for of in ("test", "cmd") for x in _ENDINGS
}


class Rule:
    """A section's `pass` or `skipped`."""

    def __init__(self, key: str, text: str) -> None:
        self.key = key
        self._text = text
        self._only_exit = "@" not in text and "$" not in text and _OF_EXIT_ALONE.issuperset(_CALL.findall(text))
        self._answers: dict[tuple[int | None, int | None], bool] = {}

    def holds(self, scope: Scope, ended: Exit) -> bool:
        ending = (ended.code, ended.signal)
        if not self._only_exit or ending not in self._answers:
            # A signal leaves the exit status at 0, which would make `&eq(&test_wexitstatus(), 0)` pass a crash. So the
            # rule must then also hold for the status that a shell gives that signal.
            views = [ended] if ended.signal is None else [ended, ended._replace(code=128 + ended.signal)]
            answer = self._answers[ending] = all(
                condition(scope.replace(exit=each), self.key, self._text) for each in views
            )
            return answer
        return self._answers[ending]


def by_exit(scope: Scope, ended: Exit, skipped: Rule | None, passed: Rule | None, is_step: bool) -> Status:
    """`skipped` comes first, then a timeout, then `pass`."""
    if ended.cancelled:
        return "cancelled"
    if ended.problem:
        return "error"
    if skipped.holds(scope, ended) if skipped else ended.code == SKIP_EXIT_CODE and not is_step:
        return "skip"
    if ended.timed_out:
        return "timeout"
    return "pass" if (passed.holds(scope, ended) if passed else ended.code == 0) else "fail"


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


def summed_up(parent: Result, children: Sequence[Result | Subtest]) -> Result:
    failed = sum(child.status in FAILURES for child in children)
    if not failed or parent.status != "pass":
        return parent
    info = {**parent.info, "failed_subtests": str(failed)}
    return parent._replace(status="fail", reason=f"{failed} of {len(children)} sub-results failed", info=info)
