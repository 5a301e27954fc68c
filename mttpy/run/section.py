"""What the tests of one run section or step have in common."""

from __future__ import annotations

import functools
from collections.abc import Callable, Mapping, Sequence
from functools import partial

from mttpy.api import FAILURES, Need, Outcome, Result, Scope, Step, file_name
from mttpy.extensions.registry import Module
from mttpy.plan.graph import Node
from mttpy.plan.jobs import JobPlan, Launch
from mttpy.plan.keys import ProgressKeys
from mttpy.plan.scopes import with_environment
from mttpy.schedule.packer import why_impossible
from mttpy.store.scratch import own

from .context import Run
from .ini_scripts import ExecScripts
from .verdict import Judge

# Given a test's step and launch, and what runs the test: sets up, calls that once, and tears down.
Fixture = Callable[[Step, Launch, Callable[[Step], Result]], Result]


class Section:
    """With `always`, its tests start even though the run is stopping."""

    def __init__(self, run: Run, node: Node, scope: Scope, outcomes: Mapping[str, Outcome], always: bool) -> None:
        project = run.project
        self.run = run
        self.node = node
        self.always = always
        self._mpi_get = node.mpi_get
        self._mpi_version = scope.context.install.version if scope.context.install else ""
        self.plan = JobPlan(project, run.settings, node, _in_folder_and_environment(run, node, scope, outcomes))
        self.keys = self.plan.scope.bind(ProgressKeys)
        self.step = run.step(node, self.plan.scope)
        self.logs = self.step.log.with_suffix("")
        self.judge = Judge(project, run.settings, self.plan, run.limits)
        self.scripts = ExecScripts(project.document, self.plan, self.step)
        self.features = project.registry.features(self.plan.scope, "mtt_around_job")
        self.fixtures: Sequence[Fixture] = [
            *self.scripts.fixtures(),
            *(partial(_around, each) for each in self.features),
        ]
        self.why_impossible: Callable[[Need], str] = functools.cache(partial(why_impossible, hosts=run.hosts))

    def test_step(self, launch: Launch, try_number: int) -> Step:
        name = f"{file_name(launch.job.name)}-{launch.job.id}"
        if try_number > 1:
            name += f"-try{try_number}"
        return self.step._replace(log=self.logs / f"{name}.log", notes=[])

    def unstarted(self, launch: Launch) -> Result:
        """A test's result before anything is known of it."""
        job = launch.job
        return Result(
            id=job.id,
            phase=self.node.phase,
            section=self.node.section,
            name=job.name,
            status="cancelled",
            np=None if self.plan.is_step else job.np,
            argv=job.argv,
            params=job.params,
            mpi=self.node.mpi,
            mpi_get=self._mpi_get,
            mpi_version=self._mpi_version,
            executable=job.executable,
            node=self.node.id,
        )

    def will_retry(self, launch: Launch, result: Result) -> bool:
        retries = launch.keys.retries
        if retries is None:
            retries = self.run.settings.retries
        return result.status in FAILURES and bool(result.started) and len(result.attempts) < retries


def _around(feature: Module, step: Step, launch: Launch, run: Callable[[Step], Result]) -> Result:
    result: Result = feature(step=step, keys=feature.bind(step.scope, launch.case.key_prefix), job=launch.job, run=run)
    return result


def _in_folder_and_environment(run: Run, node: Node, scope: Scope, outcomes: Mapping[str, Outcome]) -> Scope:
    if node.phase == "step":
        scope = scope.replace(cwd=own(scope.context.scratch / "steps" / run.log_path(node).stem) / "work")
        scope.context.cwd.mkdir(exist_ok=True)
        return with_environment(scope, node, outcomes, run.project.registry)
    scope = with_environment(scope, node, outcomes, run.project.registry)
    env = {**scope.context.env, "MTT_TEST_PREFIX": "", "MTT_TEST_HOSTLIST": ""}
    if scope.context.install and scope.context.install.prefix:
        env["MTT_TEST_PREFIX"] = str(scope.context.install.prefix)
    if scope.at("MTT").has("hostlist"):
        env["MTT_TEST_HOSTLIST"] = scope.evaluate("&hostlist()")[0].text
    env["MTT_TEST_HOSTFILE"] = scope.at("MTT").get("hostfile").strip()
    return scope.replace(env=env)
