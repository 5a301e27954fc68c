"""The life of one test."""

from __future__ import annotations

import contextlib
import os
import shutil
import threading
from collections.abc import Callable, Iterator
from functools import partial

from mttpy.api import MttError, NeedsMore, Placement, Result, Skip, Step, TimedOut, Try
from mttpy.plan.jobs import Launch

from . import verdict
from .launch import launch_test, with_labels
from .scratch_lock import private_folder
from .section import Fixture, Section
from .verdict import Judged


def run_test(section: Section, launch: Launch, last_try: Result | None, placement: Placement) -> Result:
    """Admit, prepare, launch, judge and record one try of a test or step. `last_try` is the failure that it retries.

    Raises `NeedsMore`, with nothing launched or recorded, if the test must wait for another share.
    """
    return record(section, launch, judge_test(section, launch, last_try, placement), last_try)


def judge_test(section: Section, launch: Launch, last_try: Result | None, placement: Placement) -> Judged:
    """All but the recording."""
    step = section.test_step(launch, try_number=len(_earlier_logs(last_try)) + 1)
    judged = try_test(section, launch, step, placement, is_batch=False)
    section.run.project.supervisor.forget_printed(step.log)
    return judged


def try_test(section: Section, launch: Launch, step: Step, placement: Placement, is_batch: bool) -> Judged:
    """Known failures name tests, and so do not apply to a batch of them."""
    limits = section.run.limits

    def launch_and_judge(step: Step) -> Judged:
        step, result, time_limit, trial, wrong_mpi = launch_test(section, launch, placement, step)
        try:
            if wrong_mpi:
                raise verdict.WrongMpi(wrong_mpi)
            result = with_labels(section, result, step.scope)
            result = section.judge.by_exit(step, launch, result, time_limit)
            result, subresults = section.judge.by_output(step, launch, result)
            result = section.judge.by_sanitizer(step, launch, result)
            return Judged(section.judge.by_launcher(step, launch, result, trial), subresults)
        except Exception as error:  # the result still says what was launched, and how it ended
            return Judged(verdict.by_error(result, error, step, limits))

    try:
        admit(section, launch)
        with prepare(section, launch, step) as step:
            result, subresults = inside_fixtures(section, launch, launch_and_judge)(step)
    except Exception as error:
        if isinstance(error, NeedsMore) and error.need != launch.job.need:
            raise
        result, subresults = Judged(verdict.by_error(section.unstarted(launch), error, step, limits))
    else:
        if not is_batch:
            result = section.judge.by_expectation(launch, result)
    if step.notes:
        result = result._replace(notes=(*result.notes, *step.notes))
    return Judged(result, subresults)


def admit(section: Section, launch: Launch) -> None:
    """Return when the test may start, or raise why it will not."""
    run = section.run
    scope = section.plan.scope
    if lost := run.shards.why_lost(launch):
        raise MttError(lost)
    if not section.always:
        run.limits.wait()
    if launch.case.skip:
        raise Skip(launch.case.skip)
    if launch.job.must_time_out and launch.job.timeout is None:
        raise MttError("it must time out, but has no time limit", scope.origin("timeout"))
    if section.step.time_limit(None) == 0:
        raise TimedOut(f"not started: section_timeout at {scope.origin('section_timeout')} ran out")
    if problem := section.scripts.obstacle or section.why_impossible(launch.job.need):
        raise MttError(problem)
    if launch.case.obstacle and (problem := launch.case.obstacle()):
        raise MttError(problem)
    if problem := section.plan.why_unstartable(launch):
        raise MttError(problem)


@contextlib.contextmanager
def prepare(section: Section, launch: Launch, step: Step) -> Iterator[Step]:
    """The step with an empty log, the test's environment and, beside other tests, a temporary folder of its own."""
    run = section.run
    if run.earlier.resumed:
        step.log.unlink(missing_ok=True)
        step.log.with_suffix(".err").unlink(missing_ok=True)
    env = {**step.env, **launch.case.env, **section.plan.test_variables(launch.job.executable, launch.job.np)}
    env.update(section.scripts.last_result)
    if not section.plan.is_step:
        env["MTT_TEST_SID"] = str(run.recorder.next_launch_number())
    if run.workers == 1:
        yield step.replace(env=env)
        return
    folder = env["MTTPY_JOB_TMP"] = f"{private_folder(run.project.supervisor.tag)}/{threading.get_native_id():x}"
    os.makedirs(folder, 0o700, exist_ok=True)
    try:
        yield step.replace(env=env)
    finally:
        if not os.path.isdir(folder) or os.listdir(folder):
            shutil.rmtree(folder, ignore_errors=True)


def inside_fixtures(section: Section, launch: Launch, work: Callable[[Step], Judged]) -> Callable[[Step], Judged]:
    """The work inside `before_each_exec` and `after_each_exec`, and features such as `services` and `capture`."""
    for fixture in reversed(section.fixtures):
        work = partial(_inside, fixture, section, launch, work)
    return work


def _inside(fixture: Fixture, section: Section, launch: Launch, work: Callable[[Step], Judged], step: Step) -> Judged:
    inner = Judged(section.unstarted(launch))

    def run(step: Step) -> Result:
        nonlocal inner
        inner = work(step)
        return inner.result

    try:
        returned = fixture(step, launch, run)
    except Exception as error:
        if not inner.result.started:
            raise
        return inner._replace(result=verdict.by_error(inner.result, error, step, section.run.limits))
    return inner._replace(result=verdict.by_fixture(inner.result, returned))


def record(section: Section, launch: Launch, judged: Judged, last_try: Result | None) -> Result:
    """Journal the try, with the tries before it. The test's own result goes last: it marks the try as done."""
    recorder = section.run.recorder
    result = judged.result
    if last_try and verdict.failure_stands(result):
        recorder.result(last_try)
        return last_try
    if last_try:
        result = result._replace(attempts=_earlier_logs(last_try), tries=(*_tries(last_try), result.as_try()))
    again = section.will_retry(launch, result)
    if again and not last_try:
        result = result._replace(tries=(result.as_try(),))
    try_number = len(result.attempts) + 1
    for subresult in judged.subresults:
        if last_try:
            subresult = verdict.by_earlier_tries(subresult, recorder.results.get(subresult.id), try_number)
        recorder.result(subresult, final=not again)
    result = verdict.without_doubtful_figures(verdict.by_earlier_tries(result, last_try, try_number))
    recorder.result(result, final=not again)
    return result


def _tries(result: Result) -> tuple[Try, ...]:
    """A result from before a resume may not have been meant for a retry."""
    return result.tries or (result.as_try(),)


def _earlier_logs(last_try: Result | None) -> tuple[str, ...]:
    if last_try is None:
        return ()
    return (*last_try.attempts, last_try.log or "")
