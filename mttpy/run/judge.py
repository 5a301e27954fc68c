"""From how a section's test ended to its result and sub-results."""

from __future__ import annotations

import os
from collections.abc import Sequence

from mttpy.api import (
    EMPTY,
    Exit,
    Result,
    Scope,
    Status,
    Step,
    Subtest,
    digest,
    human_duration,
    write_atomically,
)
from mttpy.plan.jobs import JobPlan, Launch
from mttpy.plan.values import own_key
from mttpy.process.secrets import MASK, is_weak

from .baseline import read_baseline, with_expectation
from .state import Run
from .verdict import Rule, analyzed, by_exit, summed_up

_LABELS = ("launcher", "resource_manager", "parameters", "network")


class Judge:
    def __init__(self, run: Run, plan: JobPlan) -> None:
        scope, document = plan.scope, run.project.document
        self._run = run
        self._plan = plan
        self._section = document[scope.section]
        self._checks = run.project.registry.features(scope.keys(), "mtt_test_analyze")
        self._baseline = read_baseline(scope, document.path)
        keys = {label: label + plan.suffix for label in _LABELS}
        self._labels = {label: key for label, key in keys.items() if plan.details and key in document[plan.details]}
        self._rules: dict[str, list[Rule | None]] = {}

    def by_exit(self, step: Step, launch: Launch, result: Result, ended: Exit, limit: float | None) -> Result:
        """`limit` is the time that the command was given."""
        prefix = launch.case.key_prefix
        if prefix not in self._rules:
            keys = (own_key(step.scope, prefix, key) for key in ("skipped", "pass"))
            texts = {key: self._section.get(key, "") for key in keys}
            self._rules[prefix] = [Rule(key, text) if text.strip() else None for key, text in texts.items()]
        skipped, passed = self._rules[prefix]
        status = by_exit(step.scope, ended, skipped, passed, self._plan.is_step)
        if launch.case.must_fail and status in ("pass", "fail"):
            status, passed = "pass" if ended.code else "fail", None
        if ended.killed and not (ended.timed_out or ended.cancelled):
            step.notes.append(f"it left {len(ended.killed)} process(es) running, which were ended")
        if self._labels:
            details = step.scope.at(self._plan.details or "")
            labels = {label: details.get(key).strip() for label, key in self._labels.items()}
            result = result._replace(info={**result.info, **labels})
        reason = "" if status == "pass" else self._reason(step, launch, status, limit, ended, passed)
        status = "fail" if status == "timeout" and launch.keys.treat_timeouts_as_fail else status
        return result._replace(status=status, reason=reason)

    def by_log(self, step: Step, launch: Launch, result: Result) -> tuple[Result, Sequence[Result]]:
        analyzer = self._plan.analyzer(launch.keys)
        timed_out = step.context.exit is not None and step.context.exit.timed_out
        if timed_out or not (analyzer or self._checks):
            return result, ()
        result, subtests = analyzed(step, result, [*filter(None, [analyzer]), *self._checks])
        children = self._children(result, subtests, step)
        return self._unless_garbled(step, summed_up(result, children)), children

    def _unless_garbled(self, step: Step, result: Result) -> Result:
        """Logs are judged as they are stored, so a masked everyday word could hide the line that fails a test."""
        weak = any(map(is_weak, self._run.project.supervisor.secrets.values))
        if weak and result.status == "pass" and MASK.encode() in step.log.read_bytes():
            reason = "its output cannot be judged: a password in the INI is a short word or number, and is masked there"
            return result._replace(status="error", reason=reason, metrics=())
        return result

    def by_expectation(self, launch: Launch, result: Result) -> Result:
        return with_expectation(result, launch.keys.xfail, self._baseline)

    def _reason(
        self, step: Step, launch: Launch, status: Status, limit: float | None, ended: Exit, passed: Rule | None
    ) -> str:
        if status == "cancelled":
            return self._run.project.supervisor.stop.reason
        if status == "timeout":
            scope, key = step.scope, own_key(step.scope, launch.case.key_prefix, "timeout")
            if limit != launch.job.timeout:
                key = "section_timeout"
            elif self._run.settings.per_test_timeout_global_override is not None and not self._plan.is_step:
                scope, key = self._run.scope, "per_test_timeout_global_override"
            source = _where(scope, key) if scope.has(key) else "the default timeout"
            return f"timed out after {_limit(limit or 0)} ({source})"
        if status == "fail" and passed and ended.code == 0:
            return f"exit status 0, but {_where(step.scope, passed.key)} is false"
        return ended.describe()

    def _children(self, parent: Result, subtests: Sequence[Subtest], step: Step) -> list[Result]:
        children, seen = [], dict[tuple[str, str], int]()
        for subtest in subtests:
            name = (subtest.classname, subtest.name)
            seen[name] = seen.get(name, 0) + 1
            child = parent._replace(
                id=digest(parent.id, name, seen[name]),
                parent=parent.id,
                name=subtest.name,
                status=subtest.status,
                reason=subtest.reason,
                duration=subtest.duration,
                exit_code=None,
                signal=None,
                metrics=(),
                files=EMPTY,
                env=EMPTY,
                command="",
                info={"classname": subtest.classname} if subtest.classname else EMPTY,
            )
            if subtest.output:
                own_log = write_atomically(
                    step.log.with_suffix(f".{child.id}.log"), step.context.runner.redact(subtest.output)
                )
                child = child._replace(log=os.fspath(own_log))
            children.append(with_expectation(child, "", self._baseline))
        return children


def _where(scope: Scope, key: str) -> str:
    origin = scope.origin(key)
    return f"{key} at {origin}" if origin.line else f"the {origin}"


def _limit(seconds: float) -> str:
    return f"{seconds:.3g} s" if seconds < 120 else human_duration(seconds)
