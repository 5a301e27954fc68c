"""What `--failed` runs. Each run hands on the failures that it did not put to the test, so no narrow run hides one.

Failures map the id of a test, or of a stage that is wanted whole, to the id of its stage.
"""

from __future__ import annotations

import contextlib
import json
from collections.abc import Collection, Mapping
from pathlib import Path

from mttpy.api import FAILURES, RunView, write_atomically

from .journal import has_ended, read_fold
from .scratch import runs

_FILE = "failures.json"
_NOT_TRIED = ("already_run", "not_wanted")


def failures_before(scratch: Path, ini: Path, current: Path | None) -> dict[str, str]:
    """After the INI's last run other than `current`. A run that was cut short has only its journal."""
    failures: dict[str, str] = {}
    unsaved = []
    for folder, info in runs(scratch, ini):
        if folder == current:
            continue
        if has_ended(folder):
            with contextlib.suppress(FileNotFoundError, ValueError):
                failures = json.loads((folder / _FILE).read_bytes())
                break
        unsaved.append(folder)
        if has_ended(folder) and not info.partial:
            break
    for fold in map(read_fold, reversed(unsaved)):
        failures = _after(fold.view(), failures, narrowed=fold.stages)
        if fold.damage:
            failures |= {stage: stage for stage in fold.stages}
    return failures


def save_failures(scratch: Path, ini: Path, run: RunView, narrowed: Collection[str]) -> None:
    """`narrowed` are the stages of which the run chose only some tests."""
    failures = _after(run, failures_before(scratch, ini, run.folder), narrowed)
    write_atomically(run.folder / _FILE, json.dumps(failures))


def _after(run: RunView, before: Mapping[str, str], narrowed: Collection[str]) -> dict[str, str]:
    tried = {result.id for result in run.results if result.cause not in _NOT_TRIED}
    whole = {result.node for result in run.results}.difference(narrowed)
    whole -= {result.node for result in run.results if result.cause in _NOT_TRIED}
    if run.state == "finished" and not run.info.partial:
        whole |= set(before.values()) - run.stages.keys()  # these have left the INI
    failures = {key: stage for key, stage in before.items() if key not in tried and stage not in whole}
    for result in run.results:
        if result.section != "MTT" and (result.status in (*FAILURES, "cancelled") or result.cause == "dependency"):
            failures[result.parent or result.id] = result.node
    return failures
