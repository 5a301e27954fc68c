"""Whether a node runs, once everything that it waits for has ended."""

from __future__ import annotations

import shutil
from collections.abc import Mapping

from mttpy.api import Cancelled, Outcome, Scope, Skip, parse_lines
from mttpy.plan.graph import Node
from mttpy.plan.keys import CONDITIONS
from mttpy.plan.values import condition, means_yes

_ENDINGS = {"fail": "failed", "unstable": "is unstable", "skip": "was skipped", "cancelled": "was cancelled"}


class NotWanted(Skip):
    """The INI itself says that the node should not run this time."""


def admit(scope: Scope, node: Node, outcomes: Mapping[str, Outcome], written_when: str) -> None:
    """Raise if the node is not to run. `written_when` is the unevaluated text of its `when`."""
    if node.error:
        raise node.error
    if node.skip:
        raise Skip(f"not run: {node.skip}")
    when = scope.get("when").strip().lower() if written_when.strip() else "success"
    _require_parents(node, outcomes, regardless=when in ("always", "failure"))
    if means_yes(scope.get("skip_section")):
        raise NotWanted("skip_section is set")
    if when == "failure" and not any(outcomes[each.id].status in ("fail", "unstable") for each in node.ancestors()):
        raise NotWanted("nothing failed")
    if when == "changed" and not any(outcomes[each.id].changed for each in node.parents):
        raise NotWanted("nothing changed")
    if when not in CONDITIONS and not condition(scope, "when", written_when):
        raise NotWanted(f"`when` is false ({scope.origin('when')})")


def check_requirements(scope: Scope) -> None:
    for line in parse_lines(scope.get("requires")):
        reason, colon, value = line.rpartition(": ") if ": " in line else line.partition(":")
        if colon and not means_yes(value):
            raise NotWanted(f"requires {reason.strip()}")
        if not colon and not shutil.which(line, path=scope.context.env.get("PATH")):
            raise NotWanted(f"requires {line}, which is not on PATH")


def _require_parents(node: Node, outcomes: Mapping[str, Outcome], regardless: bool) -> None:
    for parent in node.inputs.values():
        _require_pass(parent, outcomes[parent.id])
    passing = {parent.section for parent in node.needs if outcomes[parent.id].status == "pass"}
    for parent in () if regardless else node.needs:
        outcome = outcomes[parent.id]
        # A matrix cell that does not apply here holds nothing back, if another cell passed.
        if parent.section not in passing or outcome.status != "skip" or outcome.reason.startswith("not run: "):
            _require_pass(parent, outcome)


def _require_pass(parent: Node, outcome: Outcome) -> None:
    if outcome.status == "pass":
        return
    if outcome.status == "cancelled":
        raise Cancelled(outcome.reason)
    if outcome.reason.startswith("not run: "):  # name the first cause, not the chain
        raise Skip(outcome.reason)
    because = f": {outcome.reason}" if outcome.status == "skip" else ""
    raise Skip(f"not run: [{parent.section}] {_ENDINGS[outcome.status]}{because}")
