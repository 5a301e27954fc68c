"""The supervisor's end of one warden."""

from __future__ import annotations

import contextlib
import os
import select
import signal
import subprocess
import sys
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from mttpy.api import Exit
from mttpy.procfs import descendants

from .clock import Clock
from .stop import Latch
from .wire import TAG_VARIABLE, receive, send

# -I -S: nothing of the user's Python set-up can break or slow the warden.
_BOOT = "import sys; sys.path.append(sys.argv[1]); from mttpy.process.warden import serve; serve()"
_LONGEST_POLL = 86400.0


class Channel:
    def __init__(self, clock: Clock) -> None:
        self.tag = ""  # of the last command
        self.busy = False  # the last command still has processes
        self.alive = True
        self.pid = 0
        self.exit: Exit | None = None  # how the last command's own process ended
        self._clock = clock
        self._env: dict[str, str] = {}
        requests, self._requests = os.pipe()
        self._replies, replies = os.pipe()
        try:
            self._process = subprocess.Popen(
                [sys.executable, "-I", "-S", "-c", _BOOT, str(Path(__file__).parents[2])],
                stdin=requests,
                stdout=replies,
                cwd="/",
                start_new_session=True,
            )
        finally:
            os.close(requests)
            os.close(replies)

    def begin(self, request: dict[str, Any], env: Mapping[str, str], tag: str) -> None:
        """Start a command. Only the variables that differ from the last one's travel."""
        env = {**env, TAG_VARIABLE: tag}
        changed = dict(env.items() ^ self._env.items())
        changes = [(name, env.get(name)) for name in changed]  # None unsets one
        self._env = env
        self.tag = tag
        self.busy = True
        self.pid = 0
        self.exit = None
        self._send(("run", request, changes))

    def listen(self, deadline: float | None = None, latch: Latch | None = None) -> bool:
        """Take in the next message. False if the clock reached the deadline or the latch was set first."""
        poller = select.poll()
        poller.register(self._replies, select.POLLIN)
        if latch:
            poller.register(latch.fd, select.POLLIN)
        while True:
            wait = _LONGEST_POLL if deadline is None else max(0.0, deadline - self._clock.now())
            ready = dict(poller.poll(min(wait, _LONGEST_POLL) * 1000))
            if self._replies in ready:
                self._take(receive(self._replies))
                return True
            if ready or (deadline is not None and self._clock.now() >= deadline):
                return False

    def stop(self, signum: int, grace: float, hurry: Latch) -> Exit:
        """End the command and all that it started."""
        if self.busy:
            self._send(("stop", int(signum), grace))
        while self.busy and self.listen(latch=hurry):
            pass
        if self.busy:
            self._send(("stop", int(signal.SIGKILL), 0.0))
        while self.busy:
            self.listen()
        assert self.exit is not None
        return self.exit

    def pids(self) -> list[int]:
        if not self.busy:
            return []
        return descendants(self._process.pid)

    def hang_up(self) -> None:
        os.close(self._requests)
        os.close(self._replies)
        if not self.busy:
            self._process.kill()  # it has nothing to clean up, and this spares the wait for its start or exit

    def join(self) -> None:
        self._process.wait()

    def _send(self, message: tuple[Any, ...]) -> None:
        with contextlib.suppress(BrokenPipeError):  # `listen` reports the warden's death
            send(self._requests, message)

    def _take(self, message: tuple[str, dict[str, Any]] | None) -> None:
        if message is None:
            from .leftovers import kill_tagged

            self.alive = False
            self.busy = False
            killed = kill_tagged(self.tag)
            self.exit = Exit(None, problem="mttpy's supervising process was killed", killed=killed)
            return
        kind, facts = message
        self.pid = facts["pid"]
        self.busy = kind != "done"
        if kind == "started":
            return
        status = facts["status"]
        self.alive = status is not None and not facts["unkillable"]
        if status is not None and status < 0:
            code, signum = None, -status
        else:
            code, signum = status, None
        self.exit = Exit(
            code=code,
            signal=signum,
            duration=facts["duration"],
            pid=self.pid,
            output=facts["output"].decode(errors="surrogateescape"),
            problem=facts["problem"],
            silence=facts["silence"],
            dropped=facts["dropped"],
            killed=facts["killed"],
            tag=self.tag,
            suspended=facts["suspended"],
            report=facts["report"].decode(errors="replace"),
        )
