"""The hosts of a batch system's environment, of `[MTT] hostfile` or of `[MTT] hostlist`."""

from __future__ import annotations

from collections.abc import Generator

from mttpy.api import Allocation, ConfigError, Scheduler, Scope, hookimpl

from .host_sources import SOURCES, hostfile, setting

_QUEUE_VARIABLES = {"TM": "PBS_QUEUE", "SGE": "QUEUE", "LSF": "LSB_QUEUE"}


@hookimpl(trylast=True)
def mtt_allocation(scope: Scope) -> Allocation | None:
    """Those of the first source that has any."""
    for source in SOURCES.values():
        if (hosts := source(scope)) and (allocation := hosts.allocation()).hosts:
            queue = _QUEUE_VARIABLES.get(allocation.kind, "")
            return allocation._replace(partition=scope.context.env.get(queue, ""))
    return None


@hookimpl(specname="mtt_allocation", wrapper=True)
def check_hostfile(scope: Scope) -> Generator[None, Allocation | None, Allocation | None]:
    """Else the tests would pass on this host alone. In a dry run, the script that writes the file has not run."""
    if not scope.context.dry and (name := setting(scope, "hostfile")):
        hosts = hostfile(scope)
        path = scope.context.cwd / name
        if hosts is None:
            raise ConfigError(f"hostfile: cannot read {path}", scope.origin("hostfile"))
        if not hosts.processes:
            raise ConfigError(f"hostfile: {path} lists no slots", scope.origin("hostfile"))
    return (yield)


@hookimpl
def mtt_schedulers() -> list[Scheduler]:
    """mttpy runs inside their jobs, but does not submit any."""
    return [
        Scheduler("PBS", job_id_variables=("PBS_JOBID",), variable_prefixes=("PBS_",)),
        Scheduler("Grid Engine", job_id_variables=("JOB_ID",), variable_prefixes=("JOB_ID", "PE_HOSTFILE")),
        Scheduler("LSF", job_id_variables=("LSB_JOBID",), variable_prefixes=("LSB_",)),
    ]
