"""Calling the reporters. One that fails is named, and stops no other."""

from __future__ import annotations

import contextlib
import time
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path

from mttpy.analysis.report import RunReport
from mttpy.api import Cancelled, RunView, Scope, Step, file_name
from mttpy.config.conditions import means_yes
from mttpy.extensions.registry import Module
from mttpy.plan.keys import ModuleKeys
from mttpy.plan.project import Project
from mttpy.plan.values import names_in
from mttpy.store.history import History

from .core import RunCore
from .old_reports import OldReports
from .verdict import describe

_SHORTEST_PAUSE = 2.0
_PAUSE_PER_SECOND_SPENT = 30  # keeps progress reports to 3% of one core, however large the run


class Reporters:
    def __init__(self, project: Project, scope: Scope, core: RunCore, history: History, folder: Path) -> None:
        self.failed = False
        self._project = project
        self._scope = scope.replace(runner=scope.context.runner.shielded())
        self._core = core
        self._history = history
        self._folder = folder
        self._old = OldReports(scope.context.scratch, project.document.path)
        self._due = 0.0
        self._silenced: set[str] = set()

    def report_of(self, run: RunView) -> RunReport:
        return RunReport(run, self._history, self._project.hooks.launchers())

    def progress(self, view: Callable[[], RunView]) -> None:
        """Does nothing until it is due."""
        started = time.monotonic()
        if started < self._due:
            return
        report = None
        for section in self._project.reporters():
            if section in self._silenced:
                continue
            try:
                if module := self._module(section, "mtt_report_progress"):
                    report = report or self.report_of(view())
                    self._call(module, section, report)
            except Exception as error:
                self._silenced.add(section)  # the final report will say if it is still broken
                self._scope.context.say(f"[{section}] {describe(error)}")
        self._due = time.monotonic() + max(_SHORTEST_PAUSE, (time.monotonic() - started) * _PAUSE_PER_SECOND_SPENT)

    def final(self, report: RunReport) -> list[Path]:
        """The files that they wrote."""
        files: list[Path] = []
        for section in self._project.reporters():
            with self._guard(section):
                if module := self._module(section, "mtt_report"):
                    files += self._call(module, section, report)
        if self._project.options.reporters:
            for plugin in self._project.registry.plugin_reporters():
                with self._guard("MTT"):
                    files += self._call(plugin, "MTT", report)
        return files

    def complain(self, problem: str) -> None:
        self.failed = True
        self._scope.context.warn(problem)

    def _module(self, section: str, hook: str) -> Module | None:
        scope = self._scope.at(section)
        if means_yes(scope.get("skip_section")):
            return None
        name = scope.bind(ModuleKeys).module
        if hook == "mtt_report":
            return self._project.registry.module(name, hook, scope.origin("module"))
        return self._project.registry.optional_module(name, hook, scope.origin("module"))

    def _call(self, module: Module, section: str, report: RunReport) -> Sequence[Path]:
        scope = self._scope.at(section).replace(section=section)
        if section != "MTT" and (scope.has("skip_mpi_get") or scope.has("skip_mpi_install")):
            report = self.report_of(_without_mpis(report.run, scope))
        log = self._folder / "logs" / f"reporter-{file_name(section)}.log"
        reporter = f"{section} {module.plugin.entry.name}"
        with self._old.put_back(reporter):
            files = module(step=Step(scope=scope, log=log, core=self._core, notes=[]), report=report) or ()
        if files:
            self._old.note(reporter, files)
        return files

    @contextlib.contextmanager
    def _guard(self, section: str) -> Iterator[None]:
        try:
            yield
        except Cancelled:
            self.complain(f"[{section}] cut short by a second Ctrl-C")
        except Exception as error:
            self.complain(f"[{section}] {describe(error)}")


def _without_mpis(run: RunView, scope: Scope) -> RunView:
    unwanted = {
        (phase, name.lower()) for phase in ("mpi_get", "mpi_install") for name in names_in(scope, f"skip_{phase}")
    }
    roots = {result.id for result in run.results if (result.phase, result.name.lower()) in unwanted}
    dropped = {stage.id for stage in run.stages.values() if roots.intersection((stage.id, *stage.parents))}
    return run._replace(results=[result for result in run.results if result.node not in dropped])
