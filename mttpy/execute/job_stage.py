"""A run section or step: lists its jobs, runs the hooks around them, retries failures and sums them up."""

from __future__ import annotations

import contextlib
import os
import shutil
import threading
import time
from collections.abc import Iterator, Sequence
from functools import partial
from pathlib import Path

from mttpy.api import (
    FAILURES,
    PASSES,
    Cancelled,
    ConfigError,
    MttError,
    Need,
    Placement,
    Result,
    Scope,
    Skip,
    Stage,
    Step,
    TimedOut,
    digest,
    file_name,
    human_duration,
)
from mttpy.plan.environment import difference
from mttpy.plan.graph import Node
from mttpy.plan.jobs import JobPlan, Launch
from mttpy.plan.keys import ConductKeys
from mttpy.plan.scopes import with_environment
from mttpy.plan.values import switch
from mttpy.store.scratch import own, remove

from .attempt import Attempts
from .failures import describe, explain
from .ini_hooks import HookEnd, has_hook, run_hook
from .state import NO_SLOTS, Batches, Run, Task
from .tally import Tally
from .verdict import read_baseline

_HOOK_TIMEOUT = 10.0
_RESULT_CODES = {
    "fail": ("0", "failed"),
    "pass": ("1", "passed"),
    "skip": ("2", "skipped"),
    "timeout": ("3", "timed_out"),
}


