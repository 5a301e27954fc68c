"""Adds up a section's results as they come: its thresholds, and the outcome that its dependants see."""

from __future__ import annotations

import threading
from collections import Counter
from pathlib import Path

from mttpy.api import FAILURES, Outcome, Result, Status
from mttpy.plan.graph import Node
from mttpy.plan.jobs import JobPlan

from .state import Run

_THRESHOLDS: dict[Status, str] = {
    "pass": "break_threshold_pass",
    "fail": "break_threshold_fail",
    "timeout": "break_threshold_timeout",
    "skip": "break_threshold_skipped",
}


class Tally:
    def __init__(self, run: Run, node: Node, plan: JobPlan, planned: int, fail_fast: bool) -> None:
        self.started = False
        self._run = run
        self._node = node
        self._keys = plan.keys
        self._planned = planned
        self._fail_fast = fail_fast
        self._counts = Counter[Status]()
        self._failures = 0  # a command with sub-results counts as those
        self._broken = False  # something failed in a way that no threshold excuses
        self._changed = False
        self._reason = ""
        self._variables: dict[str, str] = {}
        self._lock = threading.Lock()
        self._watch_changes = node.id in run.choice.needed
        run.gate.count(planned=planned)

    def add(self, result: Result, fresh: bool = True) -> None:
        """A final result; not `fresh` if it comes from before a resume."""
        status, stop = result.status, self._run.project.supervisor.stop
        with self._lock:
            self._counts[status] += 1
            self.started |= fresh and bool(result.started)
            self._variables.update(result.variables)
            if self._watch_changes:
                past = self._run.latest.get(result.id)
                self._changed |= past is None or (past.status in FAILURES) != (status in FAILURES)
            if status in FAILURES:
                parts = int(result.info.get("failed_subtests", 0))
                self._failures += parts or 1
                self._broken |= status != "fail" or (
                    not parts and self._run.scope.at(result.section).has("analyze_module")
                )
            if status in ("skip", "cancelled"):
                self._reason = result.reason
        if not fresh:
            return
        if status in FAILURES:
            self._run.gate.count(failures=1)
            if self._fail_fast:
                stop.request(f"fail_fast: [{self._node.section}] failed", now=True)
        threshold = getattr(self._keys, _THRESHOLDS[status]) if status in _THRESHOLDS else None
        if threshold and self._counts[status] > threshold.of(self._planned):
            stop.request(f"{_THRESHOLDS[status]} of [{self._node.section}]: {self._counts[status]} of {self._planned}")

    def tolerated(self) -> bool:
        """Are there failures, but only such as `unstable_above` allows for?"""
        keys = self._keys
        too_many = keys.fail_above is not None and self._failures > keys.fail_above
        return self._failures > 0 and keys.unstable_above is not None and not self._broken and not too_many

    def outcome(self, workdir: Path, fingerprint: str) -> Outcome:
        outcome = Outcome("pass", None, workdir, self._variables, self._changed, fingerprint)
        if self._failures and not self.tolerated():
            return outcome._replace(status="fail", reason=f"{self._failures} failed")
        if self._counts["cancelled"]:
            return outcome._replace(status="cancelled", reason=self._run.project.supervisor.stop.reason)
        if self._failures > (self._keys.unstable_above or 0):
            return outcome._replace(status="unstable", reason=f"{self._failures} failed")
        if 0 < self._counts["skip"] == self._counts.total():  # one with no test chosen holds nothing back
            return outcome._replace(status="skip", reason=self._reason)
        return outcome
