"""A time limit that starts again when the test prints certain lines."""

import re
from collections.abc import Sequence

from mttpy.api import Restart, Step
from mttpy.api.commands import OnTimeout

_SHORTEST_LOOK = 0.05
_LONGEST_LOOK = 2.0
_LONGEST_LINE = 2**16


class MovingLimit:
    """Give the command `first_look` as its limit, and this as what to call when that is up.

    It reads what the log has gained, and grants more time until the real limit is reached.
    """

    def __init__(self, step: Step, restart: Restart, limit: float | None, on_timeout: OnTimeout | None) -> None:
        self.restarts = 0
        self._step = step
        self._restart = restart
        self._pattern = re.compile(restart.pattern)
        self._on_timeout = on_timeout
        self._seconds = restart.seconds or limit or float("inf")
        self._clock = step.context.runner.clock
        self._due = self._clock() + (limit or float("inf"))
        self._read = 0
        self._between_looks = min(max(self._seconds / 20, _SHORTEST_LOOK), _LONGEST_LOOK)
        self.first_look = self._next_look()

    def __call__(self, pids: Sequence[int]) -> float:
        if self.restarts < self._restart.times and (matches := self._new_matches()):
            self.restarts += matches
            self._due = self._clock() + self._seconds
        if seconds := self._next_look():
            return seconds
        if self._on_timeout:
            return self._on_timeout(pids)
        return 0.0

    def _next_look(self) -> float:
        left = max(0.0, self._due - self._clock())
        return self._step.time_limit(min(left, self._between_looks)) or 0.0

    def _new_matches(self) -> int:
        matches = 0
        path = self._step.context.runner.as_printed(self._step.log)
        if not path.exists():
            return 0
        with path.open("rb") as log:
            log.seek(self._read)
            while (line := log.readline(_LONGEST_LINE)).endswith(b"\n") or len(line) == _LONGEST_LINE:
                self._read += len(line)
                matches += bool(self._pattern.search(line.decode(errors="replace").rstrip("\r\n")))
        return matches
