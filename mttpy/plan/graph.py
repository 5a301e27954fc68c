"""From sections to nodes: one for each pairing of a section with its inputs and matrix cell."""

from __future__ import annotations

import random
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from typing import NamedTuple, cast

from mttpy.api import (
    EMPTY,
    TEST_PHASES,
    TITLES,
    Choices,
    ConfigError,
    Heading,
    Outcome,
    Phase,
    Scope,
    digest,
    heading,
    parse_names,
)
from mttpy.config.binding import MissingKey
from mttpy.config.conditions import means_yes
from mttpy.store.products import Recipe

from .keys import LinkKeys
from .matrix import cells
from .parents import Parents
from .recipe import recipe_digest
from .sections import PHASES, PRODUCT_PHASES, Selection

_RUNS_AFTER_TROUBLE = ("always", "failure")


class Node(NamedTuple):
    id: str
    phase: Phase
    section: str
    name: str
    inputs: Mapping[str, Node] = EMPTY  # the gets, install and build behind it, by phase
    needs: tuple[Node, ...] = ()
    cell: Choices = ()  # its own and its inputs' matrix values
    labels: Choices = ()  # the inputs that tell it from the section's other nodes
    known: Outcome | None = None  # from an earlier run; the node then does nothing
    skip: str = ""
    error: ConfigError | None = None

    @property
    def parents(self) -> tuple[Node, ...]:
        return (*self.inputs.values(), *self.needs)

    @property
    def params(self) -> dict[str, str]:
        return dict(self.labels + self.cell)

    @property
    def mpi(self) -> str:
        if self.phase == "mpi_install":
            return self.name
        if install := self.inputs.get("mpi_install"):
            return install.name
        return ""

    @property
    def mpi_get(self) -> str:
        if get := self.inputs.get("mpi_get"):
            return get.name
        return ""

    def ancestors(self) -> list[Node]:
        """Each once, a node after its own ancestors."""
        return in_order(self.parents)

    def __repr__(self) -> str:
        return f"<[{self.section}] {self.id}>"


def in_order(nodes: Iterable[Node]) -> list[Node]:
    """The nodes and their ancestors, each once and after its own ancestors."""
    found: dict[str, Node] = {}
    stack = [(node, False) for node in nodes][::-1]
    while stack:
        node, is_due = stack.pop()
        if is_due:
            found[node.id] = node
        elif node.id not in found:
            stack.append((node, True))
            stack += [(parent, False) for parent in reversed(node.parents)]
    return list(found.values())


def only_for(wanted: Collection[str], nodes: Sequence[Node], scope: Scope) -> list[Node]:
    """Every node is skipped but these, those behind them and, if any of them tests, the steps that always run."""
    kept = in_order(node for node in nodes if node.id in wanted)
    if any(node.phase in TEST_PHASES for node in kept):
        steps = [node for node in nodes if node.phase == "step" and not node.error]
        kept += [node for node in steps if written_condition(scope.at(node.section)) == "always"]
    ids = {node.id for node in kept}
    return [node if node.id in ids else node._replace(skip="it is not asked for", error=None) for node in nodes]


class _Unmade(Exception):
    """These sections' nodes must be made first. A long chain of needs is too deep for recursion."""

    def __init__(self, sections: Sequence[Heading]) -> None:
        self.sections = sections


class _Absent(Exception):
    """A section has nothing to build on; the text says why."""


