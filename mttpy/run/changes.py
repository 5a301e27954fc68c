"""For `when = changed`: a change stays one until the section, and all that follows it, has passed with it."""

from __future__ import annotations

import contextlib
from collections.abc import Mapping, Sequence
from pathlib import Path

from mttpy.api import MttError, Outcome, digest, write_atomically
from mttpy.plan.environment import edited
from mttpy.plan.fingerprint import helper_texts, inputs_fingerprint, section_texts
from mttpy.plan.graph import Node
from mttpy.store.scratch import PRODUCT_RECORDS, own

from .context import Run

_OTHER_CONDITIONS = ("", "success", "failure", "always")


class Changes:
    """Keeps a file for each such section, with a digest of what it last passed with."""

    def __init__(self, run: Run) -> None:
        self._run = run
        self._folder = run.scope.context.scratch / PRODUCT_RECORDS / "tested"
        self._untested: dict[str, str] = {}  # by node: what to note if it passes

    def seen_by(self, node: Node, outcomes: Mapping[str, Outcome]) -> Mapping[str, Outcome]:
        """The outcomes, with the node's parents marked as changed unless it has passed with them as they are."""
        written = self._run.project.document[node.section]
        if not node.parents or written.get("when", "").strip().lower() in _OTHER_CONDITIONS:
            return outcomes
        parents = {parent.id: outcomes[parent.id] for parent in node.parents}
        fingerprints = [parents[key].fingerprint for key in sorted(parents)]
        inputs = digest(sorted(written.items()), fingerprints, self._named_files(node))
        note = inputs + self._run.choice.identity  # a pass of only some tests counts only for that same choice
        path = self._path(node.id)
        is_new = self._run.settings.force or any(outcome.changed for outcome in parents.values())
        is_new = is_new or self._run.project.options.in_gate  # a gate asks for a test that it needs to see
        with contextlib.suppress(FileNotFoundError):
            if not is_new and path.read_text(errors="replace") in (inputs, note):
                return outcomes
            path.unlink()
        self._untested[node.id] = note
        return {**outcomes, **{key: outcome._replace(changed=True) for key, outcome in parents.items()}}

    def note_passes(self, nodes: Sequence[Node], outcomes: Mapping[str, Outcome]) -> None:
        """At the end of a run that went through all its nodes, which come each after its parents."""
        unproven = {key for key, outcome in outcomes.items() if outcome.status not in ("pass", "skip")}
        if unproven:
            unproven |= {key for key, outcome in outcomes.items() if outcome.cause == "dependency"}
        for node in reversed(nodes):
            if node.id in unproven:
                unproven.update(parent.id for parent in node.parents)
        for key, note in self._untested.items():
            if outcomes[key].status == "pass" and key not in unproven:
                own(self._folder)
                write_atomically(self._path(key), note)

    def _named_files(self, node: Node) -> str:
        document = self._run.project.document
        scope = self._run.scope.at(node.section).replace(dry=True, variables=dict(node.cell))
        scope = scope.replace(cwd=scope.context.scratch / "steps")
        wdir = ""
        with contextlib.suppress(MttError):  # it is known only once the section runs
            wdir = scope.get("wdir")
            scope = scope.replace(env=edited(scope))
        texts = [*section_texts(scope, document, node.section), *helper_texts(scope, document, [node.section])]
        return inputs_fingerprint({wdir: texts}, [], scope.context, self._run.project.hooks.schedulers())

    def _path(self, node_id: str) -> Path:
        return self._folder / digest(str(self._run.project.document.path), node_id)
