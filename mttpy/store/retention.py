"""Deleting old runs and builds. History is never deleted."""

from __future__ import annotations

from collections import defaultdict
from pathlib import Path

from .journal import read_info
from .scratch import MARK, WORK_AREAS, owned, remove


def expired(scratch: Path, keep_runs: int, keep_builds: int) -> list[Path]:
    """All but the last runs of each INI, and the last used installs and builds of each section. 0 keeps all."""
    return [
        *_old_runs(scratch / "runs", keep_runs),
        *_old_builds(scratch / "installs", keep_builds),
        *_old_builds(scratch / "builds", keep_builds),
    ]


def _old_runs(area: Path, keep: int) -> list[Path]:
    folders = owned(area)
    if not 0 < keep < len(folders):
        return []
    by_ini = defaultdict(list)
    for folder in folders:
        info = read_info(folder)
        ini = info.ini if info else None
        by_ini[ini].append(folder)
    return [folder for runs in by_ini.values() for folder in runs[:-keep]]


def _old_builds(area: Path, keep: int) -> list[Path]:
    if not keep:
        return []
    by_stage = defaultdict(list)
    for folder in owned(area):
        by_stage[folder.name.rpartition("-")[0]].append(folder)
    old = []
    for versions in by_stage.values():
        if len(versions) > keep:
            old += _by_last_use(area, versions)[:-keep]
    return old


def _by_last_use(area: Path, folders: list[Path]) -> list[Path]:
    """One that seems to be from the future was used before the clock went back."""
    area.touch()
    now = area.stat().st_mtime_ns  # by the file system's clock, as the marks are
    used = {folder: (folder / MARK).stat().st_mtime_ns for folder in folders}
    return sorted(folders, key=lambda folder: (used[folder] <= now, used[folder]))


def work_folders(scratch: Path) -> list[Path]:
    """Every source, install and build."""
    return [folder for area in WORK_AREAS for folder in owned(scratch / area)]


def delete(scratch: Path, folders: list[Path]) -> None:
    if not folders:
        return
    for folder in folders:
        remove(folder)
    for link in (scratch / "installs").glob("*--*--*"):
        if link.is_symlink() and link.readlink() in folders:
            link.unlink()
