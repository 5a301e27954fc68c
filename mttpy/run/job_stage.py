"""A run section or step: lists its jobs, leaves out those that are done, and gives its outcome."""

from __future__ import annotations

import contextlib
import time
from collections.abc import Sequence

from mttpy.api import (
    Case,
    ConfigError,
    MttError,
    Result,
    Scope,
    Skip,
    Stage,
    digest,
    human_duration,
)
from mttpy.plan.environment import difference
from mttpy.plan.fingerprint import programs_fingerprint
from mttpy.plan.graph import Node
from mttpy.plan.jobs import JobPlan, Launch
from mttpy.plan.keys import ConductKeys
from mttpy.plan.scopes import with_environment
from mttpy.store.scratch import own, remove

from .attempt import Attempts
from .exec_hooks import ExecHooks
from .job_runner import JobRunner, may_retry
from .state import Batches, Run, unstarted_job
from .tally import Tally

_Pending = list[tuple[Launch, Result | None]]  # each with the failure that it retries, if any


class JobStage:
    def __init__(self, run: Run, node: Node, scope: Scope, always: bool) -> None:
        project = run.project
        self._run = run
        self._node = node
        self._always = always
        if node.phase == "step":
            scope = scope.replace(cwd=own(scope.context.scratch / "steps" / run.log_path(node).stem) / "work")
            scope.context.cwd.mkdir(exist_ok=True)
        scope = with_environment(scope, node, run.outcomes, project.registry)
        if node.phase == "test_run":
            scope = scope.replace(env={**scope.context.env, **_test_variables(scope)})
        self._plan = plan = JobPlan(scope, node, project.document, project.registry, run.settings)
        self._conduct = plan.scope.bind(ConductKeys)
        self._step = run.step(plan.scope, run.log_path(node), self._conduct)
        self._attempts = Attempts(run, plan, self._conduct.show_output)

    def batches(self) -> Batches:
        run, node, plan = self._run, self._node, self._plan
        cases = plan.cases()
        launches = self._launches(cases)
        stage = self._stage(cases, len(launches))
        run.recorder.stage(stage)
        tally = Tally(run, node, plan, len(launches), self._conduct.fail_fast)
        share = run.part.share(node, launches) if run.part else launches
        if pending := self._pending(share, stage.fingerprint, tally):
            yield from self._run_jobs(pending, tally)
        if tally.tolerated():
            run.recorder.stage(stage._replace(unstable=True))
        run.outcomes[node.id] = tally.outcome(plan.scope.context.cwd, stage.fingerprint)

    def _run_jobs(self, pending: _Pending, tally: Tally) -> Batches:
        run, plan = self._run, self._plan
        if plan.is_step:
            remove(plan.scope.context.cwd)
            plan.scope.context.cwd.mkdir()
        hooks = ExecHooks(run, plan, self._step)
        jobs = JobRunner(run, self._node, plan, self._step, self._attempts, hooks, tally, self._always)
        tasks = [jobs.task(launch, failed) for launch, failed in pending]
        run.listener.planned(len(tasks), sum(task.estimate for task in tasks))
        with contextlib.ExitStack() as daemons:
            yield hooks.before_any(daemons)
            while tasks:
                yield tasks
                tasks = jobs.take_retries()
            if tally.started or hooks.begun:
                yield hooks.after_all()

    def _launches(self, cases: Sequence[Case]) -> list[Launch]:
        plan = self._plan
        if plan.is_step and not plan.scope.has("command") and not self._attempts.fixtures:
            raise ConfigError(f"[{self._node.section}] needs the key 'command'", plan.scope.origin())
        if not cases:
            raise MttError(f"[{self._node.section}] finds no tests in {plan.scope.context.cwd}", plan.scope.origin())
        launches = plan.launches(cases)
        if not launches:
            raise Skip("np_ok or repeat leaves no test to run")
        return self._run.choice(self._node, plan, launches, self._run.seed)

    def _stage(self, cases: Sequence[Case], planned: int) -> Stage:
        run, node, context = self._run, self._node, self._plan.scope.context
        sections = filter(None, (node.section, self._plan.details))
        inputs = [run.outcomes[parent.id].fingerprint for parent in node.parents if parent.phase != "step"]
        inputs += [run.surroundings, programs_fingerprint(cases, context)]
        fingerprint = digest(inputs, [sorted(run.project.document[section].items()) for section in sections])
        if node.id in run.repeated:
            fingerprint = digest(run.project.supervisor.tag)
        parents = tuple(parent.id for parent in node.parents)
        env = difference(context.env, context.host_env)
        return Stage(node.id, node.section, parents, planned, str(context.cwd), env, False, fingerprint)

    def _pending(self, launches: Sequence[Launch], fingerprint: str, tally: Tally) -> _Pending:
        """Those that are still to run. The others have a result from before a kill, or get one now."""
        run, pending = self._run, _Pending()
        for launch in launches:
            done = run.recorder.results.get(launch.job.id)
            if done and may_retry(run, launch, done):
                pending.append((launch, done))
            elif done and done.status != "cancelled" and (done.started or not run.part):
                tally.add(done, fresh=False)
            elif reason := run.already_run(fingerprint, launch.job.id):
                run.listener.planned(1, 0)
                run.recorder.result(
                    unstarted_job(self._node, launch.job)._replace(status="skip", reason=reason + self._source_age())
                )
                run.excuses.append("--only-new: every test has run before")
            else:
                pending.append((launch, None))
        return pending

    def _source_age(self) -> str:
        products = [self._run.outcomes[each.id].product for each in self._node.inputs.values()]
        changed = max((getattr(product, "changed", None) or 0 for product in products), default=0)
        return f"; its source is {human_duration(max(0, time.time() - changed))} old" if changed else ""


def _test_variables(scope: Scope) -> dict[str, str]:
    install, listed = scope.context.install, scope.at("MTT").has("hostlist")
    return {
        "MTT_TEST_PREFIX": str(install.prefix or "") if install else "",
        "MTT_TEST_HOSTFILE": scope.at("MTT").get("hostfile").strip(),
        "MTT_TEST_HOSTLIST": scope.evaluate("&hostlist()")[0].text if listed else "",
    }
