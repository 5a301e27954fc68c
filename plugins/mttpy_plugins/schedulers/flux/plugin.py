"""Flux: submitting a job, and inside an instance its nodes, the wait for a job, and jobs that outlive their test."""

# Each hook imports its work, because this is loaded for every run.

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING

from mttpy.api import (
    EMPTY,
    Allocation,
    BatchJob,
    Command,
    Duration,
    Exit,
    Job,
    JobState,
    Keys,
    Launcher,
    Queued,
    Result,
    RunView,
    Scheduler,
    Scope,
    Step,
    hookimpl,
    key,
)

if TYPE_CHECKING:
    from argparse import ArgumentParser

NAME = "Flux"
TASK_VARIABLE = "MTTPY_FLUX_TASK"  # Flux has no arrays, so each task is a job that is told its number
FLUX_RUN = Launcher(
    name=NAME,
    programs=("flux",),
    noise=r"^flux-job: task\(s\) |exit-on-error is set$",
    refusals=(
        "flux run: error: ",
        "flux-run: ERROR: ",
        " type=alloc severity=0 ",
        "): start failed: ",
        ": FATAL: shell_init",
        ": FATAL: failed to map tasks",
        ": job is not running",
    ),
)


class FluxKeys(Keys):
    flux_job_wait: Duration = key("The longest wait in Flux's queue that is not charged to a test.", default=600.0)


def is_inside(step: Step) -> bool:
    allocation = step.context.allocation
    return allocation is not None and allocation.kind == NAME


@hookimpl
def mtt_allocation(scope: Scope) -> Allocation | None:
    if not scope.context.env.get("FLUX_URI"):
        return None
    from .allocation import describe

    return describe(scope)


@hookimpl
def mtt_launchers() -> list[Launcher]:
    return [FLUX_RUN]


@hookimpl
def mtt_hosts(step: Step, job: Job, command: Command, launchers: Sequence[str]) -> Mapping[str, int] | None:
    """Flux will choose them."""
    if not is_inside(step):
        return None
    from .jobs import keeper_of

    keeper_of(step)  # it must be there before the test's jobs are
    if any(word.rpartition("/")[2] in FLUX_RUN.programs for word in launchers):
        from .run import check_ranks_can_meet

        check_ranks_can_meet(step, job, command)
        return EMPTY
    return None


@hookimpl
def mtt_timeout(step: Step, keys: FluxKeys, job: Job, pids: Sequence[int]) -> float | None:
    if not is_inside(step) or not job.timeout:
        return None
    from .jobs import time_left

    return time_left(step, pids, job.timeout, keys.flux_job_wait)


@hookimpl
def mtt_ended(step: Step, ended: Exit) -> Mapping[str, int] | None:
    if not is_inside(step):
        return None
    from .jobs import end_jobs, ranks_by_host

    return ranks_by_host(step, end_jobs(step, ended)) or None


@hookimpl
def mtt_schedulers() -> list[Scheduler]:
    flux = Scheduler(
        name=NAME,
        job_id_variables=("FLUX_URI", "FLUX_ENCLOSING_ID"),
        variable_prefixes=("FLUX_",),
        submit_program="flux",
        cancel_program="flux cancel",
        task_variable=TASK_VARIABLE,
        add_options=_add_options,
        repro_header=_repro_header,
    )
    return [flux]


@hookimpl
def mtt_submit(job: BatchJob) -> Queued | None:
    if job.scheduler != NAME:
        return None
    from .batch import submit

    return submit(job)


@hookimpl
def mtt_follow(scheduler: str, job_id: str, env: Mapping[str, str]) -> JobState | None:
    if scheduler != NAME:
        return None
    from .batch import state_of

    return state_of(job_id, env)


@hookimpl
def mtt_cancel(scheduler: str, job_id: str, env: Mapping[str, str]) -> None:
    if scheduler == NAME:
        from .batch import cancel

        cancel(job_id, env)


def _add_options(parser: ArgumentParser) -> None:
    from .batch import add_options

    add_options(parser)


def _repro_header(run: RunView, result: Result) -> list[str]:
    """`flux batch SCRIPT` then gives the test's command an instance that is large enough."""
    if run.info.allocation != NAME:
        return []
    return [f"# flux: --nodes={len(result.hosts or run.info.hosts)}"]
