"""What may hold work back or end a run early: stop and pause files, the disk, the launch rate, too many failures."""

from __future__ import annotations

import os
import threading
import time
from pathlib import Path

from mttpy.api import Cancelled, Context, human_duration
from mttpy.plan.keys import MttKeys
from mttpy.process.stop import Stop

from .listener import Listener

_DISK_EVERY = 1.0
_DISK_ANSWERS_WITHIN = 10.0
_USUAL_FREE_SHARE, _USUAL_FREE_MOST = 0.05, 1 << 30
_BURST_SECONDS = 1.0


class Gate:
    def __init__(self, settings: MttKeys, context: Context, stop: Stop, listener: Listener) -> None:
        self._settings = settings
        self._context = context
        self._stop = stop
        self._listener = listener
        places = [*([Path(context.env["HOME"])] if "HOME" in context.env else []), context.scratch]
        self._stop_files = self._files(settings.terminate_files) or [f"{place}/mtt-stop" for place in places]
        self._pause_files = self._files(settings.pause_files) or [f"{place}/mtt-pause" for place in places]
        self._disk_checked = float("-inf")
        self._launch_slot = float("-inf")
        self._lock = threading.Lock()
        self._planned = self._failures = 0

    def wait(self) -> None:
        """Return when new work may start, or raise `Cancelled`."""
        since, told = time.monotonic(), ""
        while not self._stopping() and (obstacle := self._paused() or self._disk_low(since)):
            if obstacle != told:
                self._listener.notice(told := obstacle)
            self._context.runner.sleep(0.5)
        if self._stop.reason:
            raise Cancelled(self._stop.reason)

    def pace(self) -> None:
        """Keep launches under the rate that the resource manager can take, allowing a short burst."""
        rate = self._context.allocation and self._context.allocation.launches_per_second
        if rate:
            with self._lock:
                now = time.monotonic()
                slot = self._launch_slot = max(self._launch_slot + 1 / rate, now - _BURST_SECONDS)
            if slot > now:
                self._context.runner.sleep(slot - now)

    def count(self, planned: int = 0, failures: int = 0) -> None:
        with self._lock:
            self._planned += planned
            self._failures += failures
        maxfail, threshold = self._settings.maxfail, self._settings.break_threshold_timeout_and_fail
        if failures and 0 < maxfail <= self._failures:
            self._stop.request(f"maxfail: {self._failures} failed")
        if failures and threshold and self._failures > threshold.of(self._planned):
            self._stop.request(f"break_threshold_timeout_and_fail: {self._failures} of {self._planned} failed")

    def _files(self, names: tuple[str, ...]) -> list[str]:
        return [str(self._context.scratch / name) for name in names]

    def _stopping(self) -> bool:
        for path in self._stop_files:
            if os.access(path, os.F_OK):
                self._stop.request(f"the stop file {path} exists")
        return bool(self._stop.reason)

    def _paused(self) -> str:
        for path in self._pause_files:
            if os.access(path, os.F_OK):
                return f"paused while {path} exists"
        return ""

    def _disk_low(self, waiting_since: float) -> str:
        wanted, now = self._settings.min_disk_free, time.monotonic()
        if now < self._disk_checked + _DISK_EVERY or (wanted and not wanted.value):
            return ""
        answers: list[os.statvfs_result] = []
        # In a thread, because a dead file server never answers.
        asking = threading.Thread(target=lambda: answers.append(os.statvfs(self._context.scratch)), daemon=True)
        asking.start()
        asking.join(_DISK_ANSWERS_WITHIN)
        if not answers:
            self._stop.request(f"the file system of {self._context.scratch} does not answer")
            return ""
        total, free = answers[0].f_blocks * answers[0].f_frsize, answers[0].f_bavail * answers[0].f_frsize
        needed = wanted.of(total) if wanted else min(total * _USUAL_FREE_SHARE, _USUAL_FREE_MOST)
        if free >= needed:
            self._disk_checked = now
            return ""
        patience = self._settings.min_disk_free_wait
        low = f"{self._context.scratch} has less than {needed / 2**20:,.1f} MiB free (min_disk_free)"
        if now - waiting_since >= patience:
            self._stop.request(low)
        return f"{low}; waiting up to {human_duration(patience)} for space"
