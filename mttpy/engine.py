"""mttpy as a library: load, plan and run an INI file, and read results. Runs in one process share nothing."""

from __future__ import annotations

import contextlib
import os
import time
from collections.abc import Callable, Iterator, Mapping
from functools import partial
from pathlib import Path

from mttpy.api import ConfigError, RunInfo, RunView
from mttpy.check.preflight import preflight
from mttpy.config.ini.document import Document
from mttpy.loading import STDIN, open_project, scratch_folder
from mttpy.plan.allocation import allocate
from mttpy.plan.choice import Choice
from mttpy.plan.environment import layered
from mttpy.plan.keys import MttKeys
from mttpy.plan.options import Options
from mttpy.plan.preview import PlannedStage, Previewer
from mttpy.plan.project import Project
from mttpy.plan.secrets import learn_computed_secrets
from mttpy.process import supervisor
from mttpy.process.stop import Stop
from mttpy.run.context import Run
from mttpy.run.core import RunCore
from mttpy.run.ending import Finished
from mttpy.run.listener import Listener, guarded
from mttpy.run.old_reports import OldReports
from mttpy.run.resume import chosen_ids
from mttpy.run.scratch_lock import hold_scratch
from mttpy.run.session import run_session
from mttpy.store import retention
from mttpy.store.journal import read_run
from mttpy.store.scratch import DEFAULT_SCRATCH, check_work_path, find_run, make_scratch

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
        broken = _checked(project)
        settings = project.settings()
        nodes = project.nodes(settings, settings.seed or 0, broken)
        scope = layered(project.scope, ["MTT"], [], project.registry)
        scope = scope.replace(allocation=allocate(project.hooks, scope))
        ids = chosen_ids(scope.context.scratch, project.document.path, project.options, None)
        choice = Choice(nodes, project.options, settings, ids)
        core = RunCore(project.registry, project.history(settings), lambda: RunInfo(id="", started=0, ini=str(ini)))
        return list(map(Previewer(project, settings, scope, choice, core).stage, nodes))


def run(
    ini: str | Path, options: Options | None = None, listener: Listener | None = None, stop: Stop | None = None
) -> Finished:
    """Run the file. A mistake in it raises `ConfigError` before anything is fetched; `stop` ends the run early."""
    listener = guarded(listener or Listener())
    options = options or Options()
    with contextlib.ExitStack() as stack:
        with _without_old_reports(scratch_folder(options), Path(options.cwd or "", ini), options):
            project = stack.enter_context(open_project(ini, options, listener, stop=stop))
        scratch = check_work_path(project.scope.context.scratch, "scratch folder", "-s")
        with _without_old_reports(scratch, project.document.path, options):
            broken = _checked(project)
            gate = _gate(ini, project, listener)
        _warn_of_perl_snippets(project)
        make_scratch(scratch)
        learn_computed_secrets(project)
        settings = project.settings()
        project = _configured(project, settings)
        if settings.logfile:
            listener.copy_to(settings.logfile)
        with hold_scratch(project, settings.wait_for_lock, listener) as leftovers:
            if project.options.clean_start and project.options.sharding.opens_run:
                retention.delete(scratch, retention.work_folders(scratch))
            finished = run_session(project, settings, broken, listener, leftovers, gate)
            if finished.run.state != "running":
                with contextlib.suppress(OSError):
                    retention.delete(scratch, retention.expired(scratch, settings.keep_runs, settings.keep_builds))
            return finished


def _gate(ini: str | Path, project: Project, listener: Listener) -> Callable[[Run], None] | None:
    if not project.options.against:
        return None
    if str(ini) == STDIN:
        raise ConfigError("--against reads the INI more than once, so it cannot come from stdin")
    from mttpy.gate.base import check_base
    from mttpy.gate.judging import judge

    check_base(project)
    return partial(judge, run, listener, project.options.began or time.time())


@contextlib.contextmanager
def _without_old_reports(scratch: Path, ini: Path, options: Options) -> Iterator[None]:
    """A mistake in the INI ends the night, and must not leave the last one's reports as if they were its own."""
    try:
        yield
    except ConfigError:
        if not options.aside:
            OldReports(scratch, Path(os.path.abspath(ini))).set_aside()
        raise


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
    project.supervisor.options = supervisor.Options(
        shell=settings.shell, grace=settings.kill_grace, max_log_size=settings.max_log_size
    )
    return project._replace(scope=project.scope.replace(cache=settings.cache, force=settings.force))
