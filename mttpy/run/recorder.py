"""The one way into the journal: masks secrets, and tells the listener and the plugins."""

from __future__ import annotations

import threading
from collections.abc import Mapping
from typing import Any

from mttpy.api import MttError, Result, RunView, Stage
from mttpy.plan.project import Project
from mttpy.process.secrets import Secrets
from mttpy.store.journal import Journal

from .listener import Listener

_FREE_TEXT = ("name", "reason", "argv", "params", "command", "executable", "notes", "env", "variables", "info")


class Recorder:
    def __init__(self, project: Project, journal: Journal, listener: Listener) -> None:
        self.journal = journal
        self._listener = listener
        self._secrets = project.supervisor.secrets
        self._stop = project.supervisor.stop
        self._observers = project.registry.plugins("mtt_result")
        self._lock = threading.Lock()

    @property
    def results(self) -> Mapping[str, Result]:
        return self.journal.fold.results

    def stage(self, stage: Stage) -> None:
        with self._lock:
            self.journal.add_stage(stage._replace(env=masked(stage.env, self._secrets)))

    def result(self, result: Result, final: bool = True) -> None:
        """One that is not `final` is journalled all the same, in case its retry never comes."""
        result = self.masked(result)
        with self._lock:
            self.journal.add_result(result)
            if self.journal.problem:
                self._stop.request(self.journal.problem, now=True)
            if not final:
                self._listener.retrying(result)
                return
            self._listener.finished(result)
            for observer in list(self._observers):
                try:
                    observer(result=result)
                except MttError as error:
                    self._listener.warning(self._secrets.redact(f"{error}; it is not called again"))
                    self._observers.remove(observer)

    def started(self, result: Result, show_output: bool) -> None:
        self._listener.started(self.masked(result), show_output)

    def masked(self, result: Result) -> Result:
        text = f"{result.name} {result.reason} {result.argv} {result.command} {result.executable}"
        for mapping in (result.params, result.env, result.variables, result.info):
            if mapping:
                text += " ".join(map(str, mapping.values()))
        if result.notes or self._secrets.redact(text) != text:
            return result._replace(**{field: masked(getattr(result, field), self._secrets) for field in _FREE_TEXT})
        return result

    def view(self) -> RunView:
        with self._lock:
            return self.journal.fold.view()


def masked(value: Any, secrets: Secrets) -> Any:
    if isinstance(value, Mapping):
        return {name: masked(item, secrets) for name, item in value.items()}
    if isinstance(value, tuple | list):
        return tuple(masked(item, secrets) for item in value)
    return secrets.redact(value) if isinstance(value, str) else value
