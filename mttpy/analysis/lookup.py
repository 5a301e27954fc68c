"""Finding runs for the commands that read them: in a scratch folder's journals, or in a history."""

from __future__ import annotations

import sys
from pathlib import Path

from mttpy.api import ConfigError, RunInfo, did_you_mean
from mttpy.store.history import History, Summary
from mttpy.store.journal import read_run
from mttpy.store.scratch import find_run, runs


def history_of(scratch: Path, info: RunInfo | None, named: Path | None = None) -> History:
    """The history that a run used. One that was inside its scratch has moved with it."""
    if named:
        return History(named)
    if info and info.history and Path(info.history).parent != Path(info.scratch):
        return History(Path(info.history))
    return History(scratch / "history")


def known_runs(scratch: Path, named_history: Path | None) -> list[Summary]:
    """Every run on record, oldest first. A run that is going on, or was killed, is only in its journal."""
    journals = list(runs(scratch.absolute()))
    latest = journals[0][1] if journals else None
    history = history_of(scratch, latest, named_history)
    found = {run.info.id: run for run in history.runs(limit=sys.maxsize)}
    found |= {info.id: Summary.of(read_run(folder)) for folder, info in journals if info.id not in found}
    if not found:
        raise ConfigError(f"there are no runs in {scratch} or {history.folder}; name a folder with -s or --history")
    return [found[run_id] for run_id in sorted(found)]


def named_run(name: str, scratch: Path, named_history: Path | None) -> Summary:
    """The last run whose id starts with `name`, or the last in the scratch folder of that name."""
    if Path(name, "runs").is_dir():
        return Summary.of(read_run(find_run(Path(name))))
    known = known_runs(scratch, named_history)
    for run in reversed(known):
        if run.info.id.startswith(name):
            return run
    hint = did_you_mean(name, (run.info.id for run in known)) or "; `mttpy history` lists them"
    raise ConfigError(f"there is no run '{name}'{hint}")
