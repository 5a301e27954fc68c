"""Inside a Slurm job: its end and GPUs, the wait for a step, and steps that outlive their srun."""

# Each hook imports its work, because this is loaded for every run.

from __future__ import annotations

from collections.abc import Sequence

from mttpy.api import Allocation, Duration, Job, Keys, Scope, Step, hookimpl, key


class SlurmKeys(Keys):
    slurm_launch_rate: float = key("The most launches a second inside a Slurm job; 0 for any number.", default=50.0)
    slurm_step_wait: Duration = key("The longest wait for a step that is not charged to its test.", default=600.0)


@hookimpl(tryfirst=True)
def mtt_allocation(scope: Scope, keys: SlurmKeys) -> Allocation | None:
    if "SLURM_JOBID" not in scope.context.env:
        return None
    from .allocation import describe

    return describe(scope, keys.slurm_launch_rate)


@hookimpl
def mtt_timeout(step: Step, keys: SlurmKeys, job: Job, pids: Sequence[int]) -> float | None:
    if "SLURM_JOBID" not in step.env or not job.timeout:
        return None
    from .steps import time_left

    left = step.time_limit(time_left(step, pids, job.timeout, keys.slurm_step_wait)) or 0
    note = "its Slurm step had to wait for resources; the wait does not count towards its time limit"
    if left > 0 and note not in step.notes:
        step.notes.append(note)
    return left if left > 0 else None


@hookimpl
def mtt_killed(step: Step, pids: Sequence[int]) -> None:
    if "SLURM_JOBID" in step.env:
        from .steps import end_steps

        end_steps(step, pids)
