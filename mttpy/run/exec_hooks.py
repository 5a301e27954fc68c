"""The four hooks of `[MPI Details]`. A hook's failure is shown, and stops nothing unless the INI asks for that."""

from __future__ import annotations

import contextlib
from collections.abc import Callable

from mttpy.api import PASSES, Cancelled, Need, Placement, Status, Step
from mttpy.plan.jobs import JobPlan
from mttpy.plan.values import switch

from .failures import describe
from .ini_hooks import HookEnd, has_hook, run_hook
from .state import Run, Task

_HOOKS = ("before_any_exec", "before_each_exec", "after_each_exec", "after_all_exec")
_HOOK_TIMEOUT = 10.0
_RESULT_CODES = {
    "fail": ("0", "failed"),
    "pass": ("1", "passed"),
    "skip": ("2", "skipped"),
    "timeout": ("3", "timed_out"),
}


class ExecHooks:
    def __init__(self, run: Run, plan: JobPlan, step: Step) -> None:
        self.present = {hook for hook in _HOOKS if has_hook(run.project.document, plan.details, hook)}
        self.begun = False  # before_any_exec has run, so after_all_exec must
        self.obstacle = ""  # why no test can run
        self.last_result: dict[str, str] = {}  # stays in the environment of the next test
        self._run = run
        self._plan = plan
        self._step = step

    def before_any(self, daemons: contextlib.ExitStack) -> list[Task]:
        def work(_: Placement) -> None:
            if not self._run.project.supervisor.stop.reason:
                self.begun = True
                self._hook(self._step, "before_any_exec", daemons)

        return self._alone("before_any_exec", work)

    def after_all(self) -> list[Task]:
        return self._alone("after_all_exec", lambda _: self._hook(self._step.shielded(), "after_all_exec", None))

    def before_each(self, step: Step, daemons: contextlib.ExitStack) -> None:
        self._hook(step, "before_each_exec", daemons)

    def after_each(self, step: Step, status: Status) -> None:
        code, message = _RESULT_CODES.get("pass" if status in PASSES else status, _RESULT_CODES["fail"])
        self.last_result = {"MTT_TEST_RUN_RESULT": code}
        env = {**step.env, **self.last_result, "MTT_TEST_RUN_RESULT_MESSAGE": message}
        self._hook(step.replace(env=env).shielded(), "after_each_exec", None)

    def _alone(self, hook: str, work: Callable[[Placement], None]) -> list[Task]:
        """With `-j` nothing runs beside it, unless the section says so: such hooks often kill every MPI process."""
        return [Task(work, Need(slots=0, alone=self._plan.keys.run_alone is not False))] if hook in self.present else []

    def _hook(self, step: Step, hook: str, daemons: contextlib.ExitStack | None) -> None:
        step = step._replace(scope=step.scope.at(self._plan.details or ""), log=self._step.log)
        try:
            end = run_hook(step, self._run.project.document, hook, daemons, _HOOK_TIMEOUT)
        except Cancelled:
            return
        except Exception as error:
            end = HookEnd(f"{hook}: {describe(error)}")
            step.context.warn(end.problem)
        if end.problem:
            tell = step.context.warn if end.exit and "_each_" not in hook else step.context.say
            tell(f"{end.problem}; see {step.log}")
            step.notes.extend([end.problem] if end.exit else [])
            if hook == "before_any_exec" and switch(step.scope, "before_any_exec_required"):
                self.obstacle = f"not run: {end.problem}; see {step.log}"
