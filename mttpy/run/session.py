"""A run from its first script to its reports."""

from __future__ import annotations

import contextlib
import time
from collections.abc import Callable, Mapping, Sequence
from functools import partial

from mttpy.api import ConfigError, Failed, MttError, Result, Scope, Stage, Step, digest, file_name, heading, parse_names
from mttpy.plan.allocation import inside_allocation
from mttpy.plan.choice import Choice
from mttpy.plan.environment import layered
from mttpy.plan.graph import Node, only_for
from mttpy.plan.keys import MttKeys
from mttpy.plan.project import Project
from mttpy.schedule.scheduler import Scheduler
from mttpy.store.checkpoint import write_checkpoint
from mttpy.store.journal import Fold, Journal, read_fold
from mttpy.store.scratch import new_run_folder
from mttpy.store.writers import writing

from . import ending, resume, verdict
from .changes import Changes
from .context import Run, hosts_of
from .core import RunCore
from .deadline import Deadline, deadline, watch
from .ini_scripts import has_script, run_script
from .limits import Limits
from .listener import Listener
from .old_reports import OldReports
from .recorder import Recorder
from .reporting import Reporters
from .run_info import caller_environment, run_info, with_hosts
from .scratch_lock import private_folder
from .shards import Shards
from .stage import run_stage

_FIRST_SCRIPT = "before_mtt_start_exec"
_ON_KILL_TIMEOUT = 60.0
_MOST_WORKERS = 512  # each running test has a thread and a warden


def run_session(
    project: Project,
    settings: MttKeys,
    broken: Mapping[str, ConfigError],
    listener: Listener,
    leftovers: Sequence[int],
    gate: Callable[[Run], None] | None = None,
) -> ending.Finished:
    """Start a run, or resume one, in a scratch that is held. `leftovers` are a dead run's processes, just ended.

    `gate` is called after the last test, while the journal is still open.
    """
    options = project.options
    scratch = project.scope.context.scratch
    ini = project.document.path
    environment = caller_environment(project)
    info = run_info(project, settings, environment)
    if options.reporters and options.sharding.opens_run:
        OldReports(scratch, ini).set_aside()
    resumed = resume.run_to_continue(scratch, ini, info.fingerprint, options, settings.force)
    fold = resumed and read_fold(resumed)
    if fold and options.sharding.opens_run and (why := resume.why_not_resumed(fold)):
        listener.notice(f"not resuming run {fold.folder.name}: {why}")
        resumed = fold = None
    if fold and fold.info:
        info = fold.info
        if not options.sharding.is_split:
            kept = sum(result.status != "cancelled" for result in fold.results.values())
            listener.notice(f"resuming run {info.id}, keeping {kept} result(s); --force starts afresh")
    # A mistake that these find leaves no run behind.
    nodes = project.nodes(settings, info.seed, broken)
    if options.stages is not None:
        nodes = only_for(options.stages, nodes, project.scope)
    choice = Choice(nodes, options, settings, resume.chosen_ids(scratch, ini, options, resumed))
    fold = fold or Fold(new_run_folder(options.aside or scratch))
    with (
        writing(fold.folder, project.supervisor.tag),
        contextlib.closing(Journal(fold, info._replace(id=fold.folder.name), options.sharding.number)) as journal,
    ):
        session = Session(project, settings, Recorder(project, journal, listener), listener, gate)
        return session.run(nodes, choice, leftovers, resumed is not None, environment)


