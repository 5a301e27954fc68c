"""Slurm: submitting a job, and inside one its end and GPUs, time that tests lose, and steps that outlive srun."""

# Each hook imports its work, because this is loaded for every run.

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING

from mttpy.api import (
    Allocation,
    BatchJob,
    Duration,
    Job,
    JobState,
    Keys,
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

NAME = "Slurm"


class SlurmKeys(Keys):
    slurm_launch_rate: float = key(
        "The most launches a second inside a Slurm job; 0 for any number. A job with `--stepmgr` can bear more.",
        default=50.0,
    )
    slurm_step_wait: Duration = key("The longest wait for a step that is not charged to its test.", default=600.0)


@hookimpl(tryfirst=True)
def mtt_allocation(scope: Scope, keys: SlurmKeys) -> Allocation | None:
    if "SLURM_JOBID" not in scope.context.env:
        return None
    from .allocation import describe

    return describe(scope, keys.slurm_launch_rate)


@hookimpl(tryfirst=True)
def mtt_timeout(step: Step, keys: SlurmKeys, job: Job, pids: Sequence[int]) -> float | None:
    if "SLURM_JOBID" not in step.env or not job.timeout:
        return None
    from ..more_time import granted
    from .steps import time_left
    from .suspension import suspension

    suspended = suspension(step, pids, job.timeout)
    left = suspended.time_left
    note = "its Slurm job was suspended; that does not count towards its time limit"
    if left <= 0:
        left = time_left(step, pids, job.timeout + suspended.seconds, keys.slurm_step_wait)
        note = "its Slurm step had to wait for resources; the wait does not count towards its time limit"
    return granted(step, left, note)


@hookimpl
def mtt_killed(step: Step, pids: Sequence[int]) -> None:
    if "SLURM_JOBID" in step.env:
        from .steps import end_steps

        end_steps(step, pids)


@hookimpl
def mtt_schedulers() -> list[Scheduler]:
    slurm = Scheduler(
        name=NAME,
        job_id_variables=("SLURM_JOB_ID", "SLURM_JOBID"),
        variable_prefixes=("SLURM",),
        submit_program="sbatch",
        cancel_program="scancel",
        task_variable="SLURM_ARRAY_TASK_ID",
        add_options=_add_options,
        repro_header=_repro_header,
    )
    return [slurm]


@hookimpl
def mtt_submit(job: BatchJob) -> Queued | None:
    if job.scheduler != NAME:
        return None
    from .sbatch import submit

    return submit(job)


@hookimpl
def mtt_follow(scheduler: str, job_id: str, env: Mapping[str, str]) -> JobState | None:
    if scheduler != NAME:
        return None
    from .sbatch import state_of

    return state_of(job_id, env)


@hookimpl
def mtt_cancel(scheduler: str, job_id: str, env: Mapping[str, str]) -> None:
    if scheduler == NAME:
        from .sbatch import cancel

        cancel(job_id, env)


def _add_options(parser: ArgumentParser) -> None:
    from .sbatch import add_options

    add_options(parser)


def _repro_header(run: RunView, result: Result) -> list[str]:
    from .sbatch import repro_header

    return repro_header(run, result)
