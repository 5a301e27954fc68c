"""Ending processes that no warden can reach, by the tag that they inherited in their environment."""

from __future__ import annotations

import contextlib
import os
import time
from typing import TYPE_CHECKING

from mttpy.procfs import all_pids

from .wire import TAG_VARIABLE

if TYPE_CHECKING:
    import psutil

_TERM_GRACE = 0.5  # lets srun and mpirun end their remote halves
_GIVE_UP = 10.0


def kill_tagged(tag: str) -> tuple[int, ...]:
    """End the processes of a command's tag, or of all commands under a supervisor's. Returns their ids."""
    killed: dict[int, None] = {}
    started = time.monotonic()
    while found := _tagged(tag):
        import psutil

        waited = time.monotonic() - started
        if waited >= _GIVE_UP:
            break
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
    """Reads the environments itself: it runs after every launch under Slurm, and psutil would parse each."""
    marks = [f"{TAG_VARIABLE}={tag}{end}".encode() for end in ("\0", ".")]
    found = []
    for pid in all_pids():
        try:
            with open(f"/proc/{pid}/environ", "rb", buffering=0) as file:
                environment = file.read()
        except OSError:
            continue
        if pid != os.getpid() and any(mark in environment for mark in marks):
            import psutil

            with contextlib.suppress(psutil.Error):
                found.append(psutil.Process(pid))
    return found
