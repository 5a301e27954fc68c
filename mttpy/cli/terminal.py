"""mttpy's stdout and stderr. Every line is made harmless first, and a stream that breaks ends no run."""

from __future__ import annotations

import contextlib
import io
import threading
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import TextIO

from mttpy.api import plain

_STYLES = {"red": "31", "green": "32", "yellow": "33", "cyan": "36", "dim": "2", "bold": "1"}
STATUS_STYLES = {
    **dict.fromkeys(("pass", "passed"), "green"),
    **dict.fromkeys(("fail", "failed", "timeout", "error"), "red"),
    **dict.fromkeys(("flaky", "xpass", "cancelled", "unstable", "interrupted", "running"), "yellow"),
    **dict.fromkeys(("skip", "xfail"), "dim"),
}


class Terminal:
    def __init__(self, out: TextIO, err: TextIO, env: Mapping[str, str]) -> None:
        for stream in (out, err):
            if isinstance(stream, io.TextIOWrapper):
                stream.reconfigure(errors="replace")
        self.out = out
        self.err = err
        self.mask: Callable[[str], str] = str  # for a command that shows an INI's text, and knows its secrets
        self.interactive = out.isatty() and env.get("TERM") != "dumb"
        self.colour = self.interactive and not env.get("NO_COLOR")
        self.divert: Callable[[str], None] | None = None  # takes the lines while a progress bar is shown
        self._copy: TextIO | None = None
        self._lock = threading.Lock()

    def print(self, text: str = "", style: str = "", *, lead: str = "") -> None:
        """A line on stdout. With a `lead`, only that gets the style."""
        text = plain(self.mask(text))
        if lead:
            self._write(self.out, lead + text, self.paint(lead, style) + text)
        else:
            self._write(self.out, text, self.paint(text, style))

    def warning(self, text: str) -> None:
        line = f"warning: {plain(text)}"
        self._write(self.err, line, line)

    def error(self, text: str) -> None:
        """Lines that start with their file and line stay bare, so that editors can jump to them."""
        place, colon, _ = text.partition(": ")
        if not colon or " " in place:
            text = f"mttpy: {text}"
        self._write(self.err, plain(text), plain(text))

    def record(self, text: str) -> None:
        """A line for the INI's `logfile` alone."""
        if self._copy:
            self._write(None, plain(text), "")

    def paint(self, text: str, style: str) -> str:
        if self.colour and style:
            return f"\x1b[{_STYLES[style]}m{text}\x1b[0m"
        return text

    def copy_to(self, path: Path) -> None:
        self.close()
        try:
            path.parent.mkdir(parents=True, exist_ok=True)
            self._copy = path.open("a", encoding="utf-8", buffering=1)
        except OSError as error:
            self.warning(f"logfile: cannot write {path}: {error.strerror}")

    def flush(self) -> None:
        with contextlib.suppress(OSError), self._lock:
            self.out.flush()

    def close(self) -> None:
        self.flush()
        if self._copy:
            with contextlib.suppress(OSError):
                self._copy.close()
            self._copy = None

    def _write(self, stream: TextIO | None, line: str, styled: str) -> None:
        with self._lock:
            try:
                if self._copy:
                    self._copy.write(line + "\n")
                if stream and self.divert and stream.isatty():
                    self.divert(styled)
                elif stream:
                    if stream is self.err:
                        self.out.flush()  # keeps the order where both go to one file
                    stream.write(styled + "\n")
            except OSError:
                pass
