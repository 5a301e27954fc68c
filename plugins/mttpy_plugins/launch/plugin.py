"""Names the launchers, and keeps each test on its own hosts and cores when tests run side by side."""

from __future__ import annotations

from collections.abc import Sequence

from mttpy.api import Command, Job, Launcher, Placement, Step, hookimpl

from .programs import LIKE_MPIRUN, LOADER, SRUN


@hookimpl
def mtt_launchers() -> list[Launcher]:
    return [*LIKE_MPIRUN, SRUN, LOADER]


@hookimpl(trylast=True)
def mtt_hosts(step: Step, job: Job, placement: Placement, command: Command, launchers: Sequence[str]) -> dict[str, int]:
    from .hosts import hosts_of  # a plain local test never needs it

    return hosts_of(step, job, placement, command, launchers)


@hookimpl
def mtt_confine(step: Step, job: Job, placement: Placement, command: Command) -> Command:
    from .confine import confined  # a serial run never needs it

    return confined(step, job, placement, command)
