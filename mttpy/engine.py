"""mttpy as a library: load, plan and run an INI file, and read results. Runs in one process share nothing."""

from __future__ import annotations

import contextlib
import os
import random
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

from mttpy.api import ConfigError, RunInfo, RunView
from mttpy.check.preflight import preflight
from mttpy.config.ini.document import Document
from mttpy.loading import open_project
from mttpy.plan.allocation import allocate
from mttpy.plan.choice import Choice
from mttpy.plan.environment import edited, layered
from mttpy.plan.graph import Graph, Node
from mttpy.plan.keys import MttKeys
from mttpy.plan.options import Options
from mttpy.plan.preview import PlannedStage, Previewer
from mttpy.plan.project import Project
from mttpy.plan.secrets import learn_computed_secrets
from mttpy.process import supervisor as supervision
from mttpy.process.stop import Stop
from mttpy.run import earlier
from mttpy.run.conductor import Conductor
from mttpy.run.ending import Finished
from mttpy.run.header import run_info
from mttpy.run.listener import Listener, guarded
from mttpy.run.occupancy import occupy
from mttpy.run.services import Services
from mttpy.store import retention
from mttpy.store.history import History
from mttpy.store.journal import Fold, Journal, read_fold, read_run
from mttpy.store.scratch import DEFAULT_SCRATCH, check_work_path, find_run, make_scratch, new_run_folder

__all__ = ["Finished", "Listener", "Options", "PlannedStage", "Stop", "load", "plan", "results", "run"]


def load(ini: str | Path, options: Options | None = None) -> Document:
    """The file as a mapping of sections to mappings of unevaluated text."""
    with open_project(ini, options or Options(), Listener(), dry=True) as project:
        return project.document


def results(scratch: str | Path = DEFAULT_SCRATCH, run_id: str | None = None) -> RunView:
    """The latest run in a scratch folder, or the one whose id starts with `run_id`."""
    return read_run(find_run(Path(scratch), run_id))


def plan(ini: str | Path, options: Options | None = None, listener: Listener | None = None) -> list[PlannedStage]:
    """The stages of a run, in order, with their tests and commands. Changes nothing and sends nothing."""
    with open_project(ini, options or Options(), listener or Listener(), dry=True) as project:
        broken, settings = _checked(project), project.settings()
        nodes = _nodes(project, settings, settings.seed or 0, broken)
        scope = layered(project.scope, ["MTT"], [], project.registry)
        scope = scope.replace(allocation=allocate(scope, project.registry))
        choice = _choice(project, settings, nodes, None)
        services = Services(project.registry, History(scope.context.scratch / "history"), RunInfo("", 0, str(ini)))
        return list(map(Previewer(project, settings, scope, choice, services).stage, nodes))


def run(
    ini: str | Path, options: Options | None = None, listener: Listener | None = None, stop: Stop | None = None
) -> Finished:
    """Run the file. A mistake in it raises `ConfigError` before anything is fetched; `stop` ends the run early."""
    listener = guarded(listener or Listener())
    with open_project(ini, options or Options(), listener, stop=stop) as project:
        scratch = check_work_path(project.scope.context.scratch, "scratch folder", "-s")
        broken = _checked(project)
        _warn_of_perl_snippets(project)
        make_scratch(scratch)
        learn_computed_secrets(project)
        settings = project.settings()
        project = _configured(project, settings)
        if settings.logfile:
            listener.copy_to(settings.logfile)
        with _occupied(project, settings, listener) as leftovers:
            if project.options.clean_start and not project.options.joins_shards:
                retention.delete(scratch, retention.work_folders(scratch))
            finished = _conduct(project, settings, broken, listener, leftovers)
            if finished.run.state != "running":
                with contextlib.suppress(OSError):
                    retention.delete(scratch, retention.expired(scratch, settings.keep_runs, settings.keep_builds))
            return finished


