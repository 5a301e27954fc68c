"""Closing a run: the last record, the history, the reports and the exit status."""

from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from mttpy.api import FAILURES, TEST_PHASES, Gate, MttError, Result, RunView
from mttpy.plan.graph import Node
from mttpy.plan.sections import PHASES
from mttpy.process.stop import Stop
from mttpy.store.failures import save_failures
from mttpy.store.history import History

from .context import Run
from .reporting import Reporters
from .resume import combined
from .verdict import NothingRan, describe

_REPORTER_FAILED = 3
_UNDECIDED = 4


class Finished(NamedTuple):
    """How a run ended."""

    run: RunView
    exit_status: int
    reports: Sequence[Path] = ()
    summary: Sequence[str] = ()  # causes and news


def stop_status(stop: Stop) -> int:
    if stop.signal:
        return 128 + stop.signal
    return int(bool(stop.reason))


def check_something_ran(run: Run, nodes: Sequence[Node]) -> None:
    """A run that tested nothing has not passed, unless the INI or the command line said that it need not."""
    options = run.project.options
    results = list(run.recorder.results.values())
    only_reports = run.project.restarts and not nodes
    if only_reports or run.limits.stop.reason or any(result.status in FAILURES for result in results):
        return
    if _all_skipped_themselves(run, results):
        raise NothingRan("every test skipped itself")
    wanted = PHASES
    if options.select or any(node.phase in TEST_PHASES for node in nodes):
        wanted = TEST_PHASES
    if any(each.started and each.phase in wanted and each.node not in run.choice.unasked for each in results):
        return
    if reason := _why_none_had_to(run, results):
        run.recorder.notice(f"no test ran: {reason}")
    elif options.select:
        raise NothingRan(f"no test matches -k {options.select}")
    else:
        raise NothingRan(next((each.reason for each in results if each.status == "skip"), "no section has work to do"))


def _all_skipped_themselves(run: Run, results: Sequence[Result]) -> bool:
    """A command with sub-results counts as those. A plain step counts only if there is no other kind of test.

    One that sets up or cleans up never does.
    """
    helpers = run.choice.needed | run.earlier.undone_steps
    parents = {result.parent for result in results}
    tests = [each for each in results if each.phase in TEST_PHASES and each.id not in parents]
    tests = [each for each in tests if each.phase == "test_run" or each.parent or each.node not in helpers]
    tests = [each for each in tests if each.phase == "test_run" or each.parent] or tests
    if any(each.cause == "already_run" or (each.started and each.status != "skip") for each in tests):
        return False
    return any(each.cause == "not_applicable" and each.id != each.node for each in tests)


def _why_none_had_to(run: Run, results: Sequence[Result]) -> str:
    if run.project.options.only_failed and run.choice.is_empty:
        return "none had failed"
    for result in results:
        if result.cause == "not_wanted":
            return f"[{result.section}] {result.reason}"
        if result.cause == "already_run":
            return "--only-new: every test has run before"
    return ""


def close(run: Run, history: History, reporters: Reporters) -> Finished:
    stop = run.limits.stop
    if stop.resumable:
        run.recorder.end("interrupted", stop.reason)
    elif stop.reason:
        run.recorder.end("stopped", stop.reason)
    else:
        run.recorder.end("finished", "")
    view = run.recorder.view()
    report = reporters.report_of(view)
    try:
        if run.project.options.remember:
            history.add(view, report.failure_kinds)
        save_failures(run.scope.context.scratch, run.project.document.path, view, run.choice.narrowed)
        if run.project.restarts:
            view = combined(run.project.restarts, view)
            report = reporters.report_of(view)
    except (OSError, MttError) as error:
        reporters.complain(f"the history is not up to date: {describe(error)}")
    files = reporters.final(report)
    status = stop_status(stop) or {"passed": 0, "unstable": run.settings.unstable_exit_status}.get(view.verdict, 1)
    gate = Gate.of(view)
    if gate and status == 1 and not gate.branch:
        status = _UNDECIDED
    if not status and reporters.failed:
        status = _REPORTER_FAILED
    return Finished(run=view, exit_status=status, reports=files, summary=report.summary_lines())
