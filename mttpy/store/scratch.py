"""The layout of a scratch folder. mttpy deletes only folders that carry its mark."""

from __future__ import annotations

import contextlib
import os
import re
import time
from collections.abc import Iterator
from pathlib import Path

from mttpy.api import ConfigError, MttError, RunInfo, did_you_mean, remove_tree, write_atomically

from .journal import read_info

DEFAULT_SCRATCH = Path("mtt-scratch")
MARK = ".mttpy"
UPDATED = ".updated"  # marks the folder of a build that is no longer clean
PRODUCT_RECORDS = "shelf"
COMPILER_CACHE = "ccache"
WORK_AREAS = ("sources", "installs", "builds", "steps", PRODUCT_RECORDS, COMPILER_CACHE)

_TIME_IN_ID = "%Y%m%d-%H%M%S"
_RUN_ID = re.compile(r"\d{8}-\d{6}-\d{6}")
_UNSAFE_IN_COMMANDS = re.compile(r"""[\s:"'`$&|;<>()*?\\]""")


def check_work_path(path: Path, what: str, flag: str) -> Path:
    """INI files paste these paths into commands unquoted, and autotools reject the same characters."""
    if unsafe := _UNSAFE_IN_COMMANDS.search(str(path)):
        raise ConfigError(
            f"the {what} '{path}' holds the character {unsafe[0]!r}, which commands and build systems would "
            f"misread; name another folder with {flag} DIR"
        )
    return path


def own(folder: Path) -> Path:
    """Make a folder that mttpy may later delete. The mark's time says when it was last used."""
    folder.mkdir(parents=True, exist_ok=True)
    (folder / MARK).touch()
    return folder


def owned(area: Path) -> list[Path]:
    return sorted(mark.parent for mark in area.glob(f"*/{MARK}") if not mark.parent.is_symlink())


def remove(folder: Path) -> None:
    """Delete a folder. The mark goes last, so that a half-done removal can be finished."""
    if not folder.is_dir():
        return
    for name in sorted(os.listdir(folder), key=lambda name: (name == MARK, name != "product.json")):
        remove_tree(folder / name)
    folder.rmdir()


def new_run_folder(scratch: Path) -> Path:
    """Its name is the time, and so differs from those of other scratches that share a history.

    It sorts after every earlier one of this scratch, also if the clock has gone back.
    """
    record = scratch / "tmp" / "last-run"  # the history outlives the runs' folders
    names = [folder.name for folder in owned(scratch / "runs")]
    with contextlib.suppress(FileNotFoundError):
        names.append(record.read_text(errors="replace"))
    last = max(filter(_RUN_ID.fullmatch, names), default="")
    now = time.time_ns() // 1000
    name = _run_id(now)
    if name <= last:
        import calendar

        before = calendar.timegm(time.strptime(last[:15], _TIME_IN_ID)) * 10**6 + int(last[16:])
        name = _run_id(before + 1 + now % 10**6)  # so that a copy of this scratch does not make the same
    write_atomically(record, name)
    return own(scratch / "runs" / name)


def _run_id(microseconds: int) -> str:
    seconds, rest = divmod(microseconds, 10**6)
    return f"{time.strftime(_TIME_IN_ID, time.gmtime(seconds))}-{rest:06}"


def runs(scratch: Path, ini: Path | None = None) -> Iterator[tuple[Path, RunInfo]]:
    """The runs that have a journal, newest first; with `ini`, only that file's."""
    for folder in reversed(owned(scratch / "runs")):
        info = read_info(folder)
        if info and (ini is None or info.ini == str(ini)):
            yield folder, info


def find_run(scratch: Path, name: str | None = None) -> Path:
    """The folder of the latest run, or of the latest whose id starts with `name`."""
    scratch = scratch.absolute()
    for folder, info in runs(scratch):
        if info.id.startswith(name or ""):
            return folder
    if name:
        known = [folder.name for folder in owned(scratch / "runs")]
        raise ConfigError(f"{scratch} holds no run '{name}'{did_you_mean(name, known)}")
    raise ConfigError(f"{scratch} holds no runs; name the scratch folder with -s")


def make_scratch(scratch: Path) -> None:
    try:
        (scratch / "tmp").mkdir(parents=True, exist_ok=True)
        if not os.access(scratch, os.W_OK):
            raise PermissionError(13, "it is read-only")
    except OSError as error:
        raise MttError(f"cannot use the scratch folder {scratch}: {error.strerror}") from None
