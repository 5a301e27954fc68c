"""Deleting old runs and builds. History is never deleted."""

from __future__ import annotations

from collections import defaultdict
from pathlib import Path

from .journal import read_info
from .scratch import MARK, WORK_AREAS, owned, remove


def expired(scratch: Path, keep_runs: int, keep_builds: int) -> list[Path]:
    """All but the last runs of each INI, and the last used installs and builds of each section. 0 keeps all."""
    by_ini, every_run = defaultdict(list), owned(scratch / "runs")
    for folder in every_run if 0 < keep_runs < len(every_run) else ():
        by_ini[(info := read_info(folder)) and info.ini].append(folder)
    folders = [folder for runs in by_ini.values() for folder in runs[:-keep_runs]]
    for area in ("installs", "builds") if keep_builds else ():
        by_stage = defaultdict(list)
        for folder in owned(scratch / area):
            by_stage[folder.name.rpartition("-")[0]].append(folder)
        for versions in by_stage.values():
            folders += sorted(versions, key=lambda folder: (folder / MARK).stat().st_mtime_ns)[:-keep_builds]
    return folders


def work_folders(scratch: Path) -> list[Path]:
    """Every source, install and build."""
    return [folder for area in WORK_AREAS for folder in owned(scratch / area)]


def delete(scratch: Path, folders: list[Path]) -> None:
    for folder in folders:
        remove(folder)
    for link in (scratch / "installs").glob("*--*--*") if folders else ():
        if link.is_symlink() and link.readlink() in folders:
            link.unlink()
