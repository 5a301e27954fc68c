"""What a run shows while it goes, and when it has ended."""

from __future__ import annotations

import os
import threading
import time
from collections import Counter
from pathlib import Path
from typing import TYPE_CHECKING

from mttpy.api import FAILURES, STATUSES, Result, Status
from mttpy.run.ending import Finished
from mttpy.run.listener import Listener

from .terminal import STATUS_STYLES, Terminal
from .wording import line, tally, title

if TYPE_CHECKING:
    from .bar import Bar

_BAR_AFTER = 0.3  # a shorter run is over before the bar's library has loaded
_FOLLOWED_AT_ONCE = 1 << 16
_QUIET_ON_A_TERMINAL = ("pass", "skip", "xfail", "cancelled")


class Progress(Listener):
    """On a terminal, a bar and the results that need attention. In a log, one line for each result."""

    def __init__(self, terminal: Terminal, verbosity: int) -> None:
        self._terminal = terminal
        self._verbosity = verbosity
        self._began = time.monotonic()
        self._bar: Bar | None = None
        self._lock = threading.Lock()
        self._planned = 0
        self._estimate = 0.0
        self._counts = Counter[Status]()
        self._running: dict[str, Result] = {}
        self._followed: dict[str, int] = {}  # log to the bytes shown

    def warning(self, text: str) -> None:
        self._terminal.warning(text)

    def notice(self, text: str) -> None:
        self._terminal.print(text, "cyan")
        self._terminal.flush()

    def detail(self, text: str) -> None:
        if self._verbosity:
            self._terminal.print(text, "dim")

    def copy_to(self, path: Path) -> None:
        self._terminal.copy_to(path)

    def planned(self, count: int, estimate: float) -> None:
        with self._lock:
            self._planned += count
            self._estimate += estimate

    def started(self, result: Result, show_output: bool) -> None:
        self._running[result.id] = result
        if self._verbosity > 1:
            self.detail(f"start      {title(result)}\n{result.command}")
        elif self._verbosity and result.phase != "test_run":
            self.detail(f"start      {title(result)}")
        if result.log and (show_output or self._verbosity > 1):
            self._followed[result.log] = 0

    def finished(self, result: Result) -> None:
        self._ended(result)
        if not result.parent:
            self._counts[result.status] += 1
        quiet = result.status in _QUIET_ON_A_TERMINAL and (result.phase == "test_run" or result.parent)
        if self._terminal.interactive and quiet and not self._verbosity:
            self._terminal.record(f"{result.status:<9}{line(result)}")
        else:
            self._terminal.print(line(result), STATUS_STYLES[result.status], lead=f"{result.status:<9}")
        for note in result.notes:
            self._terminal.print(f"{'':21}note: {note}", "yellow")

    def retrying(self, result: Result) -> None:
        self._ended(result)
        if not result.parent:
            self._terminal.print(line(result), "yellow", lead=f"{'retry':<9}")

    def tick(self) -> None:
        for log in list(self._followed):
            self._follow(log, last=False)
        self._terminal.flush()
        if self._terminal.interactive and time.monotonic() - self._began > _BAR_AFTER:
            if self._bar is None:
                from .bar import Bar

                self._bar = Bar(self._terminal)
            counts = {status: self._counts[status] for status in STATUSES if self._counts[status]}
            running = [title(result) for result in list(self._running.values())]
            self._bar.show(counts, self._planned, self._estimate, running)

    def close(self) -> None:
        if self._bar:
            self._bar.close()
            self._bar = None

    def summarize(self, finished: Finished, name_run: bool) -> None:
        self.close()
        run = finished.run
        terminal = self._terminal
        outcome = "stopped" if run.state == "stopped" else run.verdict
        terminal.print()
        terminal.print(f": {tally(run)}", STATUS_STYLES[run.verdict], lead=outcome.capitalize())
        if run.reason:
            terminal.print(run.reason)
        for text in finished.summary:
            terminal.print(text)
        if any(result.status == "cancelled" for result in run.results):
            again = "The same command" if run.state == "interrupted" else "--failed"
            terminal.print(f"{again} runs what is left.")
        if run.info.sample:
            terminal.print(f"This run was sampled ({run.info.sample}).")
        for path in finished.reports:
            own = run.folder / path.name  # the next file's report takes the usual place
            if name_run and own.exists():
                path = own
            terminal.print(f"Report: {path}")
        if not finished.reports or any(result.status in FAILURES for result in run.results):
            command = f"mttpy results -s {_short(run.info.scratch)}"
            if name_run:
                command += f" --run {run.info.id}"
            terminal.print(f"Results: {command}")

    def _ended(self, result: Result) -> None:
        self._running.pop(result.id, None)
        if result.log in self._followed:
            self._follow(result.log, last=True)

    def _follow(self, log: str, last: bool) -> None:
        with self._lock:
            shown = self._followed.pop(log, None)
            if shown is None:
                return
            if os.path.exists(log):
                shown = self._print_from(log, shown, last)
            if not last:
                self._followed[log] = shown

    def _print_from(self, log: str, position: int, last: bool) -> int:
        """Print what the log has gained, and return where that ends. An unfinished line waits for the `last` time."""
        with open(log, "rb") as file:
            while True:
                file.seek(position)
                chunk = file.read(_FOLLOWED_AT_ONCE)
                whole_lines = chunk[: chunk.rfind(b"\n") + 1]
                if len(chunk) == _FOLLOWED_AT_ONCE:
                    chunk = whole_lines or chunk  # a line that fills the chunk is printed in pieces
                elif not last:
                    chunk = whole_lines
                if not chunk:
                    return position
                position += len(chunk)
                for text in chunk.decode(errors="replace").splitlines():
                    self._terminal.print(f"  | {text}")


def _short(path: str) -> str:
    return min(path, os.path.relpath(path), key=len)
