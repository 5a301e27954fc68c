"""What a run takes from earlier ones: the run that it resumes, past durations, `--failed` and `--only-new`."""

import time
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from mttpy.api import ConfigError, Past, RunView, Scope
from mttpy.plan.graph import Node, written_condition
from mttpy.plan.options import Options
from mttpy.store.failures import failures_before
from mttpy.store.journal import Fold, has_ended, read_fold, read_run
from mttpy.store.scratch import runs

from .shards import SHARD_FILE

_LONGEST_BREAK = 12 * 3600  # less than a day, so that tonight's run never takes last night's results
_CLOCK_SKEW = 300  # between the hosts of a cluster


class EarlierRuns(NamedTuple):
    resumed: bool
    environment: str  # a digest of the caller's variables; a resume keeps results only while it stays the same
    undone_steps: frozenset[str]  # a resume runs these again, because a clean-up may have undone them
    latest: Mapping[str, Past]  # from the history, by id
    seen: Mapping[tuple[str, str], str]  # with --only-new: when each test ran, by its stage's fingerprint and its id

    def duration(self, result_id: str) -> float:
        """Last time's; 0 if unknown."""
        if self.latest and (past := self.latest.get(result_id)):
            return past.duration
        return 0.0

    def already_run(self, fingerprint: str, test_id: str) -> str:
        return self.seen.get((fingerprint, test_id), "")


def run_to_continue(scratch: Path, ini: Path, fingerprint: str, options: Options, force: bool) -> Path | None:
    """The last run of this INI, if the same command left it unfinished."""
    folder, info = next(runs(scratch, ini), (scratch, None))
    is_open = info is not None and info.fingerprint == fingerprint and not has_ended(folder)
    is_sharded = is_open and (folder / SHARD_FILE).exists()
    if not options.sharding.opens_run:
        if not is_sharded:
            message = f"{scratch} holds no open run that was prepared for shards with this file and these options"
            raise ConfigError(message)
        return folder
    if is_open and options.resume and not force and not is_sharded:
        return folder
    return None


def why_not_resumed(fold: Fold) -> str:
    """Why the results of an unfinished run cannot be trusted any more; empty if they can."""
    if fold.damage:
        return fold.damage
    idle = time.time() - fold.last_active
    if idle > _LONGEST_BREAK:
        return f"it has stood still for more than {_LONGEST_BREAK // 3600} hours"
    if idle < -_CLOCK_SKEW:
        return "the clock has gone back, so its age is unknown"
    return ""


def can_resume(folder: Path) -> bool:
    return not has_ended(folder) and not why_not_resumed(read_fold(folder))


def undone_steps(scope: Scope, nodes: Sequence[Node]) -> frozenset[str]:
    """The steps that clean up, and those before them."""
    found: set[str] = set()
    for node in nodes:
        if (
            node.phase == "step"
            and not node.error
            and written_condition(scope.at(node.section)) in ("always", "failure")
        ):
            found.update(each.id for each in (*node.ancestors(), node) if each.phase == "step")
    return frozenset(found)


def chosen_ids(scratch: Path, ini: Path, options: Options, current: Path | None) -> frozenset[str] | None:
    """None for all. With `--failed`: what failed when it last ran, and what a failure or an early end held back."""
    if not options.only_failed:
        return options.ids
    for folder, _ in runs(scratch, ini):
        if folder != current:
            if read_run(folder).ended is None:
                raise ConfigError(f"--failed: run {folder.name} did not end; run its own command again first")
            return frozenset(failures_before(scratch, ini, current))
    raise ConfigError(f"--failed: {scratch} holds no earlier run of {ini.name}")


def tests_seen(scratch: Path, current: Path) -> dict[tuple[str, str], str]:
    """For `EarlierRuns.seen`."""
    seen: dict[tuple[str, str], str] = {}
    for folder, _ in runs(scratch):
        if folder == current:
            continue
        run = read_run(folder)
        for result in run.results:
            if result.phase == "test_run" and result.started and result.status != "cancelled":
                note = f"--only-new: it ran in {run.info.id} with the status {result.status}"
                seen.setdefault((run.stages[result.node].fingerprint, result.id), note)
    return seen


def combined(before: Sequence[Path], this: RunView) -> RunView:
    """This run as the continuation of those in a `restart_file`. Their results stand where it has none of its own."""
    views = [*map(read_run, before), this]
    this = this._replace(
        results=list({result.id: result for view in views for result in view.results}.values()),
        stages={key: stage for view in views for key, stage in view.stages.items()},
    )
    unfinished = [view for view in views if view.state != "finished"]
    if unfinished and this.state == "finished":
        return this._replace(state="stopped", reason=f"the run of {unfinished[0].info.ini} did not finish")
    return this
