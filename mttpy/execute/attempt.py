"""One try of one test: its fixtures, its command, and its verdict."""

from __future__ import annotations

import contextlib
import os
import re
import shlex
import signal
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import partial
from pathlib import Path

from mttpy.api import (
    EMPTY,
    FAILURES,
    Cancelled,
    Command,
    Exit,
    Job,
    MttError,
    Placement,
    Result,
    Status,
    Step,
    Subtest,
    Test,
    digest,
    file_name,
    human_duration,
    write_atomically,
)
from mttpy.host.implementation import Implementation
from mttpy.plan.jobs import JobPlan, Launch
from mttpy.plan.launchers import refreshed
from mttpy.plan.values import own_key

from .state import Run
from .verdict import analyzed, by_exit, with_expectation

_LABELS = ("launcher", "resource_manager", "parameters", "network")
_LAUNCHER = re.compile(r"\b(srun|mpirun|mpiexec|oshrun|shmemrun|prterun|orterun)\b")
_UNSAFE_IN_COMMANDS = re.compile(r"""[\s"'`$&|;<>()*?\\#!~{}\[\]]""")
# What Slurm and terminals send to a whole job. A test may die of one an instant before mttpy gets its own.
_JOB_SIGNALS = (signal.SIGTERM, signal.SIGKILL, signal.SIGINT, signal.SIGHUP)
_SIGNAL_LAG = 0.3
_FLEETING = ("MTT_TEST_SID", "MTT_TEST_RUN_RESULT", "MTTPY_JOB_TMP")