class Graph:
    """`nodes` come in the order of a serial run, each after its parents."""

    def __init__(
        self,
        scope: Scope,
        selection: Selection,
        earlier_outcome: Callable[[str, Callable[[Recipe], bool] | None], Outcome | None],
        broken: Mapping[str, ConfigError] = EMPTY,
    ) -> None:
        self._scope = scope
        self._selection = selection
        self._earlier_outcome = earlier_outcome
        self._broken = broken
        self._parents = Parents(scope, selection)
        self._headings = [found for found in map(heading, scope.sections()) if found.kind in (*PHASES, "step")]
        self._nodes: dict[str, list[Node]] = {}
        self._absent: dict[str, str] = {}  # why a section has no nodes
        self._visiting: dict[str, None] = {}
        self._by_name: dict[tuple[str, str], list[Heading]] = defaultdict(list)
        for found in self._headings:
            self._by_name[found.kind, found.name.lower()].append(found)

    def nodes(self, shuffle: random.Random | None = None) -> list[Node]:
        ranks: dict[Heading, int] = {}
        latest_phase = -1
        for found in self._headings:
            if found.kind in PHASES:
                ranks[found] = PHASES.index(found.kind)
                latest_phase = max(latest_phase, ranks[found])
            else:  # a step runs where it stands in the file
                ranks[found] = latest_phase
        order = sorted((found for found in ranks if not self._selection.leaves_out(found)), key=ranks.__getitem__)
        if shuffle:
            runs = [found for found in order if found.kind == "test_run"]
            shuffle.shuffle(runs)
            for place, found in enumerate(order):
                if found.kind == "test_run":
                    order[place] = runs.pop()
        self._make_all(order)
        return in_order(self._of(order))

    def _make_all(self, sections: Sequence[Heading]) -> None:
        stack = list(reversed(sections))
        while stack:
            found = stack[-1]
            self._visiting[found.section] = None
            try:
                if found.section not in self._nodes:
                    self._nodes[found.section] = self._make(found)
            except _Unmade as unmade:
                stack += reversed(unmade.sections)
            else:
                del self._visiting[stack.pop().section]

    def _of(self, sections: Sequence[Heading]) -> list[Node]:
        for found in sections:
            if found.section in self._visiting:
                circle = " -> ".join(f"[{section}]" for section in (*self._visiting, found.section))
                raise ConfigError(f"these sections need each other: {circle}", self._at(found).origin("needs"))
        if unmade := [found for found in sections if found.section not in self._nodes]:
            raise _Unmade(unmade)
        return [node for found in sections for node in self._nodes[found.section]]

    def _make(self, found: Heading) -> list[Node]:
        left_out = self._selection.leaves_out(found)
        lone = Node(
            id=digest(found.kind, found.name.lower()),
            phase=cast(Phase, found.kind),
            section=found.section,
            name=found.name,
        )
        nodes: list[Node]
        try:
            if found.section in self._broken:
                raise self._broken[found.section]
            if found.disabled or (left_out and found.kind not in PRODUCT_PHASES):
                nodes = []
            elif _skipped_for_certain(self._at(found)):
                nodes = []
                left_out = "has skip_section set"
            elif dormant := self._parents.why_dormant(found):
                self._absent[found.section] = f"[{found.section}] {dormant}"
                return _dormant(lone, dormant)
            else:
                nodes = list(self._expand(found, lone))
        except _Absent as absent:
            nodes = [lone._replace(skip=str(absent))]
        except ConfigError as error:
            nodes = [lone._replace(error=error)]
        if left_out:
            nodes = [_as_known(node, known) for node in nodes if (known := self._earlier(node))]
        self._absent[found.section] = f"[{found.section}] {left_out or 'has nothing to do'}"
        return nodes

    def _earlier(self, node: Node) -> Outcome | None:
        """What stands in for a section that is left out. A borrowed one has only a name to go by."""
        latest = self._earlier_outcome(node.id, None)
        if latest is None or node.section in self._selection.borrowed:
            return latest
        own = self._earlier_outcome(node.id, lambda each: each.digest == recipe_digest(self._scope, node, each))
        reason = "it is left out, but was last made with other settings; make it again"
        return own or Outcome("skip", reason=reason, cause="config")

    def _expand(self, found: Heading, lone: Node) -> Iterator[Node]:
        scope = self._at(found)
        pairings = self._pairings(found)
        varying = [phase for phase in PHASES if len({each[phase].name for each in pairings if phase in each}) > 1]
        for inputs in pairings:
            inherited = tuple(dict.fromkeys(pair for node in inputs.values() for pair in node.cell))
            labels = tuple(
                (phase, inputs[phase].name) for phase in varying if phase != "mpi_install" and phase in inputs
            )
            for own in cells(scope.replace(variables=dict(inherited))):
                cell = tuple(dict.fromkeys(inherited + own))
                if len(dict(cell)) == len(cell):  # no axis has two values
                    identity = digest(lone.id, sorted(node.id for node in inputs.values()), sorted(cell))
                    node = lone._replace(id=identity, inputs=inputs, cell=cell, labels=labels, skip=_unreached(inputs))
                    yield self._with_needs(found, node, scope.replace(variables=dict(cell)))

    def _pairings(self, found: Heading) -> list[dict[str, Node]]:
        if found.kind not in ("mpi_install", "test_build", "test_run"):
            return [{}]
        scope = self._at(found)
        links = scope.bind(LinkKeys)
        if found.kind == "mpi_install":
            return [{"mpi_get": get} for get in self._linked(scope, "mpi_get", links.mpi_get)]
        if found.kind == "test_run" and links.test_build:
            if _names(links.mpi_install) != ["none"]:
                for name in links.mpi_install:
                    self._named(scope, "mpi_install", "mpi_install", name)  # raises if there is no such section
            builds = self._linked(scope, "test_build", links.test_build)
            pairings = [{**build.inputs, "test_build": build} for build in builds]
        else:
            pairings = [{**install.inputs, "mpi_install": install} for install in self._mpis(scope, links)] or [{}]
        if found.kind == "test_build":
            gets = self._linked(scope, "test_get", links.test_get)
            pairings = [{**pairing, "test_get": get} for get in gets for pairing in pairings]
        wanted = [pairing for pairing in pairings if _wanted(pairing, links)]
        if not wanted:
            raise _Absent("its skip_mpi_get, skip_mpi_install or mpi_install leaves no MPI")
        return wanted

    def _mpis(self, scope: Scope, links: LinkKeys) -> list[Node]:
        """The installs under test. One that another needs is a library."""
        if _names(links.mpi_install) == ["none"]:
            return []
        if links.mpi_install:
            return self._linked(scope, "mpi_install", links.mpi_install)
        if not any(found.kind == "mpi_install" for found in self._headings):
            return []
        installs = self._linked(scope, "mpi_install", ["all"])
        libraries = {needed.id for install in installs for needed in install.needs}
        return [install for install in installs if install.id not in libraries]

    def _linked(self, scope: Scope, kind: str, names: Sequence[str]) -> list[Node]:
        if not names:
            raise MissingKey(f"[{scope.section}] needs the key '{kind}'", scope.origin())
        sections = [found for name in names for found in self._named(scope, kind, kind, name)]
        nodes = {node.id: node for node in self._of(sections)}
        if not nodes:
            reasons = "; ".join(self._absent[found.section] for found in sections)
            raise _Absent(reasons or f"there is no [{TITLES[kind]}] section that its {kind} names")
        return list(nodes.values())

    def _named(self, scope: Scope, key: str, kind: str, name: str) -> list[Heading]:
        if name.lower() != "all" and (named := self._by_name.get((kind, name.lower()))):
            return [found for found in named if not found.disabled] or named
        if name.lower() == "all":
            return [found for found in self._headings if found.kind == kind]
        if self._selection.awaits_restart:
            raise _Absent(f"[{TITLES[kind]}: {name}] comes from restart_file, which is not there yet")
        if key == kind and self._parents.was_removed(scope, kind, name):
            return []
        raise self._parents.no_section(scope, key, kind, name)

    def _with_needs(self, found: Heading, node: Node, scope: Scope) -> Node:
        """A node waits for those nodes of a needed section that agree with it on the MPI and on every shared axis."""
        regardless = written_condition(scope) in _RUNS_AFTER_TROUBLE
        sections = []
        for name in map(heading, parse_names(scope.get("needs"))):
            if name.kind and name.kind not in (*PHASES, "step"):
                raise ConfigError(f"needs: [{name.section}] is not something that runs", scope.origin("needs"))
            sections += self._named(scope, "needs", name.kind or "step", name.name)
        if regardless and not sections:
            sections = self._headings[: self._headings.index(found)]
        needs = self._of(sections)
        absent = [section for section in sections if not self._nodes[section.section]]
        if absent and not regardless and not self._selection.leaves_out(found):
            return node._replace(skip=self._absent[absent[0].section])
        return node._replace(needs=tuple(other for other in needs if agree(node, other)))

    def _at(self, found: Heading) -> Scope:
        return self._scope.at(found.section).replace(phase=found.kind, section=found.section)


