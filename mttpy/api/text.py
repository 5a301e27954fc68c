"""Showing text that came from outside: test output, commit titles, file names."""

from __future__ import annotations

import os
import re
from pathlib import Path

_UNPRINTABLE = re.compile(r"\x1b\[[0-9;?]*[A-Za-z]|[\x00-\x08\x0b-\x1f\x7f-\x9f]")
# Azure Pipelines and GitHub Actions obey these anywhere in a log.
_CI_COMMAND = re.compile(r"##(?=(?:vso)?\[)|^[^\S\n]*::", re.IGNORECASE | re.MULTILINE)


def plain(text: str) -> str:
    """The text made harmless for a terminal or CI log. Tabs and line ends stay."""
    if text.isprintable() and "##" not in text and "::" not in text:
        return text
    printable = _UNPRINTABLE.sub("", text.encode(errors="replace").decode())
    return _CI_COMMAND.sub(lambda match: f"{match[0][:-1]} {match[0][-1]}", printable)


def one_line(text: str, limit: int | None = None) -> str:
    """The text made fit for a header, a table's cell or a reason: `plain`, and cut to `limit` characters."""
    line = plain(" ".join(text.split()))
    if limit is None or len(line) <= limit:
        return line
    return line[: limit - 1] + "…"


def tail(path: str | Path | None, limit: int = 16384) -> str:
    """The last `limit` bytes of a log as text; nothing if it is gone."""
    try:
        with open(path or os.devnull, "rb") as log:
            log.seek(max(0, os.fstat(log.fileno()).st_size - limit))
            return log.read(limit).decode(errors="replace")
    except OSError:
        return ""


def excerpt(path: str | Path, limit: int) -> str:
    """At most about `limit` bytes of a log: all of it, or its start and its end. Nothing if it is gone."""
    try:
        with open(path, "rb") as log:
            size = os.fstat(log.fileno()).st_size
            if size <= limit:
                return log.read(limit).decode(errors="replace")
            start = log.read(limit // 3)
            log.seek(size - (limit - len(start)))
            end = log.read(limit - len(start))
    except OSError:
        return ""
    # Whole lines, where there are any.
    start = start.rpartition(b"\n")[0] or start
    end = end.partition(b"\n")[2] or end
    gap = f"\n[... {size - len(start) - len(end):,} bytes left out ...]\n"
    return start.decode(errors="replace") + gap + end.decode(errors="replace")


def human_duration(seconds: float) -> str:
    """`0.42 s`, `12.5 s`, `3 min 20 s`, `2 h 05 min` or `3 d 4 h`."""
    if seconds < 10:
        return f"{seconds:.2f} s"
    if seconds < 60:
        return f"{seconds:.1f} s"
    minutes, second = divmod(round(seconds), 60)
    hours, minute = divmod(minutes, 60)
    if hours >= 48:
        return f"{hours // 24} d {hours % 24} h"
    if hours:
        return f"{hours} h {minute:02} min"
    return f"{minute} min {second:02} s"
