"""Launch OpenSHMEM programs with the `oshrun` of the MPI under test."""

from __future__ import annotations

from mttpy.api import Command, Job, Placement, Step, hookimpl

from .keys import LaunchKeys
from .mpirun import launch
from .programs import OPENSHMEM


@hookimpl
def mtt_test_run(step: Step, keys: LaunchKeys, job: Job, placement: Placement) -> Command:
    return launch(step, keys, job, placement, OPENSHMEM.programs)