class JobStage:
    def __init__(self, run: Run, node: Node, scope: Scope, always: bool) -> None:
        project = run.project
        self._run = run
        self._node = node
        self._always = always
        self._folder = None
        if node.phase == "step":
            self._folder = own(scope.context.scratch / "steps" / run.log_path(node).stem) / "work"
            self._folder.mkdir(exist_ok=True)
            scope = scope.replace(cwd=self._folder)
        scope = with_environment(scope, node, run.outcomes, project.registry)
        if node.phase == "test_run":
            scope = scope.replace(env={**scope.context.env, **_test_variables(scope)})
        self._obstacle = ""  # why no test can run
        self._plan = plan = JobPlan(scope, node, project.document, project.registry, run.settings)
        self._conduct = plan.scope.bind(ConductKeys)
        self._step = run.step(plan.scope, run.log_path(node), self._conduct)
        self._logs = str(run.log_path(node).with_suffix(""))
        baseline = plan.keys.baseline and read_baseline(
            _beside_ini(scope, project.document.path), scope.origin("baseline")
        )
        self._attempts = Attempts(run, plan, baseline or {}, self._conduct.show_output)
        self._hooks = {hook for hook in _HOOKS if has_hook(project.document, plan.details, hook)}
        self._to_retry: list[tuple[Launch, Result]] = []
        self._last_code: dict[str, str] = {}

    def batches(self) -> Batches:
        run, node, plan = self._run, self._node, self._plan
        launches = self._launches()
        stage = self._stage(len(launches))
        run.recorder.stage(stage)
        self._tally = Tally(run, node, plan, len(launches), self._conduct.fail_fast)
        if run.part:
            launches = run.part.share(node, launches)
        pending = self._pending(launches, stage.fingerprint)
        estimates = [run.estimate(launch.job.id) for launch in pending]
        run.listener.planned(len(pending), sum(estimates))
        if pending:
            os.makedirs(self._logs, exist_ok=True)
            if self._folder:
                remove(self._folder)
                self._folder.mkdir()
            with contextlib.ExitStack() as daemons:
                yield from self._section_hook("before_any_exec", daemons)
                yield [
                    Task(partial(self._job, launch, None), self._need(launch.job.need), estimate)
                    for launch, estimate in zip(pending, estimates, strict=True)
                ]
                while self._to_retry:
                    again, self._to_retry = self._to_retry, []
                    yield [
                        Task(partial(self._job, each, failed), self._need(each.job.need._replace(alone=True)))
                        for each, failed in again
                    ]
                yield from self._section_hook("after_all_exec", None)
        outcome = self._tally.outcome(self._folder or plan.scope.context.cwd, stage.fingerprint)
        if self._tally.tolerated():
            run.recorder.stage(stage._replace(unstable=True, fingerprint=stage.fingerprint))
        run.outcomes[node.id] = outcome

    def _launches(self) -> list[Launch]:
        plan = self._plan
        if plan.is_step and not plan.scope.has("command") and not self._attempts.has_fixtures:
            raise ConfigError(f"[{self._node.section}] needs the key 'command'", plan.scope.origin())
        cases = plan.cases()
        if not cases:
            raise MttError(f"[{self._node.section}] finds no tests in {plan.scope.context.cwd}", plan.scope.origin())
        launches = plan.launches(cases)
        if not launches:
            raise Skip("np_ok or repeat leaves no test to run")
        return self._run.choice(self._node, plan, launches, self._run.seed)

    def _stage(self, planned: int) -> Stage:
        run, node, context = self._run, self._node, self._plan.scope.context
        sections = filter(None, (node.section, self._plan.details))
        inputs = [run.outcomes[parent.id].fingerprint for parent in node.parents if parent.phase != "step"]
        fingerprint = digest(inputs, [sorted(run.project.document[section].items()) for section in sections])
        if node.id in run.repeated:
            fingerprint = digest(run.project.supervisor.tag)
        parents = tuple(parent.id for parent in node.parents)
        env = difference(context.env, context.host_env)
        return Stage(node.id, node.section, parents, planned, str(context.cwd), env, False, fingerprint)

    def _pending(self, launches: Sequence[Launch], fingerprint: str) -> list[Launch]:
        """Those that are still to run. The others have a result from before a kill, or get one now."""
        run, pending = self._run, []
        for launch in launches:
            done = run.recorder.results.get(launch.job.id)
            if done and done.status != "cancelled" and (done.started or not run.part):
                self._tally.add(done, fresh=False)
            elif reason := run.already_run(fingerprint, launch.job.id):
                run.listener.planned(1, 0)
                run.recorder.result(self._stub(launch)._replace(status="skip", reason=reason + self._source_age()))
                run.excuses.append("--only-new: every test has run before")
            else:
                pending.append(launch)
        return pending

    def _source_age(self) -> str:
        products = [self._run.outcomes[each.id].product for each in self._node.inputs.values()]
        changed = max((getattr(product, "changed", None) or 0 for product in products), default=0)
        return f"; its source is {human_duration(max(0, time.time() - changed))} old" if changed else ""

    def _need(self, need: Need) -> Need:
        return NO_SLOTS if self._run.impossible(need) else need

    def _section_hook(self, hook: str, daemons: contextlib.ExitStack | None) -> Batches:
        """With `-j` it runs alone, unless the section says otherwise: such hooks often kill every MPI process."""

        def work(_: Placement) -> None:
            if daemons is None or not self._run.project.supervisor.stop.reason:
                self._hook(self._step if daemons else self._step.shielded(), hook, daemons)

        if hook in self._hooks and (daemons or self._tally.started):
            yield [Task(work, Need(slots=0, alone=self._plan.keys.run_alone is not False))]

    def _hook(self, step: Step, hook: str, daemons: contextlib.ExitStack | None) -> None:
        """A hook's failure is shown, and stops nothing."""
        step = step._replace(scope=step.scope.at(self._plan.details or ""), log=self._step.log)
        try:
            end = run_hook(step, self._run.project.document, hook, daemons, _HOOK_TIMEOUT)
        except Cancelled:
            return
        except Exception as error:
            end = HookEnd(f"{hook}: {describe(error)}")
            step.context.warn(end.problem)
        if end.problem:
            step.context.say(f"{end.problem}; see {step.log}")
            step.notes.extend([end.problem] if end.exit else [])
            if hook == "before_any_exec" and switch(step.scope, "before_any_exec_required"):
                self._obstacle = f"not run: {end.problem}; see {step.log}"

    def _job(self, launch: Launch, failed: Result | None, placement: Placement) -> None:
        """`failed` is the last try's result, if this is a retry."""
        run, stub = self._run, self._stub(launch)
        tries = (*failed.attempts, failed.log or "") if failed else ()
        log = Path(f"{self._logs}/{file_name(stub.name)}-{stub.id}{f'-try{len(tries) + 1}' if tries else ''}.log")
        step = self._step._replace(log=log, notes=[])
        children: Sequence[Result] = ()
        try:
            self._admit(launch)
            if run.resumed:
                log.unlink(missing_ok=True)
            with self._job_environment(launch) as env:
                result, children = self._with_hooks(step.replace(env=env), launch, placement, stub)
        except Exception as error:
            result = explain(stub, error, log, run.project.supervisor.secrets)
        if failed and result.status in ("cancelled", "skip"):  # the failure stands
            result, children = failed, ()
        elif step.notes or tries:
            result = result._replace(notes=(*result.notes, *step.notes), attempts=tries)
        retries = run.settings.retries if launch.keys.retries is None else launch.keys.retries
        again = result.status in FAILURES and result.started and len(tries) < retries and result is not failed
        for each in (*children, result):  # the parent last: it marks the command as done
            earlier = run.recorder.results.get(each.id) if failed else None
            if earlier and earlier.status in FAILURES and each.status == "pass":
                each = each._replace(status="flaky", reason=f"passed on try {len(tries) + 1}; before: {earlier.reason}")
            run.recorder.result(each, final=not again)
        if again:
            self._to_retry.append((launch, each))
        else:
            self._tally.add(each)

    def _admit(self, launch: Launch) -> None:
        run = self._run
        if run.part and (lost := run.part.lost(launch)):
            raise MttError(lost)
        if not self._always:
            run.gate.wait()
        if launch.case.skip:
            raise Skip(launch.case.skip)
        if self._step.time_limit(None) == 0:
            raise TimedOut(f"not started: section_timeout at {self._plan.scope.origin('section_timeout')} ran out")
        if problem := self._obstacle or run.impossible(launch.job.need):
            raise MttError(problem)
        if self._plan.missing(launch):
            raise MttError(f"{launch.case.executable} does not exist in {self._plan.scope.context.cwd}")

    @contextlib.contextmanager
    def _job_environment(self, launch: Launch) -> Iterator[dict[str, str]]:
        run, job = self._run, launch.job
        env = {**self._step.env, **self._plan.test_variables(job.executable, job.np), **self._last_code}
        if not self._plan.is_step:
            env["MTT_TEST_SID"] = str(next(run.launch_numbers))
        if run.limit == 1:
            yield env
            return
        folder = env["MTTPY_JOB_TMP"] = f"{run.private}/{threading.get_native_id():x}"
        os.makedirs(folder, 0o700, exist_ok=True)
        try:
            yield env
        finally:
            if not os.path.isdir(folder) or os.listdir(folder):
                shutil.rmtree(folder, ignore_errors=True)

    def _with_hooks(
        self, step: Step, launch: Launch, placement: Placement, stub: Result
    ) -> tuple[Result, Sequence[Result]]:
        if not self._hooks:
            return self._attempts(step, launch, placement, stub)
        with contextlib.ExitStack() as daemons:
            self._hook(step, "before_each_exec", daemons)
            result, children = self._attempts(step, launch, placement, stub)
            status = "pass" if result.status in PASSES else result.status
            code, message = _RESULT_CODES.get(status, _RESULT_CODES["fail"])
            self._last_code = {"MTT_TEST_RUN_RESULT": code}
            env = {**step.env, **self._last_code, "MTT_TEST_RUN_RESULT_MESSAGE": message}
            self._hook(step.replace(env=env).shielded(), "after_each_exec", None)
        return result, children

    def _stub(self, launch: Launch) -> Result:
        job, node = launch.job, self._node
        np = None if self._plan.is_step else job.np
        return Result(
            job.id,
            node.phase,
            node.section,
            job.name,
            "cancelled",
            "",
            np,
            job.argv,
            job.params,
            mpi=node.mpi,
            executable=job.executable,
            node=node.id,
        )


_HOOKS = ("before_any_exec", "before_each_exec", "after_each_exec", "after_all_exec")


def _test_variables(scope: Scope) -> dict[str, str]:
    install, settings = scope.context.install, scope.at("MTT")
    return {
        "MTT_TEST_PREFIX": str(install.prefix or "") if install else "",
        "MTT_TEST_HOSTFILE": settings.get("hostfile").strip(),
        "MTT_TEST_HOSTLIST": settings.get("hostlist").strip(),
    }


def _beside_ini(scope: Scope, ini: Path) -> Path:
    """A baseline is kept with the suite or with the INI."""
    name = scope.get("baseline").strip()
    built = scope.context.built
    return built.root / name if built and (built.root / name).exists() else ini.parent / name
