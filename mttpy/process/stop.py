"""The request to end a run early, in a form that `poll` can wait for."""

from __future__ import annotations

import os
import signal


class Latch:
    """Once set, stays set, and its `fd` stays readable. Safe to set from a signal handler."""

    def __init__(self) -> None:
        self.is_set = False
        self.fd, self._writer = os.pipe()

    def set(self) -> None:
        if not self.is_set:
            self.is_set = True
            os.write(self._writer, b"!")

    def __del__(self) -> None:
        os.close(self.fd)
        os.close(self._writer)


class Stop:
    """Three degrees: with a `reason` nothing new starts; `now` ends running commands; `hurry` ends clean-ups too."""

    def __init__(self) -> None:
        self.reason = ""
        self.signal: int | None = None
        self.out_of_time = False  # by the deadline, or by the end of the allocation
        self.resumable = False  # the same command is to carry on
        self.now = Latch()
        self.hurry = Latch()

    def request(self, reason: str, *, now: bool = False) -> None:
        self.reason = self.reason or reason
        if now:
            self.now.set()

    def interrupt(self, signum: int) -> None:
        """Slurm and shells repeat their signals, so only a second Ctrl-C is taken as impatience."""
        if self.signal is None:
            self.signal = signum
            self.resumable = True
            self.reason = f"interrupted by {signal.Signals(signum).name}"
            self.now.set()
        elif signum == signal.SIGINT:
            self.hurry.set()
