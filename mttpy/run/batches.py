"""Cases of one program that share a launch. Each still has a result, a log and a command of its own.

The launch counts only if its cases explain how it ended. If not, they run one by one.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence

from mttpy.api import FAILURES, Failed, Findings, Placement, Restart, Result, Subtest
from mttpy.plan.jobs import Launch

from . import verdict
from .protocol import judge_test, record, run_test, try_test
from .section import Section
from .verdict import RESTARTS_INFO, Judged

_MOST_CASES = 200
_MOST_CHARACTERS = 30_000  # of their names; Linux takes 128 kB in one argument
_BATCHES_PER_WORKER = 4  # so that the workers end at nearly the same time


def in_batches(section: Section, launches: Sequence[Launch]) -> Iterator[list[Launch]]:
    """Neighbours stay together, as they may share a set-up. A launch that can share nothing is a batch of one."""
    groups = defaultdict(list)
    for launch in launches:
        groups[_kind(section, launch)].append(launch)
    known = [seconds for launch in launches if (seconds := section.run.earlier.duration(launch.job.id))]
    usual = sum(known) / len(known) if known else 1.0
    most_seconds = float("inf")
    if section.run.workers > 1:
        most_seconds = usual * len(launches) / (section.run.workers * _BATCHES_PER_WORKER)
    for group in groups.values():
        batch: list[Launch] = []
        seconds = 0.0
        characters = 0
        for launch in group:
            own_seconds = section.run.earlier.duration(launch.job.id) or usual
            seconds += own_seconds
            characters += len(launch.job.name)
            if batch and (seconds > most_seconds or characters > _MOST_CHARACTERS or len(batch) == _MOST_CASES):
                yield batch
                batch = []
                seconds = own_seconds
                characters = len(launch.job.name)
            batch.append(launch)
        yield batch


def _kind(section: Section, launch: Launch) -> object:
    """The same for those that can share a launch. Ranks would mix their output, and rules are about one test."""
    job = launch.job
    if job.np > 1 or job.must_time_out or section.fixtures or section.judge.has_rules_of_the_ini(launch):
        return job.id
    return launch.case.batch, job.executable, job.argv, tuple(job.params.items()), launch.position[1:], job.need


def run_batch(section: Section, batch: Sequence[Launch], placement: Placement) -> Iterator[tuple[Launch, Result]]:
    """Records each case's result. After a crash or hang, the cases that had not begun get another launch."""
    left = {launch.job.name: launch for launch in batch}
    while len(left) > 1:
        together = _together(list(left.values()))
        whole, cases = _launch(section, together, placement)
        if not cases or not _explains(cases, whole, left):
            yield from _one_by_one(section, list(left.values()), placement, together, whole, began=cases != [])
            return
        seconds = 0.0
        for place, case in enumerate(cases):
            launch = left.pop(case.name)
            if case.status == "cancelled":
                case = case._replace(duration=max(0.0, whole.duration - seconds))
            result = _with_log(section, launch, case, _as_own(section, launch, together, whole))
            result = verdict.by_case(result, case)._replace(started=whole.started + seconds, duration=case.duration)
            if place and result.status in FAILURES:
                result = result._replace(notes=(f"it ran in one process after {place} other case(s)",))
            seconds += case.duration
            yield launch, record(section, launch, Judged(section.judge.by_expectation(launch, result)), None)
    for launch in left.values():
        yield launch, run_test(section, launch, None, placement)


def _together(launches: Sequence[Launch]) -> Launch:
    """It goes by the first one's id. Each case has the whole time limit."""
    case = launches[0].case
    assert case.batch
    case = case._replace(
        arguments=case.batch.arguments([launch.job.name for launch in launches]),
        restart=Restart(pattern=case.batch.begins, times=len(launches)),
        judge=lambda step, result: Findings(),
    )
    return launches[0]._replace(case=case)


def _launch(section: Section, together: Launch, placement: Placement) -> tuple[Result, Sequence[Subtest] | None]:
    """The cases are None if the log shows a failure outside them, or may lack some."""
    assert together.case.batch
    supervisor = section.run.project.supervisor
    step = section.test_step(together, try_number=1)
    step = step._replace(log=step.log.with_name(f"batch-{together.job.id}.log"))
    whole = try_test(section, together, step, placement, is_batch=True).result
    try:
        if not whole.started or not step.log.exists():
            return whole, []
        if step.log.stat().st_size >= section.run.settings.max_log_size:
            return whole, None
        return whole, together.case.batch.read(str(supervisor.as_printed(step.log)))
    except Failed:
        return whole, None
    finally:
        supervisor.forget_printed(step.log)


def _explains(cases: Sequence[Subtest], whole: Result, wanted: Collection[str]) -> bool:
    if whole.notes or any(case.name not in wanted for case in cases):
        return False
    if cases[-1].status == "cancelled":
        if whole.cause == "time_limit":  # else the next case began while the slow one was being ended
            return whole.info.get(RESTARTS_INFO) == str(len(cases))
        return whole.status in ("pass", "cancelled") or whole.cause in ("signal", "exit_status")
    if any(case.status in FAILURES for case in cases) and whole.cause == "exit_status":
        return whole.exit_code == 1
    return whole.status in ("pass", "cancelled")


def _one_by_one(
    section: Section, launches: Sequence[Launch], placement: Placement, together: Launch, whole: Result, began: bool
) -> Iterator[tuple[Launch, Result]]:
    """If they fail only together, as by a crash at exit, the last one has that failure."""
    is_lost = began and whole.status in FAILURES
    *others, last = launches
    for launch in others:
        result = run_test(section, launch, None, placement)
        is_lost = is_lost and result.status in ("pass", "skip", "xpass")
        yield launch, result
    judged = judge_test(section, last, None, placement)
    if is_lost and judged.result.status in ("pass", "skip", "xpass"):
        result = verdict.by_company(_as_own(section, last, together, whole), len(launches))
        judged = Judged(section.judge.by_expectation(last, result._replace(command=whole.command, info=whole.info)))
    yield last, record(section, last, judged, None)


def _as_own(section: Section, launch: Launch, together: Launch, whole: Result) -> Result:
    """The launch's result under one case's name, with the command that runs only that."""

    def alone(text: str) -> str:
        return text.replace(together.case.arguments, launch.case.arguments)

    info = {name: alone(text) for name, text in whole.info.items() if name != RESTARTS_INFO}
    return whole._replace(id=launch.job.id, name=launch.job.name, command=alone(whole.command), info=info)


def _with_log(section: Section, launch: Launch, case: Subtest, result: Result) -> Result:
    step = section.test_step(launch, try_number=1)
    step.log.unlink(missing_ok=True)  # of a run that was killed
    step.write(case.output, end="")
    return result._replace(log=str(step.log), files={**result.files, "batch": result.log or ""})
