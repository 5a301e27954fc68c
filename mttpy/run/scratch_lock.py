"""Holding a scratch folder: its lock, this process's private folders, and what a dead holder left behind."""

from __future__ import annotations

import contextlib
import shutil
from collections.abc import Iterator
from pathlib import Path

from mttpy.api import MttError, locked
from mttpy.plan.project import Project

from .listener import Listener


def private_folder(tag: str) -> Path:
    """Under /tmp and short, because Open MPI puts sockets there, whose paths have a small limit."""
    return Path(f"/tmp/mttpy-{tag[:8]}")


@contextlib.contextmanager
def hold_scratch(project: Project, wait: bool, listener: Listener) -> Iterator[list[int]]:
    """Gives the ids of the processes that a dead holder had left, and that had to be ended."""
    context = project.scope.context
    supervisor = project.supervisor
    tag = supervisor.tag
    role = "run"
    if project.options.in_gate:
        role = "gate"
    if shard := project.options.sharding.number:
        role = f"shard{shard}"
        wait = True  # if it was requeued, it may have to outwait its dead self's lock
    told: list[str] = []

    def waiting(holder: str) -> None:
        if not wait:
            raise MttError(f"{context.scratch} is in use by {holder}; use --wait, or another folder with -s")
        if holder not in told:
            told.append(holder)
            listener.notice(f"waiting for {holder}, which is using {context.scratch}")
        context.runner.sleep(0.2)

    with locked(context.scratch / "tmp" / f"{role}.lock", waiting):
        killed: list[int] = []
        for folder in (context.scratch / "tmp").glob(f"{role}-*"):
            from mttpy.process.leftovers import kill_tagged

            dead = folder.name.rpartition("-")[2]
            killed += kill_tagged(dead)
            _remove(folder, private_folder(dead))
        if killed:
            listener.notice(f"ended {len(killed)} process(es) that a dead run had left")
        scripts = context.scratch / "tmp" / f"{role}-{tag}"
        scripts.mkdir(0o700)
        supervisor.options = supervisor.options._replace(script_dir=scripts)
        try:
            yield killed
        finally:
            _remove(scripts, private_folder(tag))


def _remove(*folders: Path) -> None:
    for folder in folders:
        shutil.rmtree(folder, ignore_errors=True)
