"""Closing a run: the last record, the history, the reports and the exit status."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from mttpy.analysis.report import RunReport
from mttpy.api import FAILURES, TEST_PHASES, MttError, RunView
from mttpy.plan.graph import Node
from mttpy.plan.sections import PHASES
from mttpy.process.stop import Stop
from mttpy.store.history import History

from .earlier import combined
from .failures import describe
from .reporting import Reporters
from .state import Run


class Finished(NamedTuple):
    """How a run ended."""

    run: RunView
    exit_status: int
    reports: Sequence[Path] = ()
    summary: Sequence[str] = ()  # causes and news


def stop_status(stop: Stop) -> int:
    return 128 + stop.signal if stop.signal else 1 if stop.reason else 0


def check_something_ran(run: Run, nodes: Sequence[Node]) -> None:
    """A run that tested nothing has not passed, unless the INI or the command line said that it need not."""
    project, results = run.project, run.recorder.results.values()
    only_reports = project.restarts and not nodes
    if only_reports or project.supervisor.stop.reason or any(result.status in FAILURES for result in results):
        return
    wanted = TEST_PHASES if project.options.select or any(node.phase in TEST_PHASES for node in nodes) else PHASES
    if any(result.started and result.phase in wanted for result in results):
        return
    if run.excuses:
        run.listener.notice(f"no test ran: {run.excuses[0]}")
    elif project.options.select:
        raise MttError(f"no test matches -k {project.options.select}")
    else:
        raise MttError(next((each.reason for each in results if each.status == "skip"), "no section has work to do"))


def close(run: Run, history: History, reporters: Reporters) -> Finished:
    project, journal, stop = run.project, run.recorder.journal, run.project.supervisor.stop
    reason = project.supervisor.secrets.redact(stop.reason)
    journal.end("interrupted" if stop.resumable else "stopped" if stop.reason else "finished", reason)
    journal.sync()
    view = run.recorder.view()
    try:
        if project.options.remember:
            history.add(view)
        view = combined(project.restarts, view) if project.restarts else view
    except (OSError, MttError) as error:
        reporters.problems.append(f"the history is not up to date: {describe(error)}")
        run.scope.context.warn(reporters.problems[-1])
    report = RunReport(view, history)
    files = reporters.final(report)
    by_verdict = {"passed": 0, "unstable": run.settings.unstable_exit_status}.get(view.verdict, 1)
    status = stop_status(stop) or by_verdict or (3 if reporters.problems else 0)
    return Finished(view, status, files, report.summary_lines())
