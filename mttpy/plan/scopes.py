"""The scope in which a node's values are evaluated, given what its ancestors made."""

from __future__ import annotations

from collections.abc import Mapping, Sequence

from mttpy.api import ConfigError, Install, Outcome, Scope, did_you_mean, find_section, heading
from mttpy.extensions.registry import Registry

from .ancestry import Ancestry, Needed
from .environment import layered
from .graph import Node
from .sections import PHASES


def node_scope(base: Scope, node: Node, outcomes: Mapping[str, Outcome], ancestry: Ancestry) -> Scope:
    """Without the environment, which may be costly and is not needed to decide whether the node runs."""
    ancestors = [outcomes[each.id] for each in ancestry.givers(node)]
    products = {phase: outcomes[each.id].product for phase, each in node.inputs.items()}
    install = products.get("mpi_install")
    installs = [outcome.product for outcome in ancestors if isinstance(outcome.product, Install)]
    if install is None and installs and node.phase == "step":
        install = installs[-1]
    return base.at(node.section).replace(
        phase=node.phase,
        section=node.section,
        sections={phase: each.section for phase, each in (*node.inputs.items(), (node.phase, node))},
        source=products.get("test_get") or products.get("mpi_get"),
        install=install,
        built=products.get("test_build"),
        variables={name: value for each in ancestors for name, value in each.variables.items()} | dict(node.cell),
        needed=Needed(node, outcomes),
    )


def with_environment(
    scope: Scope, node: Node, outcomes: Mapping[str, Outcome], registry: Registry, sections: Sequence[str] = ()
) -> Scope:
    """The keys of `sections` apply; by default those of the node's inputs, and then its own."""
    sections = sections or [*(node.inputs[phase].section for phase in PHASES if phase in node.inputs), node.section]
    behind = [node, *node.inputs.values()]
    # The MPI under test goes on the paths last, and so ends up first.
    used = [*(each for one in behind for each in one.needs), *node.inputs.values()]
    return layered(scope, sections, [outcomes[each.id] for each in used], registry)


def details_section(scope: Scope, node: Node) -> str | None:
    """The `[MPI Details]` that launches a run section's tests. Without any MPI, they are started directly."""
    choosers = [scope.at(node.section)]
    choosers += [scope.at(node.inputs[phase].section) for phase in ("mpi_install", "mpi_get") if phase in node.inputs]
    known = [each for each in map(heading, scope.sections()) if each.kind == "mpi_details" and not each.disabled]
    for chooser in choosers:
        if name := chooser.get("mpi_details").strip():
            if section := find_section(scope.sections(), "mpi_details", name):
                return section
            hint = did_you_mean(name, [each.name for each in known])
            raise ConfigError(f"there is no section [MPI Details: {name}]{hint}", chooser.origin("mpi_details"))
    if len(known) == 1:
        return known[0].section
    if known or "mpi_install" in node.inputs:
        message = f"[{node.section}] has no launcher: name an [MPI Details] section with `mpi_details`"
        raise ConfigError(message, choosers[-1].origin())
    return None
