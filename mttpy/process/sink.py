"""Where a command's output goes: optionally timestamped, and cut to its head and tail in flat memory."""

from __future__ import annotations

import os
import time
from collections import deque

_TAIL_LIMIT = 4 << 20


class Sink:
    """Appends to `path`, or without one collects in `captured`."""

    def __init__(self, path: str | None, limit: int, timestamps: bool) -> None:
        self.captured: list[bytes] = []
        self.dropped = 0
        self.problem = ""
        self._path = path
        self._timestamps = timestamps
        self._at_line_start = True
        self._tail: deque[bytes] = deque()
        self._tail_size = 0
        self._tail_limit = min(limit // 2, _TAIL_LIMIT)
        self._head_room = limit - self._tail_limit
        self._fd = -1
        if path:
            self._open(path)

    def twin(self, path: str) -> Sink:
        """Another that has had the same output so far, in a private folder. It adds to a file that is there."""
        import copy
        import shutil

        twin = copy.copy(self)
        twin._path = path
        twin._tail = self._tail.copy()
        twin._fd = -1
        try:
            os.makedirs(os.path.dirname(path), 0o700, exist_ok=True)
            if self._path and not os.path.exists(path):
                shutil.copyfile(self._path, path)
        except OSError as error:
            twin._fail(error)
        else:
            twin._open(path)
        return twin

    def write(self, data: bytes) -> None:
        if self._timestamps and data:
            data = self._stamp(data)
        if self._head_room:
            head, data = data[: self._head_room], data[self._head_room :]
            self._head_room -= len(head)
            self._store(head)
        if data:
            self._tail.append(data)
            self._tail_size += len(data)
            while self._tail_size - len(self._tail[0]) > self._tail_limit:
                oldest = len(self._tail.popleft())
                self._tail_size -= oldest
                self.dropped += oldest

    def close(self) -> None:
        if self._tail:
            tail = b"".join(self._tail)
            excess = max(0, len(tail) - self._tail_limit)
            self.dropped += excess
            if self.dropped:
                self._store(b"\n[mttpy: %d bytes are left out here; see max_log_size]\n" % self.dropped)
            self._store(tail[excess:])
        if self._fd >= 0:
            try:
                os.close(self._fd)
            except OSError as error:  # NFS reports a full disk only now
                self._fail(error)

    def _open(self, path: str) -> None:
        try:
            self._fd = os.open(path, os.O_WRONLY | os.O_CREAT | os.O_APPEND, 0o666)
        except OSError as error:
            self._fail(error)

    def _stamp(self, data: bytes) -> bytes:
        seconds, nanoseconds = divmod(time.time_ns(), 10**9)
        stamp = f"{time.strftime('%Y-%m-%dT%H:%M:%S', time.gmtime(seconds))}.{nanoseconds:09}Z ".encode()
        lead = stamp if self._at_line_start else b""
        self._at_line_start = data.endswith(b"\n")
        return lead + data[:-1].replace(b"\n", b"\n" + stamp) + data[-1:]

    def _store(self, data: bytes) -> None:
        if not self._path:
            self.captured.append(data)
            return
        try:
            while data and not self.problem:
                data = data[os.write(self._fd, data) :]
        except OSError as error:
            self._fail(error)

    def _fail(self, error: OSError) -> None:
        self.problem = f"cannot write {self._path}: {error.strerror}"
