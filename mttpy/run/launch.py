"""Making a test's command, and running it to its end."""

import os
import re
import shlex
import signal
import time
from collections.abc import Callable, Mapping, Sequence
from functools import lru_cache, partial
from pathlib import Path
from typing import NamedTuple

from mttpy.api import (
    Cancelled,
    Command,
    Exit,
    Job,
    Placement,
    Restart,
    Result,
    Scope,
    Step,
    Test,
    file_name,
    human_duration,
)
from mttpy.api.commands import OnTimeout
from mttpy.plan.environment import LIMITS
from mttpy.plan.jobs import Launch
from mttpy.plan.launchers import command_text
from mttpy.plan.values import own_key

from .launchers import find_program
from .section import Section
from .verdict import RESTARTS_INFO, WrongMpi

_UNSAFE_IN_COMMANDS = re.compile(r"""[\s"'`$&|;<>()*?\\#!~{}\[\]]""")
# What batch systems and terminals send to a whole job. A test may die of one an instant before mttpy gets its own.
_JOB_SIGNALS = (signal.SIGTERM, signal.SIGKILL, signal.SIGINT, signal.SIGHUP)
_SIGNAL_LAG = 0.3
_NOT_RECORDED = ("MTT_TEST_SID", "MTT_TEST_RUN_RESULT", "MTTPY_JOB_TMP")  # they differ each time
_LABELS = ("launcher", "resource_manager", "parameters", "network")


class Launched(NamedTuple):
    step: Step  # its context has the test, its exit and its log
    result: Result  # all but its verdict
    time_limit: float | None  # that the command was given
    trial: Callable[[], Exit | None] | None = None  # calls `try_launch`; None if the command has no launcher
    wrong_mpi: str = ""  # what is wrong with the other programs that its launcher was given


class _Ended(NamedTuple):
    exit: Exit
    hosts: Mapping[str, int]  # empty unless a scheduler chose them


def launch_test(section: Section, launch: Launch, placement: Placement, step: Step) -> Launched:
    run = section.run
    job = _job_as_of_now(section, launch, step)
    case = launch.case
    argv = job.argv
    if case.arguments:
        job = job._replace(argv=case.all_arguments(argv))
    test = Test(
        job.executable, case.key_prefix, np=job.np, argv=job.argv, placement=placement, launcher_args=case.launcher_args
    )
    step = step.replace(test=test, cwd=_workdir(launch, step))
    command = _command(section, launch, job, placement, step)
    launchers = section.judge.launchers
    if job.run_under and not section.plan.is_step:
        from .run_under import under_tool

        command = under_tool(command, step, job, launchers)
    result = _described(section, launch, argv, command)
    named = launchers.named_in(result.command)
    if named or (step.context.install and step.context.install.prefix):
        from .linkage import wrong_mpi

        if problem := wrong_mpi(launchers, step, job.executable, command, named):
            raise WrongMpi(problem)
    written = shown = command
    command = _confined(section, step, job, placement, command)
    if wrapped := step.scope.has("wrappers"):
        shown = command = step.core.wrap(step, command)
    result = result._replace(hosts=_hosts(section, step, job, placement, command, result.command, named))
    if limits := command.env.get(LIMITS):
        shown = _limited(shown, limits)
        command = _limited(command, limits)
    if wrapped or limits or command.script:
        result = result._replace(info=_for_repro(shown, command))

    allocation = step.context.allocation
    remote = bool(named and allocation and allocation.kind != "local")
    if remote:
        run.limits.pace(allocation)
    run.recorder.started(result, section.keys.show_output)
    started = time.time()
    ended, result = _run(section, job, case.restart, command, step, remote, result)

    if ended.killed and not (ended.timed_out or ended.cancelled):
        step.notes.append(f"it left {len(ended.killed)} process(es) running, which were ended")
    if ended.suspended:
        step.notes.append(f"it was suspended for {human_duration(ended.suspended)}, which its time leaves out")
    step = step.replace(test=test._replace(command=result.command), exit=ended, log=step.log)
    result = result._replace(
        exit_code=ended.code, signal=ended.signal, started=started, duration=round(ended.duration, 6)
    )
    launched = Launched(step=step, result=result, time_limit=command.timeout)
    if not named or ended.cancelled:
        return launched
    from .linkage import wrong_mpi_of_others
    from .trial import try_launch

    if step.context.install or not section.plan.is_step:
        launched = launched._replace(wrong_mpi=wrong_mpi_of_others(launchers, step, job.executable, written))

    def run_alike(command: Command) -> Exit:
        command = step.core.wrap(step, _confined(section, step, job, placement, command))
        return _supervise(section, command, step, remote, _on_timeout(section, job, step)).exit

    return launched._replace(trial=partial(try_launch, launchers, step, job, written, run_alike))