def _checked(project: Project) -> Mapping[str, ConfigError]:
    """With `keep_going`, the first mistake in each section that has any."""
    problems = preflight(project)
    for problem in problems:
        if not problem.is_error:
            project.scope.context.warn(str(problem))
    errors = [problem for problem in problems if problem.is_error]
    if errors and (not project.options.keep_going or any(each.section.lower() in ("", "mtt") for each in errors)):
        raise ConfigError("\n".join(dict.fromkeys(map(str, errors))))
    return {each.section: ConfigError(each.message, each.origin) for each in reversed(errors)}


def _warn_of_perl_snippets(project: Project) -> None:
    context = project.scope.context
    for name, hook in ((".mtt_on_start", "before_mtt_start_exec"), (".mtt_on_stop", "after_mtt_start_exec")):
        if os.path.exists(path := f"{context.env.get('HOME')}/{name}"):
            context.warn(f"{path} is Perl for the Perl client, and is not run; use {hook}")


def _configured(project: Project, settings: MttKeys) -> Project:
    for folder, flag in ((settings.cache, "--cache"), (settings.fast_scratch, "--fast-scratch")):
        if folder:
            check_work_path(folder, "folder", flag)
    project.supervisor.options = supervision.Options(settings.shell, settings.kill_grace, settings.max_log_size)
    return project._replace(scope=project.scope.replace(cache=settings.cache, force=settings.force))


@contextlib.contextmanager
def _occupied(project: Project, settings: MttKeys, listener: Listener) -> Iterator[Sequence[int]]:
    supervisor, sharding = project.supervisor, project.options.sharding
    role = f"shard{sharding.number}" if sharding and sharding.role == "shard" else "run"
    wait = settings.wait_for_lock or role != "run"  # a requeued shard may have to outwait its dead self's lock
    with occupy(project.scope.context, role, supervisor.tag, wait, listener) as (scripts, leftovers):
        supervisor.options = supervisor.options._replace(script_dir=scripts)
        yield leftovers


def _conduct(
    project: Project, settings: MttKeys, broken: Mapping[str, ConfigError], listener: Listener, leftovers: Sequence[int]
) -> Finished:
    options, scratch, ini = project.options, project.scope.context.scratch, project.document.path
    info = run_info(project, settings)
    folder = earlier.run_to_continue(scratch, ini, info.fingerprint, options, settings.force)
    fold = read_fold(folder) if folder else None
    if fold and fold.info:
        info = fold.info
        if not options.sharding:
            done = sum(result.status != "cancelled" for result in fold.results.values())
            listener.notice(f"resuming run {info.id}, keeping {done} result(s); --force starts afresh")
    nodes = _nodes(project, settings, info.seed, broken)
    choice = _choice(project, settings, nodes, folder)
    fold = fold or Fold(new_run_folder(scratch))
    shard = options.sharding.number if options.sharding and options.sharding.role == "shard" else None
    journal = Journal(fold, info._replace(id=fold.folder.name), shard)
    with contextlib.closing(journal):
        conductor = Conductor(project, settings, journal, listener, resumed=folder is not None)
        return conductor.conduct(nodes, choice, leftovers)


def _choice(project: Project, settings: MttKeys, nodes: Sequence[Node], resumed: Path | None) -> Choice:
    options, scratch = project.options, project.scope.context.scratch
    ids = earlier.failed_ids(scratch, project.document.path, resumed) if options.only_failed else options.ids
    return Choice(nodes, options, settings, ids)


def _nodes(project: Project, settings: MttKeys, seed: int, broken: Mapping[str, ConfigError]) -> list[Node]:
    scope = project.scope.replace(env=edited(project.scope))
    shuffle = random.Random(seed) if "sections" in settings.shuffle_tests else None
    nodes = Graph(scope, project.selection, project.shelf.get, broken).nodes(shuffle)
    errors = dict.fromkeys(str(node.error) for node in nodes if node.error and not node.known)
    if errors and not project.options.keep_going:
        raise ConfigError("\n".join(errors))
    return nodes
