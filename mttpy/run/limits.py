"""What may hold work back or end a run early: stop and pause files, the disk, the launch rate, too many failures."""

from __future__ import annotations

import os
import threading
import time
from collections import Counter
from collections.abc import Sequence

from mttpy.api import FAILURES, Allocation, Cancelled, Context, Result, ResultCause, Status, human_duration
from mttpy.plan.keys import JobSectionKeys, MttKeys
from mttpy.process.stop import Stop

from .listener import Listener

_DISK_EVERY = 1.0
_DISK_ANSWERS_WITHIN = 10.0
_USUAL_FREE_SHARE = 0.05
_USUAL_FREE_MOST = 1 << 30
_BURST_SECONDS = 1.0
_THRESHOLDS: dict[Status, str] = {
    "pass": "break_threshold_pass",
    "fail": "break_threshold_fail",
    "timeout": "break_threshold_timeout",
    "skip": "break_threshold_skipped",
}


class Limits:
    """Those of the whole run. Any thread may call it."""

    def __init__(self, settings: MttKeys, context: Context, stop: Stop, listener: Listener) -> None:
        self.stop = stop
        self.stop_cause: ResultCause = "stopped"  # of the results that the stop cancels
        self._settings = settings
        self._context = context
        self._listener = listener
        self._stop_files = self._files(settings.terminate_files, "mtt-stop")
        self._pause_files = self._files(settings.pause_files, "mtt-pause")
        self._disk_checked = float("-inf")
        self._next_launch = float("-inf")
        self._lock = threading.Lock()
        self._planned = 0
        self._failures = 0

    def wait(self) -> None:
        """Return when new work may start, or raise `Cancelled`."""
        since = time.monotonic()
        told = ""
        while not self._stopping():
            obstacle = self._paused() or self._disk_low(since)
            if not obstacle:
                break
            if obstacle != told:
                self._listener.notice(obstacle)
                told = obstacle
            self._context.runner.sleep(0.5)
        if self.stop.reason:
            raise Cancelled(self.stop.reason)

    def pace(self, allocation: Allocation | None) -> None:
        """Keep launches under the rate that the resource manager can take, allowing a short burst."""
        if allocation is None or not allocation.launches_per_second:
            return
        with self._lock:
            now = time.monotonic()
            due = max(self._next_launch + 1 / allocation.launches_per_second, now - _BURST_SECONDS)
            self._next_launch = due
        if due > now:
            self._context.runner.sleep(due - now)

    def count_planned(self, count: int) -> None:
        with self._lock:
            self._planned += count

    def count_failure(self) -> None:
        threshold = self._settings.break_threshold_timeout_and_fail
        with self._lock:
            self._failures += 1
            if 0 < self._settings.maxfail <= self._failures and not self.stop.reason:
                self.stop_cause = "maxfail"
                self.stop.request(f"maxfail: {self._failures} failed")
            if threshold and self._failures > threshold.of(self._planned):
                self.stop.request(f"break_threshold_timeout_and_fail: {self._failures} of {self._planned} failed")

    def fail_fast(self, section: str) -> None:
        self.stop.request(f"fail_fast: [{section}] failed", now=True)

    def allocation_exhausted(self, evidence: str) -> None:
        """Tests that are running may end. The same command, in a new allocation, runs the rest."""
        with self._lock:
            if not self.stop.reason:
                self.stop.resumable = True
                self.stop.request(f"the allocation can start no more tests ({evidence})")

    def _files(self, names: tuple[str, ...], usual: str) -> list[str]:
        if names:
            return [str(self._context.scratch / name) for name in names]
        return [f"{place}/{usual}" for place in (self._context.env.get("HOME"), self._context.scratch) if place]

    def _stopping(self) -> bool:
        for path in self._stop_files:
            if os.access(path, os.F_OK):
                self.stop.request(f"the stop file {path} exists")
        return bool(self.stop.reason)

    def _paused(self) -> str:
        for path in self._pause_files:
            if os.access(path, os.F_OK):
                return f"paused while {path} exists"
        return ""

    def _disk_low(self, waiting_since: float) -> str:
        wanted = self._settings.min_disk_free
        now = time.monotonic()
        if now < self._disk_checked + _DISK_EVERY or (wanted and not wanted.value):
            return ""
        answers: list[os.statvfs_result] = []
        # In a thread, because a dead file server never answers.
        asking = threading.Thread(target=lambda: answers.append(os.statvfs(self._context.scratch)), daemon=True)
        asking.start()
        asking.join(_DISK_ANSWERS_WITHIN)
        if not answers:
            self.stop.request(f"the file system of {self._context.scratch} does not answer")
            return ""
        total = answers[0].f_blocks * answers[0].f_frsize
        free = answers[0].f_bavail * answers[0].f_frsize
        needed = min(total * _USUAL_FREE_SHARE, _USUAL_FREE_MOST)
        if wanted:
            needed = wanted.of(total)
        if free >= needed:
            self._disk_checked = now
            return ""
        patience = self._settings.min_disk_free_wait
        low = f"{self._context.scratch} has less than {needed / 2**20:,.1f} MiB free (min_disk_free)"
        if now - waiting_since >= patience:
            self.stop.request(low)
        return f"{low}; waiting up to {human_duration(patience)} for space"


class SectionLimits:
    """`fail_fast` and the `break_threshold_` keys of one section. `kept` are its results from before a resume."""

    def __init__(
        self, limits: Limits, section: str, keys: JobSectionKeys, fail_fast: bool, planned: int, kept: Sequence[Result]
    ) -> None:
        self._limits = limits
        self._section = section
        self._keys = keys
        self._fail_fast = fail_fast
        self._planned = planned
        self._counts = Counter(result.status for result in kept)
        self._lock = threading.Lock()
        limits.count_planned(planned)

    def count(self, result: Result) -> None:
        """A test's final result, which may stop the run."""
        with self._lock:
            self._counts[result.status] += 1
            count = self._counts[result.status]
        if result.status in FAILURES:
            self._limits.count_failure()
            if self._fail_fast:
                self._limits.fail_fast(self._section)
        if key := _THRESHOLDS.get(result.status):
            threshold = getattr(self._keys, key)
            if threshold and count > threshold.of(self._planned):
                self._limits.stop.request(f"{key} of [{self._section}]: {count} of {self._planned}")
