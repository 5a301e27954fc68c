"""Finding one result by its id."""

from __future__ import annotations

from pathlib import Path

from mttpy.api import ConfigError, Result, RunView

from .journal import read_run
from .scratch import find_run, runs


def find_result(scratch: Path, id_start: str, run_id: str | None = None) -> tuple[RunView, Result]:
    """From the named run, or else the latest that has it."""
    folders = []
    if not run_id:
        folders = [folder for folder, _ in runs(scratch.absolute())]
    if not folders:
        folders = [find_run(scratch, run_id)]  # which also explains a scratch without runs
    for run in map(read_run, folders):
        found = [result for result in run.results if result.id.startswith(id_start)]
        if len(found) > 1:
            raise ConfigError(f"{len(found)} ids start with '{id_start}'; give more of it")
        if found:
            return run, found[0]
    raise ConfigError(f"{scratch} holds no result with the id '{id_start}'; `mttpy results` lists them")
