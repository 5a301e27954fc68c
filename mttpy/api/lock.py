"""A lock that works on NFS and Lustre and clears itself when its holder is dead."""

from __future__ import annotations

import contextlib
import os
import threading
import time
from collections.abc import Callable, Iterator
from pathlib import Path

from mttpy.procfs import ProcessStat

_HEARTBEAT = 10.0
_SILENT_MEANS_DEAD = 120.0  # for a holder on another host, whose process cannot be looked at


@contextlib.contextmanager
def locked(path: Path, waiting: Callable[[str], None]) -> Iterator[None]:
    """Hold the lock `path`. While another has it, `waiting` is called again and again with a description of that
    holder: it should sleep, or raise to give up."""
    path.parent.mkdir(parents=True, exist_ok=True)
    while (holder := _take(path)) is not None:
        host, _, pid, _ = holder.split(" ")
        waiting(f"process {pid} on {host}")
    released = threading.Event()
    threading.Thread(target=_beat, args=(path, released), daemon=True).start()
    try:
        yield
    finally:
        released.set()
        path.unlink(missing_ok=True)


def _take(path: Path) -> str | None:
    """Take the lock, or return its live holder. It is a symbolic link, made with its content in one atomic step."""
    while True:
        try:
            path.symlink_to(_identity(os.getpid()))
            return None
        except FileExistsError:
            pass
        with contextlib.suppress(FileNotFoundError):
            holder = os.readlink(path)
            if is_alive(holder, path):
                return holder
            # Two may find the same dead holder; only the holder of this second lock removes its lock.
            removal_lock = path.with_name(path.name + "~")
            if (other := _take(removal_lock)) is not None:
                return other
            try:
                if os.readlink(path) == holder:
                    path.unlink()
            finally:
                removal_lock.unlink()


def _identity(pid: int) -> str:
    """Host, process table, process and its start time; the start time is empty for a process that has ended."""
    try:
        process = ProcessStat(pid)
        started = "" if process.is_zombie else str(process.start_ticks)
    except OSError:
        started = ""
    return f"{os.uname().nodename} {os.stat('/proc/self/ns/pid').st_ino} {pid} {started}"


def is_alive(holder: str, path: Path) -> bool:
    host, table, pid, _ = holder.split(" ")
    here = _identity(int(pid))
    if here.startswith(f"{host} {table} "):
        return here == holder
    return abs(time.time() - path.lstat().st_mtime) < _SILENT_MEANS_DEAD


def _beat(path: Path, released: threading.Event) -> None:
    while not released.wait(_HEARTBEAT):
        with contextlib.suppress(OSError):
            os.utime(path, follow_symlinks=False)
