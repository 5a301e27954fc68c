"""Whether a run is alive. Each process that writes its journal holds a lock of its own in the run's folder."""

from __future__ import annotations

import contextlib
import os
from pathlib import Path

from mttpy.api import locked
from mttpy.api.lock import is_alive


def writing(folder: Path, tag: str) -> contextlib.AbstractContextManager[None]:
    """`tag` is this process's alone, so there is never a wait."""
    return locked(folder / f".writer-{tag}", lambda _: None)


def has_live_writer(folder: Path) -> bool:
    for path in folder.glob(".writer-*"):
        with contextlib.suppress(OSError):  # it has just ended, or is a copy that is no link
            if is_alive(os.readlink(path), path):
                return True
    return False
