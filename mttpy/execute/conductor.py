"""A run from its first hook to its reports."""

from __future__ import annotations

import contextlib
import itertools
import time
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from typing import NamedTuple

from mttpy.analysis.report import RunReport
from mttpy.api import (
    FAILURES,
    Allocation,
    Failed,
    MttError,
    Result,
    RunView,
    Stage,
    Step,
    digest,
    file_name,
)
from mttpy.plan.allocation import allocate
from mttpy.plan.choice import Choice
from mttpy.plan.environment import layered
from mttpy.plan.graph import Node, written_condition
from mttpy.plan.keys import MttKeys
from mttpy.plan.project import Project
from mttpy.plan.sections import JOB_PHASES, PHASES
from mttpy.store.checkpoint import write_checkpoint
from mttpy.store.history import History
from mttpy.store.journal import Journal, State

from . import clock, earlier
from .drivers import ParallelDriver, drive_serially
from .failures import describe, explain
from .gate import Gate
from .ini_hooks import has_hook, run_hook
from .listener import Listener
from .occupancy import private_folder
from .packer import Packer
from .recorder import Recorder
from .reporting import Reporters
from .services import Services
from .shards import Shards
from .stages import stage
from .state import Run

_ON_KILL_TIMEOUT = 60.0
_SYNC_EVERY = 1.0
_MOST_AT_ONCE = 512  # each running test has a thread and a warden


class Finished(NamedTuple):
    """How a run ended."""

    run: RunView
    exit_status: int
    reports: Sequence[Path] = ()
    summary: Sequence[str] = ()  # causes and news
    reporter_problems: Sequence[str] = ()


