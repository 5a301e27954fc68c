"""Calling modules outside a run, as `mttpy report` and plugin tests do."""

import contextlib
import os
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
from mttpy.run.core import RunCore
from mttpy.run.listener import Listener


class Standalone(NamedTuple):
    project: Project
    core: RunCore
    log: Path  # temporary

    def step(self, section: str) -> Step:
        scope = self.project.scope
        return Step(
            scope=scope.replace(env=edited(scope), section=section).at(section), log=self.log, core=self.core, notes=[]
        )

    def call(self, hook: str, section: str, **arguments: Any) -> Any:
        """Call a hook of the module that the section names."""
        return self.core.call(hook, self.step(section), **arguments)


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
        # This id sorts after every run's.
        info = RunInfo(id="~", started=0, ini=str(project.document.path), host=os.uname().nodename)
        core = RunCore(project.registry, project.history(project.settings()), lambda: info)
        yield Standalone(project, core, Path(logs, "step.log"))
        for _, action in reversed(core.endings):
            action()
