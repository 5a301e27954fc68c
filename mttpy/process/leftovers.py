"""Ending processes that no warden can reach, by the tag that they inherited in their environment."""

from __future__ import annotations

import contextlib
import os
import time

import psutil

from .wire import TAG_VARIABLE

_TERM_GRACE = 0.5  # lets srun and mpirun end their remote halves
_GIVE_UP = 10.0


def kill_tagged(tag: str) -> tuple[int, ...]:
    """End the processes of a command's tag, or of all commands under a supervisor's. Returns their ids."""
    killed: dict[int, None] = {}
    started = time.monotonic()
    while (found := _tagged(tag)) and (waited := time.monotonic() - started) < _GIVE_UP:
        for process in found:
            with contextlib.suppress(psutil.Error):
                if waited > _TERM_GRACE:
                    process.kill()
                elif process.pid not in killed:
                    process.terminate()
            killed[process.pid] = None
        time.sleep(0.02)
    return tuple(killed)


def _tagged(tag: str) -> list[psutil.Process]:
    found = []
    for process in psutil.process_iter():
        with contextlib.suppress(psutil.Error):
            if process.pid != os.getpid() and f"{process.environ().get(TAG_VARIABLE)}.".startswith(f"{tag}."):
                found.append(process)
    return found
