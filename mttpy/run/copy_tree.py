"""Copying source and build trees."""

from __future__ import annotations

import os
import shutil
import stat
from pathlib import Path

from mttpy.api import Context


def copy_tree(source: Path, target: Path, context: Context) -> None:
    """A writable copy with the same times, which `make` relies on. A scratch folder inside the source is left out."""
    context.runner.sleep(0)  # a stopping run need not wait for the rest
    target.mkdir(exist_ok=True)
    with os.scandir(source) as entries:
        for entry in entries:
            copy = target / entry.name
            if entry.is_symlink():
                copy.symlink_to(os.readlink(entry))
            elif entry.is_dir() and Path(entry) not in (context.scratch, context.cache):
                copy_tree(Path(entry), copy, context)
            elif entry.is_file():
                status = entry.stat()
                shutil.copyfile(entry, copy)
                os.chmod(copy, stat.S_IMODE(status.st_mode) | stat.S_IWUSR)
                os.utime(copy, ns=(status.st_atime_ns, status.st_mtime_ns))
