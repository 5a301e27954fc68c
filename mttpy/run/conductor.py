"""A run from its first hook to its reports."""

from __future__ import annotations

import contextlib
import itertools
import time
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path

from mttpy.api import (
    Allocation,
    Failed,
)
from mttpy.plan.allocation import allocate
from mttpy.plan.choice import Choice
from mttpy.plan.environment import layered
from mttpy.plan.graph import Node, written_condition
from mttpy.plan.keys import MttKeys
from mttpy.plan.project import Project
from mttpy.schedule.packer import Packer
from mttpy.store.checkpoint import write_checkpoint
from mttpy.store.history import History
from mttpy.store.journal import Journal

from . import clock, earlier, ending
from .chores import Chores
from .drivers import ParallelDriver, drive_serially
from .gate import Gate
from .ini_hooks import has_hook, run_hook
from .listener import Listener
from .occupancy import private_folder
from .recorder import Recorder
from .reporting import Reporters
from .services import Services
from .shards import Shards
from .stages import stage
from .state import Run

_ON_KILL_TIMEOUT = 60.0
_SYNC_EVERY = 1.0
_MOST_AT_ONCE = 512  # each running test has a thread and a warden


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
        self._chores = Chores(project, self._recorder, self._services, listener, self._folder / "logs")

    def conduct(self, nodes: Sequence[Node], choice: Choice, leftovers: Sequence[int]) -> ending.Finished:
        (self._folder / "logs").mkdir(exist_ok=True)
        for name in self._settings.checkpoint_file:  # first, so that the next file never finds last night's run there
            write_checkpoint(self._scope.context.scratch / name, [*self._project.restarts, self._folder])
        with contextlib.ExitStack() as daemons:
            self._run_first_hook(daemons)
            self._settle(leftovers)
            if self._chores.failed:
                obstacle = f"{self._chores.failed[0]} {'did not finish' if self._stop.reason else 'failed'}"
                nodes = [node._replace(skip=obstacle, error=None) for node in nodes]
            run = self._state(nodes, choice)
            reporters = Reporters(self._project, self._scope, self._services, self._history, self._folder)
            self._run_nodes(run, nodes, reporters)
            finished = self._finish(run, nodes, reporters)
            if self._stop.signal or self._stop.out_of_time:  # after the reports, since Slurm's KILL may be near
                self._chores.clean_up("on_kill", self._scope, _ON_KILL_TIMEOUT)
            if self._role in ("whole", "merge"):
                self._chores.clean_up("after_mtt_start_exec", self._scope)
        return finished

    def _run_first_hook(self, daemons: contextlib.ExitStack) -> None:
        document, hook = self._project.document, "before_mtt_start_exec"

        def work() -> None:
            end = run_hook(step, document, hook, daemons)
            if end.problem and end.exit:
                raise Failed(end.problem, end.exit.code)

        if self._role in ("whole", "prepare") and has_hook(document, "MTT", hook):
            self._listener.detail(f"running {hook}")
            with self._chores.attend(hook, self._scope) as step:
                clock.watch(work, self._listener.tick, self._stop, self._deadline())

    def _settle(self, leftovers: Sequence[int]) -> None:
        """Take on the environment of `[MTT]` and find the hosts, either of which the first hook may have prepared."""
        registry = self._project.registry
        with self._chores.attend("environment", self._scope) as step:
            scope = layered(self._scope, ["MTT"], [], registry)
            self._scope = scope.replace(allocation=allocate(scope, registry))
            for plugin in registry.plugins("mtt_killed") if leftovers else ():
                plugin(step=step._replace(scope=self._scope), keys=plugin.bind(self._scope), pids=leftovers)

    def _run_nodes(self, run: Run, nodes: Sequence[Node], reporters: Reporters) -> None:
        sharding, hosts = self._project.options.sharding, self._allocation.hosts
        if self._role in ("whole", "prepare"):
            where = self._allocation
            slots = {host.name: host.slots for host in hosts}
            info = self._info._replace(jobs=run.limit, allocation=where.kind, job_id=where.job_id, hosts=slots)
            self._journal.add_info(info)
        shards = Shards(sharding, self._folder, run.estimate) if sharding else None
        nodes = shards.nodes(nodes) if shards else nodes
        stages = partial(stage, run._replace(part=shards))
        drive: Callable[[], None] = partial(drive_serially, nodes, stages, hosts)
        if run.limit > 1:
            run.private.mkdir(0o700)
            drive = ParallelDriver(nodes, stages, hosts, run.limit).drive
        self._tick(reporters)
        with self._chores.attend("mttpy", self._scope):
            clock.watch(drive, partial(self._tick, reporters), self._stop, self._deadline())
        if "mttpy" in self._chores.failed:
            self._stop.request("mttpy itself failed", now=True)
        if shards and self._role == "prepare" and not self._stop.reason:
            shards.save(nodes, run.outcomes, self._project.supervisor.secrets.redact)

    def _finish(self, run: Run, nodes: Sequence[Node], reporters: Reporters) -> ending.Finished:
        for name, action in reversed(self._services.endings):
            with self._chores.attend(name, self._scope):
                action()
        if self._role == "shard" or (self._role == "prepare" and not self._stop.reason):
            return ending.Finished(self._recorder.view(), ending.stop_status(self._stop))  # the run stays open
        with self._chores.attend("nothing ran", self._scope):
            ending.check_something_ran(run, nodes)
        return ending.close(run, self._history, reporters)

    @property
    def _allocation(self) -> Allocation:
        return self._scope.context.allocation or Allocation("local", ())

    def _deadline(self) -> clock.Deadline | None:
        return clock.deadline(self._began, self._settings.deadline, self._scope.context.allocation)

    def _limit(self) -> int:
        jobs, slots = self._settings.jobs, sum(host.slots for host in self._allocation.hosts)
        if jobs > slots > 0:
            self._listener.notice(f"-j {jobs}: there are only {slots} slots, and each test gets its own")
        # Even on one slot, `auto` lets a get overlap with a build.
        return min(jobs or max(slots, 2), _MOST_AT_ONCE) if slots else 1

    def _state(self, nodes: Sequence[Node], choice: Choice) -> Run:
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
            limit=self._limit(),
            recorder=self._recorder,
            listener=self._listener,
            services=self._services,
            gate=Gate(self._settings, context, self._stop, self._listener),
            shelf=project.shelf,
            choice=choice,
            part=None,
            latest=self._history.latest(self._info.ini),
            already_run=earlier.already_run(context.scratch, self._folder) if project.options.only_new else _never,
            impossible=Packer[None](self._allocation.hosts, 1).problem,
            surroundings=project.surroundings(),
            resumed=self._resumed,
            repeated=frozenset(repeated),
            outcomes={},
            excuses=["none had failed"] if choice.is_empty and project.options.only_failed else [],
            launch_numbers=itertools.count(launched + 1),
        )

    def _is_clean_up(self, node: Node) -> bool:
        return not node.error and written_condition(self._scope.at(node.section)) in ("always", "failure")

    def _tick(self, reporters: Reporters) -> None:
        self._listener.tick()
        self._journal.sync(older_than=_SYNC_EVERY)
        if self._role == "whole" and not self._stop.reason:
            reporters.progress(self._recorder.view)


def _never(fingerprint: str, test_id: str) -> str:
    return ""
