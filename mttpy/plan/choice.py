"""Which of a section's launches a run takes, and in which order."""

from __future__ import annotations

import random
from collections.abc import Collection, Sequence

from mttpy.api import digest

from .arrange import sampled, shuffled
from .graph import Node, written_condition
from .jobs import JobPlan, Launch
from .keys import MttKeys
from .options import Options


class Choice:
    """`ids` holds tests, and stages that are wanted whole."""

    def __init__(self, nodes: Sequence[Node], options: Options, settings: MttKeys, ids: Collection[str] | None) -> None:
        self._settings = settings
        self._ids = ids
        self.narrowed: set[str] = set()  # the stages of which it has left out tests
        self.unasked: set[str] = set()  # the steps that run only to serve others, since -k does not match them
        # Tells this selection from others; empty if it is the whole INI.
        self.identity = ""
        if options.is_partial or options.only_new or settings.sample != "all":
            sections = (options.sections, options.no_sections, options.phases)
            self.identity = digest(sections, options.select, sorted(ids or ()), options.only_new, settings.sample)
        self.needed = {parent.id for node in nodes for parent in node.needs}
        self._matches = None
        if options.select:
            from .candidates import launch_matcher

            self._matches = launch_matcher(options.select)
        self.is_empty = ids is not None and not ids
        self._filters = ids is not None or self._matches is not None

    def __call__(self, node: Node, plan: JobPlan, launches: list[Launch], seed: int) -> list[Launch]:
        offered = launches
        if self._filters and not self._serves_others(node, plan):
            if self._ids is not None and node.id not in self._ids:
                launches = [launch for launch in launches if launch.job.id in self._ids]
            if matches := self._matches:
                launches = [launch for launch in launches if matches(node, plan, launch)]
        elif self._matches and not any(self._matches(node, plan, launch) for launch in launches):
            self.unasked.add(node.id)
        if self._settings.sample == "pairwise" and self._ids is None:
            launches = sampled(launches)
        if len(launches) < len(offered):
            if self._ids is not None and any(launch.case.after for launch in launches):
                from .order import with_predecessors

                launches = with_predecessors(launches, offered)
            if any(launch.case.setups or launch.case.cleanups for launch in launches):
                from .order import with_their_fixtures

                launches = with_their_fixtures(launches, offered)
            self.narrowed.add(node.id)
        levels = plan.keys.shuffle_tests
        if levels is None:
            levels = self._settings.shuffle_tests
        if levels:
            launches = shuffled(launches, levels, random.Random(f"{seed} {node.id}"))
        return launches

    def _serves_others(self, node: Node, plan: JobPlan) -> bool:
        """A step that sets up for others or cleans up after them runs whichever tests are chosen."""
        return node.phase == "step" and (node.id in self.needed or written_condition(plan.scope) == "always")
