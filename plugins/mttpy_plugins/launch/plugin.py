"""Names the launchers, and keeps each test on its own hosts and cores when tests run side by side."""

from __future__ import annotations

from mttpy.api import Command, Job, Launcher, Placement, Step, hookimpl

from .programs import LIKE_MPIRUN, SRUN


@hookimpl
def mtt_launchers() -> list[Launcher]:
    return [*LIKE_MPIRUN, SRUN]


@hookimpl
def mtt_confine(step: Step, job: Job, placement: Placement, command: Command) -> Command:
    from .confine import confined  # a serial run never needs it

    return confined(step, job, placement, command)
