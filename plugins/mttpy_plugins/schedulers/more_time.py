"""Giving a test back the time that its scheduler took from it."""

from __future__ import annotations

import contextlib
from collections.abc import Sequence

from mttpy.api import ProcessStat, Step


def first_start(pids: Sequence[int]) -> float | None:
    """When the oldest of these processes began; None if all have ended."""
    starts = []
    for pid in pids:
        with contextlib.suppress(OSError):
            starts.append(ProcessStat(pid).started)
    return min(starts, default=None)


def granted(step: Step, seconds: float, note: str) -> float | None:
    """An answer for `mtt_timeout`, within the section's own limit. The result gets the note once."""
    left = step.time_limit(seconds) or 0
    if left <= 0:
        return None
    if note not in step.notes:
        step.notes.append(note)
    return left
