"""A gate from the branch's last test to the findings in its journal."""

from __future__ import annotations

import contextlib
from collections.abc import Mapping

from mttpy.api import PASSES, TEST_PHASES, Cancelled, MttError, Result, RunView
from mttpy.run import verdict
from mttpy.run.context import Run
from mttpy.run.listener import Listener

from .benchmarks import benchmarks_of, compare_speeds
from .evidence import Finding
from .failures import Inquiry, is_in_question
from .records import Records
from .sides import GETS, Engine, Sides

_FINDING = ("blame", "gate")  # in a result's `info`


def judge(engine: Engine, listener: Listener, began: float, run: Run) -> None:
    """A failure that gets no finding, as when this raises or the run is stopped, stays undecided."""
    branch = _without_findings(run)
    gets = [result.id for result in branch.results if result.phase in GETS and result.status == "pass"]
    sides = Sides(engine, run, listener, began)
    with contextlib.suppress(Cancelled):
        fetched = sides.fetch_base(gets)
        records = Records(branch, fetched, run.project, run.settings.force)
        run.recorder.update_info(branch.info._replace(base=_commits(branch, fetched), removed=records.removed()))
        _judge_failures(run, Inquiry(branch, sides, records, run.project.hooks.launchers()), listener)
        _judge_benchmarks(run, sides, listener)
        _check_something_was_shown(run.recorder.view())


def _without_findings(run: Run) -> RunView:
    """Those of a run that is resumed are made again, because the base may have moved."""
    for result in run.recorder.view().results:
        if "gate" in result.info and not _is_slowdown(result):
            info = {name: text for name, text in result.info.items() if name not in _FINDING}
            run.recorder.amend(result._replace(info=info))
    return run.recorder.view()


def _is_slowdown(result: Result) -> bool:
    """One that the gate itself has failed would pass its tries, so only its finding explains it."""
    return result.blame == "branch" and result.cause == "performance"


def _judge_failures(run: Run, inquiry: Inquiry, listener: Listener) -> None:
    if count := sum(map(is_in_question, run.recorder.results.values())):
        listener.notice(f"asking the base about {count} result(s)")
    try:
        inquiry.run()
    finally:
        for test_id, finding in inquiry.findings.items():
            result = run.recorder.results[test_id]
            if log := inquiry.base_logs.get(test_id):
                result = result._replace(files={**result.files, "on the base": log})
            run.recorder.amend(_with_finding(result, finding))


def _judge_benchmarks(run: Run, sides: Sides, listener: Listener) -> None:
    benchmarks = benchmarks_of(run, [each for each in run.recorder.view().results if not each.spoils_run])
    if benchmarks:
        listener.notice(f"running {len(benchmarks)} benchmark(s) on both sides in turn")
    for result, finding in compare_speeds(benchmarks, sides):
        if finding.blame == "branch":
            result = verdict.by_slowdown(result, finding.why)
        elif result.blame == "base" and finding.blame != "undecided":  # it misses its `perf_reference` on both sides
            finding = Finding("base", f"{result.info['gate']}; {finding.why}")
        run.recorder.amend(_with_finding(result, finding))


def _check_something_was_shown(run: RunView) -> None:
    """The base's failures are excused, but they must not stand for tests that never ran."""
    if any(result.spoils_run for result in run.results) or not any(each.blame == "base" for each in run.results):
        return
    excused = {result.node for result in run.results if result.blame == "base"}
    for result in run.results:
        if result.cause == "dependency" and not excused.isdisjoint(run.stages[result.node].parents):
            raise MttError(f"a failure that the base has too kept [{result.section}] from running")
    if not any(result.phase in TEST_PHASES and result.status in PASSES for result in run.results):
        raise MttError("every test fails on the base too, so nothing shows that the branch works")


def _with_finding(result: Result, finding: Finding) -> Result:
    info = {**result.info, "gate": finding.why}
    if finding.blame:
        info["blame"] = finding.blame
    return result._replace(info=info)


def _commits(branch: RunView, base: RunView) -> str:
    """Of the base's sources, those that are not the branch's."""
    own: Mapping[str, str] = {stage.id: stage.fingerprint for stage in branch.stages.values()}
    found = []
    for get in base.results:
        if get.phase in GETS and get.status == "pass" and base.stages[get.id].fingerprint != own.get(get.id):
            found.append(f"{get.name} {get.info.get('commit', '')[:10] or get.info.get('version', '')}".strip())
    return ", ".join(found) or "the same sources"
