"""Calling modules outside a run, as `mttpy report` and plugin tests do."""

from __future__ import annotations

import contextlib
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

from mttpy.api import RunInfo, Step
from mttpy.loading import open_project
from mttpy.plan.environment import edited
from mttpy.plan.options import Options
from mttpy.plan.project import Project
from mttpy.plan.secrets import learn_computed_secrets
from mttpy.run.listener import Listener
from mttpy.run.services import Services
from mttpy.store.history import History


class Standalone(NamedTuple):
    project: Project
    services: Services
    log: Path  # temporary

    def step(self, section: str) -> Step:
        scope = self.project.scope
        return Step(scope.replace(env=edited(scope), section=section).at(section), self.log, self.services, [])

    def call(self, hook: str, section: str, **arguments: Any) -> Any:
        """Call a hook of the module that the section names."""
        return self.services.call(hook, self.step(section), **arguments)


@contextlib.contextmanager
def standalone(
    ini: str | Path, options: Options, listener: Listener | None = None, *, text: str | None = None
) -> Iterator[Standalone]:
    """`text` stands in for the file's content."""
    with (
        open_project(ini, options, listener or Listener(), text=text) as project,
        tempfile.TemporaryDirectory() as logs,
    ):
        learn_computed_secrets(project)
        history = History(project.scope.context.scratch / "history")
        services = Services(project.registry, history, RunInfo("~", 0, str(project.document.path)))
        yield Standalone(project, services, Path(logs, "step.log"))
        for _, action in reversed(services.endings):
            action()
