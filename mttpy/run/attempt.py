"""One try of one test: its fixtures and its command under supervision."""

from __future__ import annotations

import contextlib
import re
import shlex
import signal
import time
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from pathlib import Path

from mttpy.api import (
    EMPTY,
    Cancelled,
    Command,
    Exit,
    Job,
    MttError,
    Placement,
    Result,
    Step,
    Test,
    file_name,
)
from mttpy.extensions.implementation import Implementation
from mttpy.plan.jobs import JobPlan, Launch
from mttpy.plan.launchers import refreshed
from mttpy.plan.values import own_key

from .judge import Judge
from .state import Run

_LAUNCHER = re.compile(r"\b(srun|mpirun|mpiexec|oshrun|shmemrun|prterun|orterun)\b")
_UNSAFE_IN_COMMANDS = re.compile(r"""[\s"'`$&|;<>()*?\\#!~{}\[\]]""")
# What Slurm and terminals send to a whole job. A test may die of one an instant before mttpy gets its own.
_JOB_SIGNALS = (signal.SIGTERM, signal.SIGKILL, signal.SIGINT, signal.SIGHUP)
_SIGNAL_LAG = 0.3
_FLEETING = ("MTT_TEST_SID", "MTT_TEST_RUN_RESULT", "MTTPY_JOB_TMP")


class Known:
    """What is known of a try so far. It outlasts an exception, so that an error does not hide what did happen."""

    __slots__ = ("children", "result")

    def __init__(self, result: Result) -> None:
        self.result = result
        self.children: Sequence[Result] = ()


class Attempts:
    """Makes the tries of one section's tests."""

    def __init__(self, run: Run, plan: JobPlan, show_output: bool) -> None:
        registry, scope = run.project.registry, plan.scope
        self.fixtures = registry.features(scope.keys(), "mtt_around_job")
        self._run = run
        self._plan = plan
        self._judge = Judge(run, plan)
        self._show_output = show_output
        self._wrapped = scope.has("wrappers")
        self._confiners = [(each, each.bind(run.scope)) for each in registry.plugins("mtt_confine")]

    def __call__(self, step: Step, launch: Launch, placement: Placement, known: Known) -> None:
        inner: Callable[[Step], Result] = partial(self._launch, launch, placement, known)
        for fixture in reversed(self.fixtures):
            inner = partial(_around, fixture, launch, inner)
        known.result = self._judge.by_expectation(launch, inner(step))

    def _launch(self, launch: Launch, placement: Placement, known: Known, step: Step) -> Result:
        step, job, stale = self._with_test(step, launch, placement)
        command, result = self._command(step, launch, job, placement, stale, known.result)
        allocation = step.context.allocation
        remote = allocation is not None and allocation.kind != "local" and bool(_LAUNCHER.search(result.command))
        if remote:
            self._run.gate.pace()
        self._run.recorder.started(result, self._show_output)
        started = time.time()
        ended = self._supervise(step, job, command, remote)
        duration = round(ended.duration, 6)
        known.result = result._replace(exit_code=ended.code, signal=ended.signal, started=started, duration=duration)
        test = Test(job.executable, launch.case.key_prefix, job.np, job.argv, result.command, placement)
        step = step.replace(exit=ended, log=step.log, test=test)
        result = self._judge.by_exit(step, launch, known.result, ended, command.timeout)
        known.result, known.children = self._judge.by_log(step, launch, result)
        return known.result

    def _command(
        self, step: Step, launch: Launch, job: Job, placement: Placement, stale: bool, stub: Result
    ) -> tuple[Command, Result]:
        plan = self._plan
        command, text = plan.launcher.command(step, job, launch.variant, placement, stale)
        readers = filter(None, (plan.analyzer(launch.keys), *self.fixtures))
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
            invocation = command = step.core.wrap(step, command)
        if command.script or self._wrapped:
            script = command.script and str(command.script[0])
            words = ('"$script"' if word == script else shlex.quote(word) for word in invocation.argv)
            result = result._replace(info={"invocation": " ".join(words)})
        return command, result

    def _with_test(self, step: Step, launch: Launch, placement: Placement) -> tuple[Step, Job, bool]:
        """The step as the command sees it, and whether that differs from what the plan saw."""
        job, prefix = launch.job, launch.case.key_prefix
        stale = bool(self.fixtures)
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
        changed = dict(command.env.items() ^ base.env.items())
        env = {name: command.env[name] for name in sorted(changed) if name in command.env and name not in _FLEETING}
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

    def _supervise(self, step: Step, job: Job, command: Command, remote: bool) -> Exit:
        runner = step.context.runner
        ended = runner.run(command, partial(self._time_is_up, step, job))
        if ended.killed:
            for plugin in self._run.project.registry.plugins("mtt_killed"):
                with _noted(step):
                    plugin(step=step.shielded(), keys=plugin.bind(self._run.scope), pids=ended.killed)
        if remote and ended.tag:  # ranks on this host are children of slurmd or sshd, not of the warden
            from mttpy.process.leftovers import kill_tagged

            ended = ended._replace(killed=ended.killed + kill_tagged(ended.tag))
        struck = not ended.timed_out and (ended.signal or (ended.code or 0) - 128) in _JOB_SIGNALS
        if struck or self._run.project.supervisor.stop.signal:  # it may have got the signal too, and exited 0 on it
            try:
                runner.sleep(_SIGNAL_LAG if struck else 0)
            except Cancelled:
                return ended._replace(cancelled=not ended.timed_out)
        return ended

    def _time_is_up(self, step: Step, job: Job, pids: Sequence[int]) -> float:
        registry, settings = self._run.project.registry, self._run.scope
        for each in (*registry.plugins("mtt_timeout"), *registry.features(settings.keys(), "mtt_timeout")):
            with _noted(step):
                if extension := each(step=step, keys=each.bind(settings), job=job, pids=pids):
                    return float(extension)
        return 0.0


def _around(fixture: Implementation, launch: Launch, inner: Callable[[Step], Result], step: Step) -> Result:
    result: Result = fixture(
        step=step, keys=fixture.bind(step.scope, launch.case.key_prefix), job=launch.job, run=inner
    )
    return result


@contextlib.contextmanager
def _noted(step: Step) -> Iterator[None]:
    """A backtrace or clean-up that fails must not change the verdict."""
    try:
        yield
    except MttError as error:
        step.notes.append(str(error))
