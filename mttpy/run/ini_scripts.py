"""The scripts that an INI hooks into a run, such as `before_any_exec`."""

import contextlib
from collections.abc import Callable
from typing import NamedTuple

from mttpy.api import PASSES, Cancelled, Exit, Need, Placement, Result, Scope, Status, Step, parse_duration
from mttpy.config.conditions import means_yes
from mttpy.config.ini.document import Document
from mttpy.plan.jobs import JobPlan, Launch
from mttpy.plan.keys import ExecScriptKeys
from mttpy.plan.values import convert, switch
from mttpy.process.stop import Stop
from mttpy.schedule.scheduler import Task

from .verdict import describe

_EXEC_TIMEOUT = 10.0
_RESULT_CODES = {
    "fail": ("0", "failed"),
    "pass": ("1", "passed"),
    "skip": ("2", "skipped"),
    "timeout": ("3", "timed_out"),
}


class ScriptEnd(NamedTuple):
    problem: str = ""
    exit: Exit | None = None  # None if nothing was executed


def has_script(document: Document, section: str | None, key: str) -> bool:
    return section is not None and bool(document[section].get(key, "").strip())


def run_script(
    step: Step, document: Document, key: str, daemons: contextlib.ExitStack | None = None, timeout: float | None = None
) -> ScriptEnd:
    """Run a script of the step's section. What it leaves running lives until `daemons` is closed, or ends with it."""
    scope = step.scope
    if not has_script(document, scope.section, key):
        return ScriptEnd()
    text = scope.get(key).strip()
    if document[scope.section][key].lstrip().startswith("&"):  # it is evaluated, not executed
        if means_yes(text):
            return ScriptEnd()
        return ScriptEnd(f"{key} is false")
    if not text:
        return ScriptEnd()
    ended = _execute(step, key, text, daemons, _time_limit(scope, f"{key}_timeout", timeout))
    passed = ended.ok
    rule = _own_or_default(scope, f"{key}_pass")
    if rule.has(f"{key}_pass") and not (ended.timed_out or ended.problem):
        passed = means_yes(rule.replace(exit=ended, log=step.log).get(f"{key}_pass"))
    if passed:
        return ScriptEnd("", ended)
    return ScriptEnd(f"{key}: {ended.describe()}", ended)


def _own_or_default(scope: Scope, key: str) -> Scope:
    if scope.has(key):
        return scope
    return scope.at("MTT")


def _time_limit(scope: Scope, key: str, default: float | None) -> float | None:
    scope = _own_or_default(scope, key)
    text = scope.get(key).strip()
    if not text:
        return default
    limit = convert(scope, key, text, parse_duration)
    if limit <= 0:
        return None
    return limit


def _execute(step: Step, key: str, text: str, daemons: contextlib.ExitStack | None, timeout: float | None) -> Exit:
    runner = step.context.runner
    step.write(f"$ # {key}")
    with contextlib.ExitStack() as own:
        process = runner.start(runner.command(text, step.workdir, step.env)._replace(log=step.log))
        (daemons or own).callback(process.stop)
        try:
            return process.wait(timeout) or process.stop()._replace(timed_out=True)
        except Cancelled:
            process.stop()
            raise


class ExecScripts:
    """The four scripts of `[MPI Details]`. One that fails is shown, and stops nothing unless the INI asks for that."""

    def __init__(self, document: Document, plan: JobPlan, step: Step) -> None:
        self.obstacle = ""  # why no test can run
        self.last_result: dict[str, str] = {}  # as in Perl MTT, it stays in the environment of the next test
        self._present = {key for key in ExecScriptKeys.declared() if has_script(document, plan.details, key)}
        self._document = document
        self._plan = plan
        self._step = step

    def before_any(self, daemons: contextlib.ExitStack, stop: Stop) -> list[Task]:
        """A task that returns whether it ran the script."""

        def work(_: Placement) -> bool:
            if stop.reason:
                return False
            problem = self._run(self._step, "before_any_exec", daemons)
            if problem and switch(self._step.scope.at(self._plan.details or ""), "before_any_exec_required"):
                self.obstacle = f"not run: {problem}"
            return True

        return self._tasks("before_any_exec", work)

    def after_all(self) -> list[Task]:
        return self._tasks("after_all_exec", lambda _: self._run(self._step.shielded(), "after_all_exec", None))

    def fixtures(self) -> list[Callable[[Step, Launch, Callable[[Step], Result]], Result]]:
        if not self._present:
            return []
        return [self._around_test]

    def _around_test(self, step: Step, _: Launch, run: Callable[[Step], Result]) -> Result:
        status: Status = "error"
        with contextlib.ExitStack() as daemons:
            self._run(step, "before_each_exec", daemons)
            try:
                result = run(step)
                status = result.status
            finally:
                self._after_each(step, status)
        return result

    def _after_each(self, step: Step, status: Status) -> None:
        if status in PASSES:
            status = "pass"
        code, message = _RESULT_CODES.get(status, _RESULT_CODES["fail"])
        self.last_result = {"MTT_TEST_RUN_RESULT": code}
        env = {**step.env, **self.last_result, "MTT_TEST_RUN_RESULT_MESSAGE": message}
        self._run(step.replace(env=env).shielded(), "after_each_exec", None)

    def _tasks(self, key: str, work: Callable[[Placement], object]) -> list[Task]:
        """With `-j` nothing runs beside it, unless the section says so: such scripts often kill every MPI process."""
        if key not in self._present:
            return []
        return [Task(work, Need(slots=0, alone=self._plan.keys.run_alone is not False))]

    def _run(self, step: Step, key: str, daemons: contextlib.ExitStack | None) -> str:
        """What went wrong, if anything."""
        step = step._replace(scope=step.scope.at(self._plan.details or ""), log=self._step.log)
        try:
            end = run_script(step, self._document, key, daemons, _EXEC_TIMEOUT)
        except Cancelled:
            return ""
        except Exception as error:
            end = ScriptEnd(f"{key}: {describe(error)}")
            step.context.warn(end.problem)
        if not end.problem:
            return ""
        problem = f"{end.problem}; see {step.log}"
        if end.exit:
            step.notes.append(end.problem)
        if end.exit and key in ("before_any_exec", "after_all_exec"):
            step.context.warn(problem)
        else:  # it may come with every test
            step.context.say(problem)
        return problem