class Session:
    def __init__(
        self,
        project: Project,
        settings: MttKeys,
        recorder: Recorder,
        listener: Listener,
        gate: Callable[[Run], None] | None,
    ) -> None:
        self._gate = gate
        self._project = project
        self._settings = settings
        self._recorder = recorder
        self._listener = listener
        self._sharding = project.options.sharding
        self._stop = project.supervisor.stop
        self._history = project.history(settings)
        self._core = RunCore(project.registry, self._history, lambda: recorder.info)
        self._limits = Limits(settings, project.scope.context, self._stop, listener)
        self._began = project.options.began or time.time()
        self._scope = project.scope  # `_allocate` adds the environment of `[MTT]` and the hosts

    def run(
        self, nodes: Sequence[Node], choice: Choice, leftovers: Sequence[int], resumed: bool, environment: str
    ) -> ending.Finished:
        project = self._project
        for name in self._settings.checkpoint_file:  # first, so that the next file never finds last night's run there
            write_checkpoint(self._scope.context.scratch / name, [*project.restarts, self._recorder.folder])
        with contextlib.ExitStack() as daemons:
            obstacles = [
                self._attempt(_FIRST_SCRIPT, partial(self._run_first_script, daemons)),
                self._attempt("environment", partial(self._allocate, leftovers)),
            ]
            if any(obstacles):
                nodes = [node._replace(skip=obstacles[0] or obstacles[1], error=None) for node in nodes]
            run = self._context(nodes, choice, resumed, environment)
            reporters = Reporters(project, self._scope, self._core, self._history, self._recorder.folder)
            if self._sharding.opens_run:
                reporters.progress(self._recorder.view)  # which replaces or removes each one's last report
            self._tick(reporters)
            if self._attempt("mttpy", lambda _: self._run_nodes(run, run.shards.nodes(nodes), reporters)):
                self._stop.request("mttpy itself failed", now=True)
            finished = self._finish(run, nodes, reporters)
            if project.options.in_gate:  # the scripts of [MTT] are run once, around the whole gate
                return finished
            if self._stop.signal or self._stop.out_of_time:  # after the reports, since the job's KILL may be near
                self._run_last_script("on_kill", _ON_KILL_TIMEOUT)
            if self._sharding.closes_run:
                self._run_last_script("after_mtt_start_exec", None)
        return finished

    def _run_first_script(self, daemons: contextlib.ExitStack, step: Step) -> None:
        document = self._project.document
        is_first = self._sharding.opens_run and not self._project.options.in_gate
        if is_first and has_script(document, "MTT", _FIRST_SCRIPT):
            self._listener.detail(f"running {_FIRST_SCRIPT}")
            work = partial(run_script, step, document, _FIRST_SCRIPT, daemons)
            end = watch(work, self._listener.tick, self._stop, self._deadline(), self._project.supervisor.clock)
            if end.problem and end.exit:
                raise Failed(end.problem, end.exit.code)

    def _allocate(self, leftovers: Sequence[int], step: Step) -> None:
        """Take on the environment of `[MTT]` and find the hosts, either of which the first script may have prepared."""
        hooks = self._project.hooks
        scope = layered(self._scope, ["MTT"], [], self._project.registry)
        self._scope = inside_allocation(hooks, scope)
        self._limits = Limits(self._settings, scope.context, self._stop, self._listener)  # `[MTT]` may set HOME
        if leftovers:
            hooks.killed(self._scope, step._replace(scope=self._scope), leftovers)
            if step.notes:  # their remote halves may still hold the slots
                raise MttError("; ".join(step.notes))

    def _context(self, nodes: Sequence[Node], choice: Choice, resumed: bool, environment: str) -> Run:
        recorder = self._recorder
        workers = self._workers()
        if self._sharding.opens_run:
            recorder.update_info(with_hosts(recorder.info, self._project, self._scope, workers))
        if workers > 1:
            private_folder(self._project.supervisor.tag).mkdir(0o700)
        seen = {}
        if self._project.options.only_new:
            seen = resume.tests_seen(self._scope.context.scratch, recorder.folder)
        earlier = resume.EarlierRuns(
            resumed=resumed,
            environment=environment,
            undone_steps=resume.undone_steps(self._scope, nodes),
            latest=self._core.latest(),
            seen=seen,
        )
        return Run(
            project=self._project,
            settings=self._settings,
            scope=self._scope,
            workers=workers,
            choice=choice,
            shards=Shards(self._sharding, recorder.folder),
            earlier=earlier,
            core=self._core,
            recorder=recorder,
            limits=self._limits,
        )

    def _workers(self) -> int:
        jobs = self._settings.jobs
        slots = sum(host.slots for host in hosts_of(self._scope))
        if not slots:
            return 1
        if jobs > slots:
            self._listener.notice(f"-j {jobs}: there are only {slots} slots, and each test gets its own")
        wanted = min(jobs or max(slots, 2), _MOST_WORKERS)  # even on one slot, `auto` lets a get overlap with a build
        workers = self._project.supervisor.make_room(wanted, commands_each=1 + _service_commands(self._scope))
        if workers < wanted:
            self._listener.notice(
                f"at most {workers} tests run at once, because of the limit of open files (ulimit -Hn)"
            )
        return workers

    def _run_nodes(self, run: Run, nodes: Sequence[Node], reporters: Reporters) -> None:
        changes = Changes(run)
        scheduler = Scheduler(
            nodes, lambda node, outcomes: run_stage(run, node, changes.seen_by(node, outcomes)), run.hosts, run.workers
        )
        outcomes = watch(
            scheduler.run, partial(self._tick, reporters), self._stop, self._deadline(), self._project.supervisor.clock
        )
        if not self._stop.reason:
            run.shards.deal(nodes, outcomes, run.earlier.duration, self._project.products)
            if self._sharding.closes_run:
                changes.note_passes(nodes, outcomes)

    def _tick(self, reporters: Reporters) -> None:
        self._listener.tick()
        self._recorder.flush()
        if not self._sharding.is_split and not self._stop.reason:
            reporters.progress(self._recorder.view)

    def _finish(self, run: Run, nodes: Sequence[Node], reporters: Reporters) -> ending.Finished:
        self._project.supervisor.end_spare_wardens()
        for name, action in reversed(self._core.endings):
            self._attempt(name, partial(_ignoring_step, action))
        stopped_at_its_start = self._sharding.opens_run and self._stop.reason
        if not self._sharding.closes_run and not stopped_at_its_start:
            return ending.Finished(self._recorder.view(), ending.stop_status(self._stop))  # the run stays open
        self._attempt("nothing ran", lambda _: ending.check_something_ran(run, nodes))
        if self._gate and not self._stop.reason:
            self._attempt("gate", partial(_ignoring_step, partial(self._gate, run)))
        return ending.close(run, self._history, reporters)

    def _run_last_script(self, key: str, timeout: float | None) -> None:
        """The journal has ended, so a failure can only be a warning."""
        step = self._step(key).shielded()
        try:
            end = run_script(step, self._project.document, key, timeout=timeout)
        except Exception as error:
            step.context.warn(f"{key}: {verdict.describe(error)}")
        else:
            if end.problem and end.exit:
                step.context.warn(f"{end.problem}; see {step.log}")

    def _attempt(self, name: str, work: Callable[[Step], None]) -> str:
        """Do work that belongs to no section. If it raises, that becomes a result, and words for it are returned."""
        step = self._step(name)
        started = time.time()
        try:
            work(step)
        except Exception as error:
            identity = digest("MTT", name)
            result = Result(id=identity, phase="step", section="MTT", name=name, status="cancelled", node=identity)
            result = result._replace(started=started, duration=time.time() - started)
            self._recorder.stage(Stage(identity, "MTT"))
            self._recorder.planned(1)
            self._recorder.result(verdict.by_error(result, error, step, self._limits))
            if self._stop.reason:
                return f"{name} did not finish"
            return f"{name} failed"
        return ""

    def _step(self, name: str) -> Step:
        return Step(scope=self._scope, log=self._recorder.logs / f"{file_name(name)}.log", core=self._core, notes=[])

    def _deadline(self) -> Deadline | None:
        return deadline(self._began, self._settings.deadline, self._scope.context.allocation)


def _service_commands(scope: Scope) -> int:
    """At most how many commands of services run beside one test: each one's copies, and its `start`."""
    commands = 0
    for found in map(heading, scope.sections()):
        if found.kind == "service":
            service = scope.at(found.section).replace(dry=True)
            copies = 1
            with contextlib.suppress(MttError, ValueError):  # it is known only beside a test
                copies = int(service.get("count") or len(parse_names(service.get("hosts"))) or 1)
            commands += copies + 1
    return commands


def _ignoring_step(action: Callable[[], None], _: Step) -> None:
    action()