class Conductor:
    def __init__(
        self, project: Project, settings: MttKeys, journal: Journal, listener: Listener, resumed: bool
    ) -> None:
        assert journal.fold.info
        self._project = project
        self._settings = settings
        self._listener = listener
        self._resumed = resumed
        self._info = journal.fold.info
        self._folder = journal.fold.folder
        self._journal = journal
        self._recorder = Recorder(project, journal, listener)
        self._history = History(Path(self._info.history))
        self._services = Services(project.registry, self._history, self._info)
        self._stop = project.supervisor.stop
        self._role = project.options.sharding.role if project.options.sharding else "whole"
        self._scope = project.scope
        self._began = project.options.began or time.time()
        self._excuses: list[str] = []

    def conduct(self, nodes: Sequence[Node], choice: Choice, leftovers: Sequence[int]) -> Finished:
        (self._folder / "logs").mkdir(exist_ok=True)
        for name in self._settings.checkpoint_file:  # first, so that the next file never finds last night's run there
            write_checkpoint(self._scope.context.scratch / name, [*self._project.restarts, self._folder])
        if choice.is_empty and self._project.options.only_failed:
            self._excuses.append("none had failed")
        with contextlib.ExitStack() as daemons:
            failure = self._begin(daemons, leftovers)
            reporters = Reporters(self._project, self._scope, self._services, self._history, self._folder)
            self._run_nodes(
                [node._replace(skip=failure, error=None) for node in nodes] if failure else nodes, choice, reporters
            )
            for name, action in reversed(self._services.endings):
                self._attend(name, lambda _, action=action: action())  # type: ignore[misc]
            finished = self._finish(nodes, reporters)
            if self._stop.signal or self._stop.out_of_time:  # after the reports, since Slurm's KILL may be near
                self._run_hook("on_kill", _ON_KILL_TIMEOUT)
            if self._role in ("whole", "merge"):
                self._run_hook("after_mtt_start_exec")
        return finished

    def _begin(self, daemons: contextlib.ExitStack, leftovers: Sequence[int]) -> str:
        """Run the first hook and settle the environment and hosts. Returns why nothing can run, if so."""
        project = self._project

        def first_hook(step: Step) -> None:
            end = run_hook(step, project.document, "before_mtt_start_exec", daemons)
            if end.problem and end.exit:
                raise Failed(end.problem, end.exit.code)

        def watched(step: Step) -> None:
            end = clock.deadline(self._began, self._settings.deadline, None)
            clock.watch(partial(first_hook, step), self._listener.tick, self._stop, end)

        def settle(step: Step) -> None:
            scope = layered(self._scope, ["MTT"], [], project.registry)
            self._scope = scope.replace(allocation=allocate(scope, project.registry))
            for plugin in project.registry.plugins("mtt_killed") if leftovers else ():
                plugin(step=step._replace(scope=self._scope), keys=plugin.bind(self._scope), pids=leftovers)

        if self._role in ("whole", "prepare") and has_hook(project.document, "MTT", "before_mtt_start_exec"):
            self._listener.detail("running before_mtt_start_exec")
            if not self._attend("before_mtt_start_exec", watched):
                return "before_mtt_start_exec did not finish" if self._stop.reason else "before_mtt_start_exec failed"
        return "" if self._attend("environment", settle) else "the environment of [MTT] could not be set up"

    def _run_nodes(self, nodes: Sequence[Node], choice: Choice, reporters: Reporters) -> None:
        project, settings = self._project, self._settings
        allocation = self._scope.context.allocation or Allocation("local", ())
        slots = sum(host.slots for host in allocation.hosts)
        limit = min(settings.jobs or max(slots, 2), _MOST_AT_ONCE) if slots else 1
        if settings.jobs > slots > 0:
            self._listener.notice(f"-j {settings.jobs}: there are only {slots} slots, and each test gets its own")
        if self._role in ("whole", "prepare"):
            hosts = {host.name: host.slots for host in allocation.hosts}
            info = self._info._replace(jobs=limit, allocation=allocation.kind, job_id=allocation.job_id, hosts=hosts)
            self._journal.add_info(info)
        run = self._state(nodes, choice, limit, allocation)
        if project.options.sharding:
            shards = Shards(project.options.sharding, self._folder, run.estimate)
            run, nodes = run._replace(part=shards), shards.nodes(nodes)
        stages = partial(stage, run)
        drive: Callable[[], None] = partial(drive_serially, nodes, stages, allocation.hosts)
        if limit > 1:
            run.private.mkdir(0o700)
            drive = ParallelDriver(nodes, stages, allocation.hosts, limit).drive
        end = clock.deadline(self._began, settings.deadline, allocation)
        self._tick(reporters)
        if not self._attend("mttpy", lambda _: clock.watch(drive, partial(self._tick, reporters), self._stop, end)):
            self._stop.request("mttpy itself failed", now=True)
        if self._role == "prepare" and not self._stop.reason:
            shards.save(nodes, run.outcomes, project.supervisor.secrets.redact)

    def _state(self, nodes: Sequence[Node], choice: Choice, limit: int, allocation: Allocation) -> Run:
        project, context = self._project, self._scope.context
        undone = [node for node in nodes if node.phase == "step" and self._is_clean_up(node)]
        repeated = {each.id for node in undone for each in (*node.ancestors(), node) if each.phase == "step"}
        launched = sum(result.phase == "test_run" and not result.parent for result in self._recorder.results.values())
        return Run(
            project=project,
            settings=self._settings,
            scope=self._scope,
            folder=self._folder,
            private=private_folder(project.supervisor.tag),
            seed=self._info.seed,
            limit=limit,
            recorder=self._recorder,
            listener=self._listener,
            services=self._services,
            gate=Gate(self._settings, context, self._stop, self._listener),
            shelf=project.shelf,
            choice=choice,
            part=None,
            latest=self._history.latest(self._info.ini),
            already_run=earlier.already_run(context.scratch, self._folder) if project.options.only_new else _never,
            impossible=Packer[None](allocation.hosts, 1).problem,
            surroundings=project.surroundings(),
            resumed=self._resumed,
            repeated=frozenset(repeated),
            outcomes={},
            excuses=self._excuses,
            launch_numbers=itertools.count(launched + 1),
        )

    def _is_clean_up(self, node: Node) -> bool:
        return not node.error and written_condition(self._scope.at(node.section)) in ("always", "failure")

    def _tick(self, reporters: Reporters) -> None:
        self._listener.tick()
        self._journal.sync(older_than=_SYNC_EVERY)
        if self._role == "whole" and not self._stop.reason:
            reporters.progress(self._recorder.view)

    def _finish(self, nodes: Sequence[Node], reporters: Reporters) -> Finished:
        stop = self._stop
        status = 128 + stop.signal if stop.signal else 1 if stop.reason else 0
        if self._role in ("prepare", "shard") and not (self._role == "prepare" and stop.reason):
            return Finished(self._recorder.view(), status)  # the run stays open
        self._check_something_ran(nodes)
        state: State = "interrupted" if stop.resumable else "stopped" if stop.reason else "finished"
        self._journal.end(state, self._project.supervisor.secrets.redact(stop.reason))
        self._journal.sync()
        view = self._recorder.view()
        try:
            if self._project.options.remember:
                self._history.add(view)
            view = earlier.combined(self._project.restarts, view) if self._project.restarts else view
        except (OSError, MttError) as error:
            reporters.problems.append(f"the history is not up to date: {describe(error)}")
            self._scope.context.warn(reporters.problems[-1])
        report = RunReport(view, self._history)
        files = reporters.final(report)
        by_verdict = {"passed": 0, "unstable": self._settings.unstable_exit_status}.get(view.verdict, 1)
        status = status or by_verdict or (3 if reporters.problems else 0)
        return Finished(view, status, files, report.summary_lines(), reporters.problems)

    def _check_something_ran(self, nodes: Sequence[Node]) -> None:
        """A run that tested nothing has not passed, unless the INI or the command line said that it need not."""
        results = self._recorder.results.values()
        if self._stop.reason or (self._project.restarts and not nodes) or any(r.status in FAILURES for r in results):
            return
        options = self._project.options
        wanted = JOB_PHASES if options.select or any(node.phase in JOB_PHASES for node in nodes) else PHASES
        if any(result.started and result.phase in wanted for result in results):
            return
        if self._excuses:
            self._listener.notice(f"no test ran: {self._excuses[0]}")
            return
        reasons = [result.reason for result in results if result.status == "skip"]
        why = f"no test matches -k {options.select}" if options.select else "".join(reasons[:1])
        self._attend("nothing ran", partial(_raise, MttError(why or "no section has work to do")))

    def _run_hook(self, key: str, timeout: float | None = None) -> None:
        step = self._step(key).shielded()
        try:
            end = run_hook(step, self._project.document, key, timeout=timeout)
        except Exception as error:
            step.context.warn(f"{key}: {describe(error)}")
        else:
            if end.problem and end.exit:
                step.context.warn(f"{end.problem}; see {step.log}")

    def _step(self, name: str) -> Step:
        return Step(self._scope, self._folder / "logs" / f"{file_name(name)}.log", self._services, [])

    def _attend(self, name: str, work: Callable[[Step], None]) -> bool:
        """Do work that belongs to no section. It leaves a result only if it fails."""
        step, identity, started = self._step(name), digest("MTT", name), time.time()
        try:
            work(step)
        except Exception as error:
            result = Result(identity, "step", "MTT", name, "error", node=identity, started=started)
            result = explain(result, error, step.log, self._project.supervisor)
            self._recorder.stage(Stage(identity, "MTT"))
            self._listener.planned(1, 0)
            self._recorder.result(result._replace(duration=time.time() - started))
            return False
        return True


def _never(fingerprint: str, test_id: str) -> str:
    return ""


def _raise(error: BaseException, step: Step) -> None:
    raise error
