"""What a node takes from its ancestors, found without walking a long chain anew for each of its links."""

from collections.abc import Iterator, Mapping
from functools import cached_property, partial

from mttpy.api import Install, Outcome

from .graph import Node, agree


class Ancestry:
    """For each node, the ancestors that hand on variables or an install."""

    def __init__(self) -> None:
        self._givers: dict[str, Mapping[str, Node]] = {}

    def add(self, node: Node, outcomes: Mapping[str, Outcome]) -> None:
        """Call it for each node, once its parents have ended."""
        givers: dict[str, Node] = {}
        for parent in node.parents:
            givers |= self._givers[parent.id]
            if outcomes[parent.id].variables or isinstance(outcomes[parent.id].product, Install):
                givers[parent.id] = parent
        self._givers[node.id] = givers

    def givers(self, node: Node) -> list[Node]:
        """Where two give the same name, the later wins: those of the node's own MPI and matrix cell."""
        return sorted(self._givers[node.id].values(), key=partial(agree, node))


class Needed(Mapping[str, Outcome]):
    """The outcomes of a node's ancestors by section, in lower case. Few nodes ask for them."""

    def __init__(self, node: Node, outcomes: Mapping[str, Outcome]) -> None:
        self._node = node
        self._outcomes = outcomes

    @cached_property
    def _by_section(self) -> dict[str, Outcome]:
        needed: dict[str, Outcome] = {}
        for each in sorted(self._node.ancestors(), key=partial(agree, self._node)):
            outcome = self._outcomes[each.id]
            earlier = needed.get(each.section.lower())
            if earlier and earlier.status != "pass":  # a section has passed only if all its nodes have
                outcome = outcome._replace(status=earlier.status)
            needed[each.section.lower()] = outcome
        return needed

    def __getitem__(self, section: str) -> Outcome:
        return self._by_section[section]

    def __iter__(self) -> Iterator[str]:
        return iter(self._by_section)

    def __len__(self) -> int:
        return len(self._by_section)
