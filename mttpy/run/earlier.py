"""What a run takes from the earlier runs in its scratch: which one it resumes, `--failed` and `--only-new`."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from pathlib import Path

from mttpy.api import FAILURES, ConfigError, RunView
from mttpy.plan.options import Options
from mttpy.store.journal import has_ended, read_run
from mttpy.store.scratch import runs

from .shards import SHARD_FILE


def run_to_continue(scratch: Path, ini: Path, fingerprint: str, options: Options, force: bool) -> Path | None:
    """The last run of this INI, if the same command left it unfinished."""
    last = next(runs(scratch, ini), None)
    folder = last[0] if last and last[1].fingerprint == fingerprint and not has_ended(last[0]) else None
    sharded = folder is not None and (folder / SHARD_FILE).exists()
    if options.joins_shards and not sharded:
        raise ConfigError(f"{scratch} holds no open run that was prepared for shards with this file and these options")
    return folder if options.joins_shards or (options.resume and not force and not sharded) else None


def failed_ids(scratch: Path, ini: Path, current: Path | None) -> frozenset[str]:
    """What failed in the last run, and what a failure or an early end kept from running."""
    for folder, _ in runs(scratch, ini):
        if folder != current:
            last = read_run(folder)
            if last.state == "running":
                raise ConfigError(f"--failed: run {last.info.id} did not end; resume it first, with its own command")
            return frozenset(
                result.parent or result.id
                for result in last.results
                if result.status in (*FAILURES, "cancelled") or result.reason.startswith("not run: ")
            )
    raise ConfigError(f"--failed: {scratch} holds no earlier run of {ini.name}")


def already_run(scratch: Path, current: Path) -> Callable[[str, str], str]:
    """Says when a test last ran with the same inputs, if it has."""
    seen: dict[tuple[str, str], str] = {}
    for folder, _ in runs(scratch):
        if folder != current:
            _remember(read_run(folder), seen)
    return lambda fingerprint, test_id: seen.get((fingerprint, test_id), "")


def _remember(run: RunView, seen: dict[tuple[str, str], str]) -> None:
    for result in run.results:
        if result.phase == "test_run" and result.started and result.status != "cancelled":
            note = f"--only-new: it ran in {run.info.id} with the status {result.status}"
            seen.setdefault((run.stages[result.node].fingerprint, result.id), note)


def combined(before: Sequence[Path], this: RunView) -> RunView:
    """This run as the continuation of those in a `restart_file`. Their results stand where it has none of its own."""
    views = [*map(read_run, before), this]
    unfinished = [view for view in views if view.state != "finished"]
    return this._replace(
        results=list({result.id: result for view in views for result in view.results}.values()),
        stages={key: stage for view in views for key, stage in view.stages.items()},
        state="stopped" if unfinished and this.state == "finished" else this.state,
        reason=this.reason or "".join(f"the run of {view.info.ini} did not finish" for view in unfinished[:1]),
    )
