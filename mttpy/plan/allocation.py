"""The hosts of a run."""

from __future__ import annotations

import os

from mttpy.api import Allocation, Host, Scope
from mttpy.extensions.registry import Registry


def allocate(scope: Scope, registry: Registry) -> Allocation:
    """What the first plugin to know says; otherwise this host's cores."""
    for plugin in registry.plugins("mtt_allocation"):
        allocation: Allocation | None = plugin(scope=scope, keys=plugin.bind(scope))
        if allocation and allocation.hosts:
            return allocation
    return Allocation("local", (Host(os.uname().nodename, len(os.sched_getaffinity(0))),))
