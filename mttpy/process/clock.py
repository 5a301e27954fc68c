"""A clock for time limits, which stands still while the job is suspended. A warden imports this too."""

import threading
import time

_BEAT = 0.5
_LONGEST_GAP = 2.0  # a busy host keeps a thread waiting for less


class Clock:
    """A thread keeps reading it, so a long gap between two readings was a suspension.

    No signal tells of one: SIGSTOP cannot be caught, and a cgroup's freezer sends none.
    """

    def __init__(self) -> None:
        self._read = time.monotonic()
        self._suspended = 0.0
        self._lock = threading.Lock()
        self._closed = threading.Event()
        threading.Thread(target=self._beat, name="mttpy-clock", daemon=True).start()

    def now(self) -> float:
        with self._lock:
            gap = time.monotonic() - self._read
            self._read += gap
            if gap > _LONGEST_GAP:
                self._suspended += gap - _BEAT
            return self._read - self._suspended

    def suspended(self) -> float:
        """For how many seconds it has stood still."""
        self.now()
        return self._suspended

    def close(self) -> None:
        self._closed.set()

    def _beat(self) -> None:
        while not self._closed.wait(_BEAT):
            self.now()
