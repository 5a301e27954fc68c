"""Whether a section runs, once everything that it waits for has ended. Each function raises if it does not."""

from __future__ import annotations

import shutil
from collections.abc import Mapping

from mttpy.api import Cancelled, MttError, Outcome, Scope, Section, parse_lines
from mttpy.config.conditions import means_yes
from mttpy.plan.graph import Node
from mttpy.plan.keys import CONDITIONS
from mttpy.plan.values import check_condition

from .verdict import Blocked, NotWanted

_ENDINGS = {"fail": "failed", "unstable": "is unstable", "skip": "was skipped"}


def check_needs_and_when(scope: Scope, written: Section, node: Node, outcomes: Mapping[str, Outcome]) -> None:
    if node.error:
        raise node.error
    if node.skip:
        raise Blocked(f"not run: {node.skip}")
    when = "success"
    if written.get("when", "").strip():
        when = scope.replace(deciding=True).get("when").strip().lower()
    for parent in node.inputs.values():
        _require_pass(parent, outcomes[parent.id])
    if when not in ("always", "failure"):
        _require_needs(node, outcomes)
    if means_yes(scope.get("skip_section")):
        raise NotWanted("skip_section is set")
    if when == "failure" and not any(outcomes[each.id].status in ("fail", "unstable") for each in node.ancestors()):
        raise NotWanted("nothing failed")
    if when == "changed" and not any(outcomes[each.id].changed for each in node.parents):
        raise NotWanted("nothing changed")
    if when not in CONDITIONS:
        check_condition(written, "when")
        if not means_yes(when):
            raise NotWanted(f"`when` is false ({scope.origin('when')})")


def check_requires(scope: Scope) -> None:
    for line in parse_lines(scope.get("requires")):
        reason, colon, value = line.rpartition(": ")
        if not colon:
            reason, colon, value = line.partition(":")
        if colon and not means_yes(value):
            raise NotWanted(f"requires {reason.strip()}")
        if not colon and not shutil.which(line, path=scope.context.env.get("PATH")):
            raise NotWanted(f"requires {line}, which is not on PATH")


def check_still_fits(node: Node, earlier: Outcome, outcomes: Mapping[str, Outcome]) -> None:
    """Can an earlier run's product stand in for a section that is left out now?"""
    if earlier.status == "fail":
        raise MttError(f"it failed in an earlier run: {earlier.reason}")
    for parent in node.inputs.values():
        now = outcomes[parent.id]
        is_credited = not parent.known or parent.phase == "mpi_install"  # this run's results would name it
        if is_credited and now.status == "pass" and earlier.inputs.get(parent.id, now.fingerprint) != now.fingerprint:
            raise MttError(f"it is left out, but was built before [{parent.section}] changed; build it again")


def _require_needs(node: Node, outcomes: Mapping[str, Outcome]) -> None:
    """A matrix cell that does not apply here holds nothing back, if another cell of its section passed."""
    passing = {parent.section for parent in node.needs if outcomes[parent.id].status == "pass"}
    for parent in node.needs:
        outcome = outcomes[parent.id]
        does_not_apply = outcome.status == "skip" and outcome.cause != "dependency"
        if not (does_not_apply and parent.section in passing):
            _require_pass(parent, outcome)


def _require_pass(parent: Node, outcome: Outcome) -> None:
    if outcome.status == "pass":
        return
    if outcome.status == "cancelled":
        raise Cancelled(outcome.reason)
    if outcome.cause == "dependency":  # name the first cause, not the chain
        raise Blocked(outcome.reason)
    reason = f"not run: [{parent.section}] {_ENDINGS[outcome.status]}"
    if outcome.status == "skip":
        reason += f": {outcome.reason}"
    raise Blocked(reason)
