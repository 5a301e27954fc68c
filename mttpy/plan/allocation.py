"""The hosts of a run."""

from __future__ import annotations

import os

from mttpy.api import Allocation, Host, Scope
from mttpy.extensions.plugin_hooks import PluginHooks


def allocate(hooks: PluginHooks, scope: Scope) -> Allocation:
    """What the first plugin to know says; otherwise this host's CPUs."""
    own = Host(os.uname().nodename, len(os.sched_getaffinity(0)))
    assumed = Allocation("local", (own,), assumed=True)
    # The keys that a plugin reads may use the host funclets, which must not ask again.
    return hooks.allocation(scope.at("MTT").replace(find_allocation=lambda _: assumed)) or assumed