def with_labels(section: Section, result: Result, scope: Scope) -> Result:
    """With the labels of its `[MPI Details]`, which may ask how the test ended."""
    if section.plan.details is None:
        return result
    details = scope.at(section.plan.details)
    suffix = section.plan.suffix
    labels = {label: details.get(label + suffix).strip() for label in _LABELS if details.has(label + suffix)}
    if not labels:
        return result
    return result._replace(info={**result.info, **labels})


def _workdir(launch: Launch, step: Step) -> Path:
    if launch.keys.wdir:
        return step.workdir / launch.keys.wdir
    return step.workdir


def _job_as_of_now(section: Section, launch: Launch, step: Step) -> Job:
    """With a name for the program that a command cannot misread, and arguments that know of the test's services."""
    job = launch.job
    if _UNSAFE_IN_COMMANDS.search(job.executable) and (step.workdir / job.executable).is_file():
        job = job._replace(executable=_plain_link(section, step.workdir / job.executable, job))
    elif "/" not in job.executable and _is_shadowed(job.executable, step):
        job = job._replace(executable=f"./{job.executable}")
    may_differ = job is not launch.job or section.features or launch.argv.volatile
    if not may_differ or "argv" in launch.case.settings:
        return job
    scope = step.scope.replace(test=Test(job.executable, launch.case.key_prefix, np=job.np))
    found = scope.variants(own_key(scope, launch.case.key_prefix, "argv"), pinned=launch.argv.choices)
    if len(found) != 1:  # its lists have changed, so it runs as it was planned
        return job
    return job._replace(argv=found[0].text.strip())


def _is_shadowed(name: str, step: Step) -> bool:
    """A shell or launcher that is given `test` starts /usr/bin/test, not the suite's."""
    return os.path.isfile(os.path.join(step.workdir, name)) and find_program(name, step) is not None


def _plain_link(section: Section, program: Path, job: Job) -> str:
    """Templates paste a file's name into shell text, so an awkward one is run through a link with a plain name."""
    link = section.run.recorder.folder / "programs" / job.id / file_name(program.name)
    link.parent.mkdir(parents=True, exist_ok=True)
    link.unlink(missing_ok=True)
    link.symlink_to(program)
    return str(link)


def _command(section: Section, launch: Launch, job: Job, placement: Placement, step: Step) -> Command:
    plan = section.plan
    launching = plan.launcher.at_section(step)
    command = plan.command(launching, job, plan.launcher.refreshed(launching.scope, launch.variant), placement)
    readers = (*section.judge.analyzers(launch), *section.features)
    stderr = None
    if not launch.keys.merge_stdout_stderr or any(each.plugin.flag("STDOUT_ONLY") for each in readers):
        stderr = step.log.with_suffix(".err")
    return command._replace(
        log=step.log,
        stderr=stderr,
        timeout=step.time_limit(job.timeout),
        timestamps=step.timestamps,
        core_limit=launch.keys.corefile_size_limit,
    )


def _described(section: Section, launch: Launch, argv: str, command: Command) -> Result:
    base = section.plan.scope.context
    changed = dict(command.env.items() ^ base.env.items())
    env = {name: command.env[name] for name in sorted(changed) if name in command.env and name not in _NOT_RECORDED}
    if command.cwd != base.cwd:
        env["PWD"] = str(command.cwd)
    result = section.unstarted(launch)._replace(argv=argv, command=command_text(command), log=str(command.log), env=env)
    if command.stderr:
        result = result._replace(files={"stderr": str(command.stderr)})
    return result


def _confined(section: Section, step: Step, job: Job, placement: Placement, command: Command) -> Command:
    run = section.run
    if (placement or run.workers > 1) and not section.plan.is_step:
        return run.project.hooks.confine(run.scope, step, job, placement, command)
    return command


