"""The check before a run."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

from mttpy.api import ConfigError, Origin
from mttpy.plan.project import Project
from mttpy.plan.sections import MODULE_HOOKS, heading


class Problem(NamedTuple):
    origin: Origin
    message: str
    section: str  # as written; empty if it concerns the whole file
    is_error: bool = True

    def __str__(self) -> str:
        return f"{self.origin}: {self.message}"


def preflight(project: Project) -> Sequence[Problem]:
    """The mistakes in the sections that a run would use. Runs nothing."""
    problems = []
    for found in map(heading, project.document):
        scope = project.scope.at(found.section).replace(dry=True)
        if found.kind in MODULE_HOOKS and scope.has("module") and not project.selection.leaves_out(found):
            try:
                project.registry.module(scope.get("module"), MODULE_HOOKS[found.kind])
            except ConfigError as error:
                problems.append(Problem(scope.origin("module"), error.message, found.section))
    return problems
