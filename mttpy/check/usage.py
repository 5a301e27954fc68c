"""Which sections a run would use."""

from __future__ import annotations

import contextlib
from collections.abc import Iterator

from mttpy.api import ConfigError, MttError, Origin, Scope, find_section, parse_names
from mttpy.config.conditions import means_yes
from mttpy.plan.environment import edited
from mttpy.plan.graph import Graph, Node
from mttpy.plan.launchers import launcher_module
from mttpy.plan.parents import Parents
from mttpy.plan.project import Project
from mttpy.plan.scopes import details_section

from .problem import Problem


class Usage:
    """`users` gives, for each section in use, the sections that a mistake in it would break."""

    def __init__(self, project: Project) -> None:
        self.users: dict[str, dict[str, None]] = {project.scope.section: {project.scope.section: None}}
        self.uncertain: set[str] = set()  # only their turn will tell whether they are skipped
        self.suffixes: set[tuple[str, str]] = set()  # an [MPI Details] section, and the X of an `exec:X` in use
        self.details: dict[str, str] = {}  # for each run section, its [MPI Details] if it has one
        self.problems: list[Problem] = []  # in how sections fit together
        self._document = project.document
        self._registry = project.registry
        self._chosen: dict[tuple[str, ...], str | None] = {}
        self._scope = project.scope.replace(dry=True)
        with contextlib.suppress(MttError):  # the check of [MTT] reports it
            self._scope = self._scope.replace(env=edited(self._scope))
        self.parents = Parents(self._scope, project.selection)
        for node in self._nodes(project):
            if not node.skip and not node.known:
                self._add(node)
        for section in project.reporters():
            if not self.is_skipped(self._scope.at(section)):
                self._use(section, section)

    def _nodes(self, project: Project) -> list[Node]:
        untranslated = {section.name: section.errors[0] for section in project.document.values() if section.errors}
        try:
            return Graph(self._scope, project.selection, project.products.get, untranslated).nodes()
        except ConfigError as error:
            self._note(error, "")
            return []

    def _add(self, node: Node) -> None:
        scope = self._scope.at(node.section).replace(variables=dict(node.cell))
        if node.error:
            self._note(node.error, node.section)
        if self.is_skipped(scope):
            return
        self._use(node.section, node.section)
        if any(parent.section in self.uncertain for parent in node.parents):
            self.uncertain.add(node.section)
        try:
            for section in self._helpers(scope):
                self._use(section, node.section)
            if node.phase == "test_run" and not node.error:
                details = self._details(scope, node)
                self.details[node.section] = details or ""
                if details:
                    self._use(details, node.section)
                    self._check_launcher(scope, details)
        except ConfigError as error:
            self._note(error, node.section)

    def _details(self, scope: Scope, node: Node) -> str | None:
        """Finding it reads every section's name, so it is done once for all the nodes that choose alike."""
        choice = (scope.get("mpi_details"), *(each.section for each in node.inputs.values()))
        if choice not in self._chosen:
            self._chosen[choice] = details_section(scope, node)
        return self._chosen[choice]

    def is_skipped(self, scope: Scope) -> bool:
        with contextlib.suppress(ConfigError):  # the key's own check reports it
            if not (first := scope.variants("skip_section")[0]).volatile:
                return means_yes(first.text)
            self.uncertain.add(scope.section)
        return False

    def _helpers(self, scope: Scope, depth: int = 0) -> Iterator[str]:
        """Its services and wrappers, and their wrappers."""
        if depth == 2:
            return
        for kind in ("service", "wrapper"):
            for name in parse_names(scope.get(f"{kind}s")):
                if section := find_section(scope.sections(), kind, name):
                    yield section
                    yield from self._helpers(scope.at(section), depth + 1)

    def _check_launcher(self, scope: Scope, details: str) -> None:
        variant = scope.get("mpi_details_exec").strip().lower()
        self.suffixes.add((details, variant))
        launcher_module(scope, details, variant and f":{variant}", self._registry)

    def _use(self, section: str, user: str) -> None:
        self.users.setdefault(section, {})[user] = None

    def _note(self, error: ConfigError, section: str) -> None:
        if not self._is_known_only_in_a_run(error.origin):  # else it is about a stand-in for the value
            self.problems.append(Problem.of(error, self._scope.at(section).origin(), section))

    def _is_known_only_in_a_run(self, origin: Origin | None) -> bool:
        """Of the key that was written there."""
        for section in self._document.values():
            for key, entry in section.entries.items():
                if entry.origin == origin:
                    with contextlib.suppress(ConfigError):
                        return self._scope.at(section.name).variants(key)[0].volatile
        return False