def _names(names: Sequence[str]) -> list[str]:
    return [name.lower() for name in names]


def _dormant(lone: Node, reason: str) -> list[Node]:
    """Tests that do not run are a result. An install or build has no node, so that `all` does not find it."""
    if lone.phase == "test_run":
        return [lone._replace(skip=f"it {reason}")]
    return []


def _unreached(inputs: Mapping[str, Node]) -> str:
    """Why one of the inputs will not be made, or nothing."""
    return next((node.skip for node in inputs.values() if node.skip and not node.known), "")


def _as_known(node: Node, known: Outcome) -> Node:
    """It waits for no step, but keeps the libraries that it was built on."""
    return node._replace(known=known, needs=tuple(each for each in node.needs if each.phase in PRODUCT_PHASES))


def written_condition(scope: Scope) -> str:
    """The word in `when`; a funclet there is evaluated only once its needs have ended."""
    return scope.replace(dry=True).get("when", "success").strip().lower()


def _skipped_for_certain(scope: Scope) -> bool:
    """A `skip_section` that looks at files or runs commands is left until the section's turn."""
    first = scope.replace(dry=True).variants("skip_section")[0]
    return not first.volatile and means_yes(first.text)


def _wanted(pairing: Mapping[str, Node], links: LinkKeys) -> bool:
    def among(phase: str, names: Sequence[str]) -> bool:
        return phase in pairing and pairing[phase].name.lower() in _names(names)

    only = [name for name in links.mpi_install if name.lower() != "all"]
    return (
        not among("mpi_get", links.skip_mpi_get)
        and not among("mpi_install", links.skip_mpi_install)
        and (not only or "mpi_install" not in pairing or among("mpi_install", only))
    )


def agree(node: Node, other: Node) -> bool:
    """Are the two for the same MPI and matrix values, as far as both have any?"""
    cell = dict(node.cell)
    mpis = {each.inputs["mpi_install"].id for each in (node, other) if "mpi_install" in each.inputs}
    return len(mpis) < 2 and all(cell.get(axis, value) == value for axis, value in other.cell)
