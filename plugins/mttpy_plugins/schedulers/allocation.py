"""The allocation, from the same sources as `&env_hosts()`."""

from __future__ import annotations

from mttpy.api import Allocation, Scope, hookimpl

from .host_sources import SOURCES


@hookimpl(trylast=True)
def mtt_allocation(scope: Scope) -> Allocation | None:
    """The hosts of Slurm, PBS, SGE, LSF, `hostfile` or `hostlist`: the first that has any."""
    allocations = (hosts.allocation() for source in SOURCES.values() if (hosts := source(scope)))
    return next((allocation for allocation in allocations if allocation.hosts), None)
