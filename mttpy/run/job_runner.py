"""A section's jobs as tasks: each is admitted, tried between its hooks, recorded, and queued again if it failed."""

from __future__ import annotations

import contextlib
import os
import shutil
import threading
from collections.abc import Iterator
from functools import partial

from mttpy.api import FAILURES, MttError, Placement, Result, Skip, Step, TimedOut, file_name
from mttpy.plan.graph import Node
from mttpy.plan.jobs import JobPlan, Launch

from .attempt import Attempts, Known
from .exec_hooks import ExecHooks
from .failures import explain
from .state import NO_SLOTS, Run, Task, unstarted_job
from .tally import Tally


def may_retry(run: Run, launch: Launch, result: Result) -> bool:
    retries = run.settings.retries if launch.keys.retries is None else launch.keys.retries
    return result.status in FAILURES and bool(result.started) and len(result.attempts) < retries


class JobRunner:
    """With `always`, its jobs start even though the run is stopping."""

    def __init__(
        self,
        run: Run,
        node: Node,
        plan: JobPlan,
        step: Step,
        attempts: Attempts,
        hooks: ExecHooks,
        tally: Tally,
        always: bool,
    ) -> None:
        self._run = run
        self._node = node
        self._plan = plan
        self._step = step
        self._attempts = attempts
        self._hooks = hooks
        self._tally = tally
        self._always = always
        self._logs = step.log.with_suffix("")
        self._logs.mkdir(exist_ok=True)
        self._retries: list[Task] = []

    def task(self, launch: Launch, failed: Result | None = None) -> Task:
        """`failed` is the last try's result, if this is a retry."""
        need = launch.job.need._replace(alone=True) if failed else launch.job.need
        work = partial(self._job, launch, failed)
        return Task(work, NO_SLOTS if self._run.impossible(need) else need, self._run.estimate(launch.job.id))

    def take_retries(self) -> list[Task]:
        retries, self._retries = self._retries, []
        return retries

    def _job(self, launch: Launch, failed: Result | None, placement: Placement) -> None:
        run, job = self._run, launch.job
        tries = (*failed.attempts, failed.log or "") if failed else ()
        log = self._logs / f"{file_name(job.name)}-{job.id}{f'-try{len(tries) + 1}' if tries else ''}.log"
        known, notes = Known(unstarted_job(self._node, job)), list[str]()
        try:
            self._admit(launch)
            for stale in (log, log.with_suffix(".err")) if run.resumed else ():
                stale.unlink(missing_ok=True)
            with self._job_environment(launch) as env:
                step = self._step._replace(scope=self._step.scope.replace(env=env), log=log, notes=notes)
                self._between_hooks(step, launch, placement, known)
        except Exception as error:
            known.result = explain(known.result, error, log, run.project.supervisor)
        if failed and known.result.status in ("cancelled", "skip"):  # the failure stands
            run.recorder.result(failed)
            self._tally.add(failed)
            return
        if notes or tries:
            known.result = known.result._replace(notes=(*known.result.notes, *notes), attempts=tries)
        self._record(launch, known)

    def _between_hooks(self, step: Step, launch: Launch, placement: Placement, known: Known) -> None:
        if not self._hooks.present:
            self._attempts(step, launch, placement, known)
            return
        with contextlib.ExitStack() as daemons:
            self._hooks.before_each(step, daemons)
            try:
                self._attempts(step, launch, placement, known)
            finally:
                self._hooks.after_each(step, known.result.status)

    def _record(self, launch: Launch, known: Known) -> None:
        recorder, result = self._run.recorder, known.result
        tried = len(result.attempts) + 1
        again = may_retry(self._run, launch, result)
        for each in (*known.children, result):  # the parent last: it marks the command as done
            earlier = recorder.results.get(each.id) if result.attempts else None
            if earlier and earlier.status in FAILURES and each.status == "pass":
                each = each._replace(status="flaky", reason=f"passed on try {tried}; before: {earlier.reason}")
            recorder.result(each, final=not again)
        if again:
            self._retries.append(self.task(launch, each))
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
        if problem := self._hooks.obstacle or run.impossible(launch.job.need):
            raise MttError(problem)
        if self._plan.missing(launch):
            raise MttError(f"{launch.case.executable} does not exist in {self._plan.scope.context.cwd}")

    @contextlib.contextmanager
    def _job_environment(self, launch: Launch) -> Iterator[dict[str, str]]:
        run, job = self._run, launch.job
        env = {**self._step.env, **launch.case.env, **self._plan.test_variables(job.executable, job.np)}
        env.update(self._hooks.last_result)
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
