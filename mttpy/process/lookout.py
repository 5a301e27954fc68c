"""Watches a command's output for a report of a sanitizer or valgrind, before any of it is masked or cut out."""

from __future__ import annotations

import re

from .masked_sink import MaskedSink
from .sink import Sink

# Every report holds one of these. They are sought first, which is far quicker than the pattern.
_MARKS = (b"Sanitizer: ", b": runtime error: ", b"==    at 0x")
# A report's first line, unless it is in quotes. A launcher's tag or another rank's output may stand before it.
HEADLINE = r"""(?x) (?<!['"`]) (?:
    ==\d+==\ ?(?:ERROR|WARNING):\ (?P<sanitizer>\w+Sanitizer:\ .*)
  | WARNING:\ (?P<threads>ThreadSanitizer:\ .*)\ \(pid=\d+\)
  | (?<![\w./+-])(?P<place>[\w./+-]+\.[\w+]+:\d+|<unknown>)(?::\d+)?:\ runtime\ error:\ (?P<undefined>\S.*)
  | (?P<process>==\d+==)\ (?P<valgrind>
        (?:Invalid\ (?:read|write|free)|Mismatched\ |Conditional\ jump|Use\ of\ uninitialised|Syscall\ param
        |Source\ and\ destination|Argument\ '|Un(?:initialised|addressable)\ byte|Jump\ to\ the\ invalid
        |Possible\ data\ race|Conflicting\ (?:load|store)|\d.*\ are\ (?:definitely|possibly)\ lost).*)
)"""
_OVERLAP = 2048
_KEPT = 16384


class Lookout:
    """Passes all output on to `sink`, and keeps in `report` the first report with what follows it."""

    def __init__(self, sink: Sink | MaskedSink) -> None:
        self.report = b""
        self._sink = sink
        self._recent = b""  # a report may start in one piece of output and go on in the next

    def write(self, data: bytes) -> None:
        self._sink.write(data)
        if self.report:
            self.report += data[: _KEPT - len(self.report)]
            return
        text = self._recent + data
        self._recent = text[-_OVERLAP:]
        if any(mark in text for mark in _MARKS) and (headline := re.search(HEADLINE.encode(), text)):
            self.report = text[headline.start() :][:_KEPT]

    def close(self) -> None:
        self._sink.close()
