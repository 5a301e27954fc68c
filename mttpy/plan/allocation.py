"""The hosts of a run."""

from __future__ import annotations

import os
from collections.abc import Mapping

from mttpy.api import Allocation, Host, Scope
from mttpy.extensions.plugin_hooks import PluginHooks


def allocate(hooks: PluginHooks, scope: Scope) -> Allocation:
    """What the first plugin to know says; otherwise this host's CPUs."""
    own = Host(os.uname().nodename, len(os.sched_getaffinity(0)))
    assumed = Allocation("local", (own,), assumed=True)
    # The keys that a plugin reads may use the host funclets, which must not ask again.
    return hooks.allocation(scope.at("MTT").replace(find_allocation=lambda _: assumed)) or assumed


def inside_allocation(hooks: PluginHooks, scope: Scope) -> Scope:
    """The allocation's variables count as inherited, so that no fingerprint depends on them."""
    allocation = allocate(hooks, scope)
    context = scope.context
    if not allocation.env:
        return scope.replace(allocation=allocation)

    def changed(env: Mapping[str, str]) -> dict[str, str]:
        return {name: value for name, value in {**env, **allocation.env}.items() if value is not None}

    return scope.replace(allocation=allocation, env=changed(context.env), host_env=changed(context.host_env))
