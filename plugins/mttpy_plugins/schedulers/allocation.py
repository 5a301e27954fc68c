"""The hosts of a batch system's environment, of `[MTT] hostfile` or of `[MTT] hostlist`."""

from __future__ import annotations

from mttpy.api import Allocation, Scheduler, Scope, hookimpl

from .host_sources import SOURCES


@hookimpl(trylast=True)
def mtt_allocation(scope: Scope) -> Allocation | None:
    """Those of the first source that has any."""
    for source in SOURCES.values():
        if (hosts := source(scope)) and (allocation := hosts.allocation()).hosts:
            return allocation
    return None


@hookimpl
def mtt_schedulers() -> list[Scheduler]:
    """mttpy runs inside their jobs, but does not submit any."""
    return [
        Scheduler("PBS", job_id_variables=("PBS_JOBID",), variable_prefixes=("PBS_",)),
        Scheduler("Grid Engine", job_id_variables=("JOB_ID",), variable_prefixes=("JOB_ID", "PE_HOSTFILE")),
        Scheduler("LSF", job_id_variables=("LSB_JOBID",), variable_prefixes=("LSB_",)),
    ]
