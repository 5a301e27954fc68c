"""The one way into the journal, and to the listener and plugins that hear of results. Secrets are masked here."""

from __future__ import annotations

import itertools
import threading
from collections.abc import Mapping
from pathlib import Path

from mttpy.api import Result, RunInfo, RunView, Stage, Try, write_atomically
from mttpy.plan.project import Project
from mttpy.process.secrets import secrets_in
from mttpy.store.journal import Journal, State

from .listener import Listener

_FREE_TEXT = ("argv", "params", "command", "notes", "env", "variables", "info")
_QUOTING_OUTPUT = ("", "output", "plugin")  # the causes whose reasons are not mttpy's own words
_SYNC_EVERY = 1.0


class Recorder:
    """Any thread may call it."""

    def __init__(self, project: Project, journal: Journal, listener: Listener) -> None:
        self.folder = journal.fold.folder
        self.logs = self.folder / "logs"
        self.logs.mkdir(exist_ok=True)
        self._journal = journal
        self._listener = listener
        self._hooks = project.hooks
        self._warn = project.scope.context.warn
        self._secrets = project.supervisor.secrets
        self._stop = project.supervisor.stop
        self._lock = threading.Lock()
        launched = sum(result.phase == "test_run" and not result.parent for result in self.results.values())
        self._launch_numbers = itertools.count(launched + 1)

    @property
    def info(self) -> RunInfo:
        assert self._journal.fold.info
        return self._journal.fold.info

    @property
    def results(self) -> Mapping[str, Result]:
        return self._journal.fold.results

    @property
    def stages(self) -> Mapping[str, Stage]:
        return self._journal.fold.stages

    def view(self) -> RunView:
        with self._lock:
            return self._journal.fold.view()

    def next_launch_number(self) -> int:
        return next(self._launch_numbers)

    def update_info(self, info: RunInfo) -> None:
        self._journal.add_info(info)

    def notice(self, text: str) -> None:
        self._listener.notice(text)

    def planned(self, count: int, estimate: float = 0) -> None:
        self._listener.planned(count, estimate)

    def stage(self, stage: Stage) -> None:
        with self._lock:
            self._journal.add_stage(self._secrets.mask_fields(stage, ["env"]))

    def started(self, result: Result, show_output: bool) -> None:
        self._listener.started(self._masked(result), show_output)

    def result(self, result: Result, final: bool = True) -> None:
        """One that is not `final` is journalled all the same, in case its retry never comes."""
        if result.variables:
            self._learn_captured_secrets(result)
        result = self._masked(result)
        with self._lock:
            self._journal.add_result(result)
            if self._journal.problem:
                self._stop.request(self._journal.problem, now=True)
            if final:
                self._listener.finished(result)
                self._hooks.result(result, self._warn)
            else:
                self._listener.retrying(result)

    def amend(self, result: Result) -> None:
        """Replace a result of which everyone has heard already."""
        with self._lock:
            self._journal.add_result(self._masked(result))

    def flush(self) -> None:
        """Call it often: it goes to the disk about once a second."""
        self._journal.sync(older_than=_SYNC_EVERY)

    def end(self, state: State, reason: str) -> None:
        self._journal.end(state, self._secrets.redact_message(reason))
        self._journal.sync()

    def _learn_captured_secrets(self, result: Result) -> None:
        """Its log was written before they were known."""
        captured = list(secrets_in(result.variables))
        for secret in captured:
            self._secrets.add(secret)
        for log in (result.log, result.files.get("stderr")):
            if captured and log:
                text = Path(log).read_text(errors="surrogateescape")
                write_atomically(Path(log), self._secrets.redact(text).encode(errors="surrogateescape"))

    def _masked(self, result: Result) -> Result:
        """Most results hold no secret, and one look at all their text costs a fifth of masking each field."""
        texts = [result.name, result.reason, result.argv, result.command, result.executable, *result.notes]
        for mapping in (result.params, result.env, result.variables, result.info):
            texts += map(str, mapping.values())
        texts += {text for metric in result.metrics for text in (metric.name, metric.unit)}
        secrets = self._secrets
        if not result.tries and not secrets.occur_in(*texts):
            return result
        if result.parent:
            result = secrets.mask_fields(result, ["name", "reason"])
        return secrets.mask_fields(result, _FREE_TEXT)._replace(
            name=secrets.redact_message(result.name),
            executable=secrets.redact_message(result.executable),
            reason=self._masked_reason(result),
            metrics=tuple(secrets.mask_fields(each, ["name", "unit"]) for each in result.metrics),
            tries=tuple(each._replace(reason=self._masked_reason(each)) for each in result.tries),
        )

    def _masked_reason(self, result: Result | Try) -> str:
        if result.cause in _QUOTING_OUTPUT:
            return self._secrets.redact(result.reason)
        return self._secrets.redact_message(result.reason)
