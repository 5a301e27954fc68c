"""Work that belongs to the run and to no section, such as the hooks of `[MTT]`."""

from __future__ import annotations

import contextlib
import time
from collections.abc import Iterator
from pathlib import Path

from mttpy.api import Result, Scope, Stage, Step, digest, file_name
from mttpy.plan.project import Project

from .failures import describe, explain
from .ini_hooks import run_hook
from .listener import Listener
from .recorder import Recorder
from .services import Services


class Chores:
    def __init__(
        self, project: Project, recorder: Recorder, services: Services, listener: Listener, logs: Path
    ) -> None:
        self.failed: list[str] = []
        self._project = project
        self._recorder = recorder
        self._services = services
        self._listener = listener
        self._logs = logs

    @contextlib.contextmanager
    def attend(self, name: str, scope: Scope) -> Iterator[Step]:
        """An exception in the block goes no further: it becomes a result, and the name joins `failed`."""
        step, identity, started = self._step(name, scope), digest("MTT", name), time.time()
        try:
            yield step
        except Exception as error:
            result = Result(identity, "step", "MTT", name, "error", node=identity, started=started)
            result = explain(result, error, step.log, self._project.supervisor)
            self._recorder.stage(Stage(identity, "MTT"))
            self._listener.planned(1, 0)
            self._recorder.result(result._replace(duration=time.time() - started))
            self.failed.append(name)

    def clean_up(self, hook: str, scope: Scope, timeout: float | None = None) -> None:
        """Run a hook after the journal has ended, when its failure can only be a warning."""
        step = self._step(hook, scope).shielded()
        try:
            end = run_hook(step, self._project.document, hook, timeout=timeout)
        except Exception as error:
            step.context.warn(f"{hook}: {describe(error)}")
        else:
            if end.problem and end.exit:
                step.context.warn(f"{end.problem}; see {step.log}")

    def _step(self, name: str, scope: Scope) -> Step:
        return Step(scope, self._logs / f"{file_name(name)}.log", self._services, [])
