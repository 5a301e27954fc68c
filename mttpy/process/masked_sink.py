"""A log without secrets, and a private copy of what was really printed, for judging."""

from __future__ import annotations

import os
import re

from .sink import Sink

MASK = b"***"
_LONGEST_HELD = 1 << 16


class MaskedSink:
    """The copy is made at `copy_path` when the first secret is met. The rest is as in `Secrets`."""

    def __init__(self, log: Sink, copy_path: str, values: list[bytes], patterns: list[tuple[bytes, bytes]]) -> None:
        self._log = log
        self._copy_path = copy_path
        self._values = values
        self._patterns = patterns
        self._starts = [start for _, start in patterns]
        self._held = b""
        self._copy: Sink | None = None
        if os.path.exists(copy_path):  # an earlier command wrote to this log
            self._copy = log.twin(copy_path)

    def write(self, data: bytes) -> None:
        data = self._held + data
        cut = self._safe_length(data)
        self._held = data[cut:]
        self._pass_on(data[:cut])

    def close(self) -> None:
        self._pass_on(self._held)
        self._log.close()
        if self._copy:
            self._copy.close()
            self._log.problem = self._log.problem or self._copy.problem

    def _safe_length(self, data: bytes) -> int:
        """All but an ending that may belong to a secret."""
        cut = len(data)
        for secret in (*self._values, *self._starts):
            start = data.find(secret[0], max(0, len(data) - len(secret) + 1))
            while start >= 0 and not secret.startswith(data[start:]):
                start = data.find(secret[0], start + 1)
            if start >= 0:
                cut = min(cut, start)
        line = max(data.rfind(b"\n", 0, cut) + 1, cut - _LONGEST_HELD)
        if self._patterns and (cut < len(data) or any(start in data[line:] for start in self._starts)):
            cut = line  # a pattern looks to both sides
        for secret in self._values:  # one of several lines
            start = data.find(secret, max(0, cut - len(secret) + 1))
            if 0 <= start < cut:
                cut = start
        return cut

    def _pass_on(self, data: bytes) -> None:
        masked = data
        for secret in self._values:
            masked = masked.replace(secret, MASK)
        for pattern, start in self._patterns:
            if start in masked:
                masked = re.sub(pattern, MASK, masked)
        if masked != data and not self._copy:
            self._copy = self._log.twin(self._copy_path)
        if self._copy:
            self._copy.write(data)
        self._log.write(masked)