class Attempts:
    """Makes the tries of one section's tests."""

    def __init__(self, run: Run, plan: JobPlan, baseline: Mapping[str, str], show_output: bool) -> None:
        registry, scope = run.project.registry, plan.scope
        self._run = run
        self._plan = plan
        self._baseline = baseline
        self._show_output = show_output
        self._section = run.project.document[scope.section]
        self._fixtures = registry.features(scope.keys(), "mtt_around_job")
        self.has_fixtures = bool(self._fixtures)
        self._wrapped = scope.has("wrappers")
        self._checks = registry.features(scope.keys(), "mtt_test_analyze")
        self._confiners = [(each, each.bind(run.scope)) for each in registry.plugins("mtt_confine")]
        details = scope.at(plan.details) if plan.details else None
        self._labels = [
            (label, own) for label in _LABELS for own in [f"{label}{plan.suffix}"] if details and details.has(own)
        ]
        self._rules: dict[str, tuple[str | None, ...]] = {}

    def __call__(
        self, step: Step, launch: Launch, placement: Placement, stub: Result
    ) -> tuple[Result, Sequence[Result]]:
        """The result and its sub-results. `stub` has the test's names."""
        children: list[Result] = []
        inner: Callable[[Step], Result] = partial(self._launch, launch, placement, stub, children)
        for fixture in reversed(self._fixtures):
            inner = partial(_around, fixture, launch, inner)
        return with_expectation(inner(step), launch.keys.xfail, self._baseline), children

    def _launch(self, launch: Launch, placement: Placement, stub: Result, children: list[Result], step: Step) -> Result:
        plan = self._plan
        step, job, stale = self._with_test(step, launch, placement)
        command, text = plan.launcher.command(step, job, launch.variant, placement, stale)
        analyzer = plan.analyzer(launch.keys)
        readers = filter(None, (analyzer, *self._fixtures))
        apart = not launch.keys.merge_stdout_stderr or any(getattr(r.plugin, "STDOUT_ONLY", False) for r in readers)
        command = command._replace(
            log=step.log,
            stderr=step.log.with_suffix(".err") if apart else None,
            timeout=step.time_limit(job.timeout),
            timestamps=step.timestamps,
            core_limit=launch.keys.corefile_size_limit,
        )
        result = self._described(stub, job, command, text, placement)
        invocation = command
        if (placement or self._run.limit > 1) and not plan.is_step:
            for confiner, keys in self._confiners:
                command = confiner(step=step, keys=keys, job=job, placement=placement, command=command) or command
        if self._wrapped:
            invocation = command = step.services.wrap(step, command)
        if command.script or self._wrapped:
            script = command.script and str(command.script[0])
            words = ('"$script"' if word == script else shlex.quote(word) for word in invocation.argv)
            result = result._replace(info={"invocation": " ".join(words)})
        if step.context.allocation and step.context.allocation.launches_per_second and _LAUNCHER.search(text):
            self._run.gate.pace()
        self._run.recorder.started(result, self._show_output)
        started = time.time()
        ended = self._supervise(step, job, command)
        test = Test(job.executable, launch.case.key_prefix, job.np, job.argv, text, placement)
        step = step.replace(exit=ended, log=step.log, test=test)
        result = self._judged(step, launch, result, command, ended, started)
        if analyzer or self._checks:
            result, subtests = analyzed(step, result, [*filter(None, [analyzer]), *self._checks])
            children += self._children(result, subtests, step.log)
            result = _summed_up(result, children)
        return result

    def _with_test(self, step: Step, launch: Launch, placement: Placement) -> tuple[Step, Job, bool]:
        """The step as the command sees it, and whether that differs from what the plan saw."""
        job, prefix = launch.job, launch.case.key_prefix
        stale = bool(self._fixtures)
        if _UNSAFE_IN_COMMANDS.search(job.executable) and (step.workdir / job.executable).is_file():
            job, stale = job._replace(executable=self._alias(step.workdir / job.executable, job)), True
        if (stale or launch.argv.volatile) and "argv" not in launch.case.settings:
            scope = step.scope.replace(test=Test(job.executable, prefix, job.np))
            job, stale = job._replace(argv=refreshed(scope, own_key(scope, prefix, "argv"), launch.argv).strip()), True
        test = Test(job.executable, prefix, job.np, job.argv, "", placement)
        cwd = step.workdir / launch.keys.wdir if launch.keys.wdir else step.workdir
        return step.replace(test=test, cwd=cwd), job, stale

    def _alias(self, program: Path, job: Job) -> str:
        """Templates paste a file's name into shell text, so an awkward one is run through a link with a plain name."""
        link = self._run.folder / "programs" / job.id / file_name(program.name)
        link.parent.mkdir(parents=True, exist_ok=True)
        link.unlink(missing_ok=True)
        link.symlink_to(program)
        return str(link)

    def _described(self, stub: Result, job: Job, command: Command, text: str, placement: Placement) -> Result:
        base = self._plan.scope.context
        env = {name: value for name, value in command.env.items() - base.env.items() if name not in _FLEETING}
        if command.cwd != base.cwd:
            env["PWD"] = str(command.cwd)
        return stub._replace(
            argv=job.argv,
            command=text,
            log=str(command.log),
            env=env,
            hosts={share.host: len(share.slots) for share in placement} if placement else EMPTY,
            files={"stderr": str(command.stderr)} if command.stderr else EMPTY,
        )

    def _supervise(self, step: Step, job: Job, command: Command) -> Exit:
        runner = step.context.runner
        ended = runner.run(command, partial(self._time_is_up, step, job))
        if ended.killed:
            for plugin in self._run.project.registry.plugins("mtt_killed"):
                with _noted(step):
                    plugin(step=step.shielded(), keys=plugin.bind(self._run.scope), pids=ended.killed)
        if not (ended.timed_out or ended.cancelled) and (ended.signal or (ended.code or 0) - 128) in _JOB_SIGNALS:
            try:
                runner.sleep(_SIGNAL_LAG)
            except Cancelled:
                return ended._replace(cancelled=True)
        if not ended.ok and not ended.timed_out and self._run.project.supervisor.stop.signal:
            return ended._replace(cancelled=True) if not self._plan.is_step else ended
        return ended

    def _time_is_up(self, step: Step, job: Job, pids: Sequence[int]) -> float:
        registry, settings = self._run.project.registry, self._run.scope
        for each in (*registry.plugins("mtt_timeout"), *registry.features(settings.keys(), "mtt_timeout")):
            with _noted(step):
                if extension := each(step=step, keys=each.bind(settings), job=job, pids=pids):
                    return float(extension)
        return 0.0

    def _judged(
        self, step: Step, launch: Launch, result: Result, command: Command, ended: Exit, started: float
    ) -> Result:
        prefix = launch.case.key_prefix
        if prefix not in self._rules:
            keys = (own_key(step.scope, prefix, key) for key in ("skipped", "pass"))
            self._rules[prefix] = tuple(key if self._section.get(key, "").strip() else None for key in keys)
        skipped_key, pass_key = self._rules[prefix]
        status = by_exit(step.scope, ended, skipped_key, pass_key, self._plan.is_step)
        reason = "" if status == "pass" else self._reason(step, launch, status, command, ended, pass_key)
        if status == "timeout" and launch.keys.treat_timeouts_as_fail:
            status = "fail"
        if ended.killed and not (ended.timed_out or ended.cancelled):
            step.notes.append(f"it left {len(ended.killed)} process(es) running, which were ended")
        info = result.info
        if self._labels:
            details = step.scope.at(self._plan.details or "")
            info = {**info, **{label: details.get(key).strip() for label, key in self._labels}}
        return result._replace(
            status=status,
            reason=reason,
            exit_code=ended.code,
            signal=ended.signal,
            started=started,
            duration=round(ended.duration, 6),
            info=info,
        )

    def _reason(
        self, step: Step, launch: Launch, status: Status, command: Command, ended: Exit, pass_key: str | None
    ) -> str:
        if status == "cancelled":
            return self._run.project.supervisor.stop.reason
        if status == "timeout":
            scope, key = step.scope, own_key(step.scope, launch.case.key_prefix, "timeout")
            if command.timeout != launch.job.timeout:
                key = "section_timeout"
            elif self._run.settings.per_test_timeout_global_override is not None and not self._plan.is_step:
                scope, key = self._run.scope, "per_test_timeout_global_override"
            source = f"{key} at {scope.origin(key)}" if scope.has(key) else "the default timeout"
            return f"timed out after {_limit(command.timeout or 0)} ({source})"
        if status == "fail" and pass_key and ended.code == 0:
            return f"exit status 0, but {pass_key} at {step.scope.origin(pass_key)} is false"
        return ended.describe()

    def _children(self, parent: Result, subtests: Sequence[Subtest], log: Path) -> list[Result]:
        children, seen = [], dict[tuple[str, str], int]()
        for subtest in subtests:
            name = (subtest.classname, subtest.name)
            seen[name] = seen.get(name, 0) + 1
            child = parent._replace(
                id=digest(parent.id, name, seen[name]),
                parent=parent.id,
                name=subtest.name,
                status=subtest.status,
                reason=subtest.reason,
                duration=subtest.duration,
                exit_code=None,
                signal=None,
                metrics=(),
                files=EMPTY,
                env=EMPTY,
                command="",
                info={"classname": subtest.classname} if subtest.classname else EMPTY,
            )
            if subtest.output:
                own_log = write_atomically(log.with_suffix(f".{child.id}.log"), subtest.output)
                child = child._replace(log=os.fspath(own_log))
            children.append(with_expectation(child, "", self._baseline))
        return children


def _around(fixture: Implementation, launch: Launch, inner: Callable[[Step], Result], step: Step) -> Result:
    result = fixture(step=step, keys=fixture.bind(step.scope, launch.case.key_prefix), job=launch.job, run=inner)
    if not isinstance(result, Result):
        raise MttError(f"plugin {fixture.entry} returned no Result")
    return result


def _summed_up(parent: Result, children: Sequence[Result]) -> Result:
    failed = sum(child.status in FAILURES for child in children)
    if not failed or parent.status != "pass":
        return parent
    info = {**parent.info, "failed_subtests": str(failed)}
    return parent._replace(status="fail", reason=f"{failed} of {len(children)} sub-results failed", info=info)


def _limit(seconds: float) -> str:
    return f"{seconds:.3g} s" if seconds < 120 else human_duration(seconds)


@contextlib.contextmanager
def _noted(step: Step) -> Iterator[None]:
    """A helper that fails must not change the verdict."""
    try:
        yield
    except MttError as error:
        step.notes.append(str(error))
