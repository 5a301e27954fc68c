"""The allocation, from the same sources as `&env_hosts()`."""

from __future__ import annotations

from mttpy.api import Allocation, Scope, hookimpl

from .host_sources import first_source


@hookimpl(trylast=True)
def mtt_allocation(scope: Scope) -> Allocation | None:
    """The hosts of Slurm, PBS, SGE, LSF, `hostfile` or `hostlist`: the first that is present."""
    source = first_source(scope)
    allocation = source.allocation() if source else None
    return allocation if allocation and allocation.hosts else None
