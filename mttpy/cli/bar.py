"""The progress bar."""

from __future__ import annotations

import contextlib
import math
from collections import deque
from collections.abc import Iterator, Mapping, Sequence

from rich.console import Console, RenderableType
from rich.progress import BarColumn, Progress, ProgressColumn, Task
from rich.text import Text

from mttpy.api import Status, human_duration, plain

from .terminal import STATUS_STYLES, Terminal

_RUNNING_SHOWN = 6


class Bar:
    def __init__(self, terminal: Terminal) -> None:
        self._terminal = terminal
        self._display = _Display(
            BarColumn(bar_width=24),
            _Facts(),
            console=Console(file=terminal.out, color_system="auto" if terminal.colour else None),
            auto_refresh=False,
            transient=True,
            redirect_stdout=False,
            redirect_stderr=False,
            speed_estimate_period=math.inf,  # one test may take hours
        )
        self._display.add_task("", total=None, counts={}, planned=0, estimate=0.0, running=())
        self._task = self._display.tasks[0]
        self._waiting: deque[str] = deque()  # lines to print above the bar; drawing each at once would slow the tests
        terminal.divert = self._waiting.append

    def show(self, counts: Mapping[Status, int], planned: int, estimate: float, running: Sequence[str]) -> None:
        total = max(planned, 1)
        plan_grew = total != self._task.total
        self._display.update(
            self._task.id,
            total=total,
            completed=sum(counts.values()),
            counts=counts,
            planned=planned,
            estimate=estimate,
            running=running,
        )
        if plan_grew:
            # rich measures the pace anew. Have it start now: the first results of a packed section come all at once.
            self._display.advance(self._task.id, 0)
        try:
            self._display.start()  # does nothing after the first time
            self._print_waiting()
            self._display.refresh()
        except OSError:  # the terminal has hung up
            self._terminal.divert = None

    def close(self) -> None:
        self._terminal.divert = None
        with contextlib.suppress(OSError):
            self._print_waiting()
            self._display.stop()

    def _print_waiting(self) -> None:
        lines = []
        while self._waiting:
            lines.append(self._waiting.popleft())
        if lines:
            self._display.console.print(Text.from_ansi("\n".join(lines)), soft_wrap=True)


class _Display(Progress):
    """The bar, and under it what is running."""

    def get_renderables(self) -> Iterator[RenderableType]:
        yield from super().get_renderables()
        for task in self.tasks:
            running = task.fields["running"]
            names = list(running[:_RUNNING_SHOWN])
            if len(running) > _RUNNING_SHOWN:
                names.append(f"and {len(running) - _RUNNING_SHOWN} more")
            for name in names:
                yield Text(f"  {plain(name)}", "dim", no_wrap=True, overflow="ellipsis")


class _Facts(ProgressColumn):
    """Such as `12/40  11 pass  1 fail  25 s, about 58 s left`."""

    def render(self, task: Task) -> Text:
        facts = Text(f"{task.completed}/{task.fields['planned']}")
        for status, count in task.fields["counts"].items():
            facts.append(f"  {count} {status}", STATUS_STYLES[status])
        elapsed = task.elapsed or 0.0
        facts.append(f"  {_in_whole_seconds(elapsed)}", "dim")
        left = task.time_remaining
        if left is None:  # the section has no pace yet, so go by history
            left = task.fields["estimate"] - elapsed
        if left > 0:
            facts.append(f", about {_in_whole_seconds(max(left, 10))} left", "dim")
        return facts


def _in_whole_seconds(seconds: float) -> str:
    seconds = round(seconds)
    if seconds < 60:
        return f"{seconds} s"
    return human_duration(seconds)
