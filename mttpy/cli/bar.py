"""The progress bar."""

from __future__ import annotations

import time
from collections.abc import Mapping, Sequence

from rich.console import Console, Group
from rich.live import Live
from rich.progress_bar import ProgressBar
from rich.table import Table
from rich.text import Text

from mttpy.api import Status, human_duration, plain

from .terminal import STATUS_STYLES, Terminal

_RUNNING_SHOWN = 6


class Bar:
    def __init__(self, terminal: Terminal) -> None:
        self._terminal = terminal
        self._console = Console(file=terminal.out, color_system="auto" if terminal.colour else None)
        self._live = Live(
            console=self._console, auto_refresh=False, transient=True, redirect_stdout=False, redirect_stderr=False
        )
        self._waiting: list[str] = []  # lines to print above the bar; drawing each at once would slow the tests
        self._began = time.monotonic()
        self._since = (self._began, 0, 0)  # the time, done and planned when the plan last grew
        self._live.start()
        terminal.divert = self._waiting.append

    def show(self, counts: Mapping[Status, int], planned: int, estimate: float, running: Sequence[str]) -> None:
        done = sum(counts.values())
        facts = Text(f"{done}/{planned}")
        for status, count in counts.items():
            facts.append(f"  {count} {status}", STATUS_STYLES[status])
        facts.append(f"  {self._time_left(done, planned, estimate)}", "dim")
        row = Table.grid(padding=(0, 1))
        row.add_row(ProgressBar(max(planned, 1), done, width=24), facts)
        more = [f"and {len(running) - _RUNNING_SHOWN} more"] if len(running) > _RUNNING_SHOWN else []
        names = (
            Text(f"  {plain(name)}", "dim", no_wrap=True, overflow="ellipsis")
            for name in (*running[:_RUNNING_SHOWN], *more)
        )
        try:
            self._print_waiting()
            self._live.update(Group(row, *names), refresh=True)
        except OSError:  # the terminal has hung up
            self._terminal.divert = None

    def close(self) -> None:
        self._terminal.divert = None
        try:
            self._print_waiting()
            self._live.stop()
        except OSError:
            pass

    def _print_waiting(self) -> None:
        lines = [self._waiting.pop(0) for _ in range(len(self._waiting))]
        if lines:
            self._console.print(Text.from_ansi("\n".join(lines)), soft_wrap=True)

    def _time_left(self, done: int, planned: int, estimate: float) -> str:
        """By the pace of the current section, or before it has one, by history."""
        now = time.monotonic()
        if planned != self._since[2]:
            self._since = (now, done, planned)
        since, done_then, _ = self._since
        left = (
            (now - since) / (done - done_then) * (planned - done)
            if done > done_then
            else estimate - (now - self._began)
        )
        elapsed = human_duration(round(now - self._began)).replace(".00", "").replace(".0 ", " ")
        return (
            f"{elapsed}, about {human_duration(max(left, 10) // 1).replace('.0 ', ' ')} left" if left > 0 else elapsed
        )