def _hosts(
    section: Section, step: Step, job: Job, placement: Placement, command: Command, text: str, named: Sequence[str]
) -> Mapping[str, int]:
    if section.plan.is_step and not placement:
        return {}
    allocation = step.context.allocation
    if allocation and allocation.kind == "local" and not named and not step.scope.has("wrappers"):  # spares the hook
        return _on_one_host(allocation.hosts[0].name, _local_ranks(job, text))
    return section.run.project.hooks.hosts(step, job, placement, command, named)


@lru_cache(maxsize=64)
def _on_one_host(host: str, ranks: int) -> Mapping[str, int]:
    """Shared, which saves a run of 100,000 tests 20 MB."""
    return {host: ranks}


def _local_ranks(job: Job, command: str) -> int:
    """One, unless a launcher that no plugin knows is told `np`."""
    before_program = command.partition(job.executable or "\0")[0]
    if str(job.np) in before_program.split() or "MTT_TEST_NP" in before_program:
        return job.np
    return 1


def _limited(command: Command, limits: str) -> Command:
    return command._replace(argv=("prlimit", *limits.split(), "--", *command.argv))


def _for_repro(shown: Command, command: Command) -> dict[str, str]:
    info = {"invocation": _invocation(shown, command)}
    if command.script and command.as_written and command.script[1] != command.as_written:
        info["script"] = command.script[1].removesuffix("\n")
    return info


def _invocation(shown: Command, command: Command) -> str:
    """What `mttpy repro` types to start it, with `$script` for the file that holds the command's text."""
    words = list(map(shlex.quote, shown.argv))
    if command.script:
        script = shlex.quote(str(command.script[0]))
        words = ['"$script"' if word == script else word for word in words]
    return " ".join(words)


def _run(
    section: Section, job: Job, restart: Restart | None, command: Command, step: Step, remote: bool, result: Result
) -> tuple[Exit, Result]:
    """How it ended, and its result with what was learnt as it ran."""
    on_timeout = _on_timeout(section, job, step)
    moving = None
    if restart:
        from .moving_limit import MovingLimit

        on_timeout = moving = MovingLimit(step, restart, job.timeout, on_timeout)
        command = command._replace(timeout=moving.first_look)
    ended, hosts = _supervise(section, command, step, remote, on_timeout)
    if hosts:
        result = result._replace(hosts=hosts)
    if moving and moving.restarts and ended.timed_out:
        result = result._replace(info={**result.info, RESTARTS_INFO: str(moving.restarts)})
    return ended, result


def _on_timeout(section: Section, job: Job, step: Step) -> OnTimeout | None:
    if job.must_time_out:  # it needs no backtrace, and nobody is called to look at it
        return None
    return partial(section.run.project.hooks.timeout, section.run.scope, step, job)


def _supervise(section: Section, command: Command, step: Step, remote: bool, on_timeout: OnTimeout | None) -> _Ended:
    """Afterwards nothing that the command started is alive, on any host."""
    run = section.run
    hooks = run.project.hooks
    ended = step.context.runner.run(command, on_timeout)
    if ended.killed:
        hooks.killed(run.scope, step.shielded(), ended.killed)
    hosts: Mapping[str, int] = {}
    if ended.tag and step.context.allocation and step.context.allocation.kind != "local":
        hosts = hooks.ended(step.shielded(), ended)
    if remote and ended.tag:  # its ranks on this host are the children of a daemon, not of the warden
        from mttpy.process.leftovers import kill_tagged

        ended = ended._replace(killed=ended.killed + kill_tagged(ended.tag))
    if not ended.timed_out and _ended_with_the_job(ended, step, signalled=bool(run.limits.stop.signal)):
        ended = ended._replace(cancelled=True)
    return _Ended(ended, hosts)


def _ended_with_the_job(ended: Exit, step: Step, signalled: bool) -> bool:
    """Did it get the signal that is stopping the run? If mttpy has it already, the test may have exited 0 on it."""
    struck = (ended.signal or (ended.code or 0) - 128) in _JOB_SIGNALS
    try:
        if struck:
            step.context.runner.sleep(_SIGNAL_LAG)
        elif signalled:
            step.context.runner.sleep(0)
    except Cancelled:
        return True
    return False
