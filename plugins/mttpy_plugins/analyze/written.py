"""Files that a test wrote, as against those that an earlier or a simultaneous test left under the same name."""

from __future__ import annotations

import time
from collections.abc import Iterator
from pathlib import Path

from mttpy.api import Failed, Result, Step

from .logs import read_lines

_TICK = 0.02  # file times lag the clock by up to this


def written_by(result: Result, path: Path) -> bool:
    return path.is_file() and path.stat().st_mtime >= result.started - _TICK


def claim(step: Step, result: Result, path: Path) -> None:
    """Each writing of a file speaks for one try of one test."""
    owners: dict[tuple[Path, float], tuple[str, float]] = step.core.once("analyzed files", dict)
    written = path.stat().st_mtime
    this_try = (result.id, result.started)
    if owners.setdefault((path.resolve(), written), this_try) != this_try:
        raise Failed(f"{path.name} is also another test's file: give each test its own")
    if 0 <= time.time() - written < _TICK:
        time.sleep(_TICK)  # so that the next test's file has a later time


def lines_written_by(step: Step, result: Result, name: str) -> Iterator[str]:
    """The lines of a file in the test's folder, if this test wrote it."""
    path = step.workdir / name
    if written_by(result, path):
        claim(step, result, path)
        yield from read_lines(path)
