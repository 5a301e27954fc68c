"""A run section or step: lists its tests, leaves out those that are done, and runs the rest with their retries."""

import contextlib
import os
import time
from collections import defaultdict
from collections.abc import Generator, Iterable, Mapping, Sequence
from functools import partial
from typing import Any, NamedTuple

from mttpy.api import (
    Case,
    ConfigError,
    MttError,
    Need,
    NeedsMore,
    Outcome,
    Placement,
    Result,
    Skip,
    Stage,
    digest,
    human_duration,
)
from mttpy.plan.baseline import read_baseline
from mttpy.plan.environment import difference
from mttpy.plan.fingerprint import helper_texts, inputs_fingerprint, programs_fingerprint, section_texts
from mttpy.plan.jobs import Launch
from mttpy.process.secrets import MASK
from mttpy.schedule import scheduler
from mttpy.schedule.scheduler import NO_SLOTS, Task
from mttpy.store.products import FAILURES_INFO
from mttpy.store.scratch import remove

from . import verdict
from .limits import SectionLimits
from .outcome import is_tolerated, output_fingerprint, section_outcome
from .protocol import run_test
from .section import Section

_LEAST_ESTIMATE = 0.001  # of a link in a chain, where there is no history

_Order = Mapping[str, Sequence[str]]  # by id, the tests that each waits for


class _Sorted(NamedTuple):
    """A section's tests at its start. After a resume some have results, and some of those are due for a retry."""

    done: list[Result]
    to_run: list[Launch]
    to_retry: dict[str, Result]  # by id


def run_tests(section: Section, outcomes: Mapping[str, Outcome]) -> scheduler.Stage:
    run = section.run
    cases = _cases(section, outcomes)
    launches = _launches(section, cases)
    stage = _stage_record(section, outcomes, cases, launches)
    run.recorder.stage(stage)
    order = _order(launches)
    tests = _sorted(section, run.shards.share(section.node, launches, order), stage.fingerprint, outcomes)
    limits = SectionLimits(
        run.limits, stage.section, section.plan.keys, section.keys.fail_fast, stage.planned, tests.done
    )
    results = tests.done
    if tests.to_run:
        results += yield from _run_with_retries(section, limits, tests, order)
    if is_tolerated(section, results):
        run.recorder.stage(stage._replace(unstable=True))
    outcome = section_outcome(section, results, stage.fingerprint)
    if section.plan.is_step and section.node.id in run.choice.needed:
        return outcome._replace(fingerprint=output_fingerprint(section, outcome, outcomes))
    return outcome


def _cases(section: Section, outcomes: Mapping[str, Outcome]) -> Sequence[Case]:
    """After a build in which anything failed, also last time's tests that are gone, so that each is an error."""
    cases = list(section.plan.cases())
    build = section.node.inputs.get("test_build")
    if build is None:
        return cases
    products = section.run.project.products
    root = f"{section.step.workdir}/"
    name = f"tests-{section.node.id}"
    outcome = outcomes[build.id]
    failures = getattr(outcome.product, "info", {}).get(FAILURES_INFO, "").splitlines()
    listed = {case.executable.removeprefix(root): case for case in cases}
    before = set(products.recall(f"failures-{section.node.id}"))
    gone = []
    if failures or outcome.status == "fail":
        earlier = [Case(*fields) for fields in products.recall(name) if fields[0] not in listed]
        named = {case.name for case in cases if case.obstacle}  # its suite lists it even so
        gone = [case for case in earlier if not os.access(os.path.join(root, case.executable), os.X_OK)]
        gone = [case for case in gone if case.name not in named]
    kept = [Case(executable, *case[1:3]) for executable, case in listed.items()]
    if gone and (outcome.status == "fail" or not before.issuperset(failures)):
        kept += gone
    elif before != set(failures):  # failures that cost no test; one that goes beside only these is an error once
        products.remember(f"failures-{section.node.id}", failures)
    products.remember(name, kept)
    cases += gone
    return cases


def _launches(section: Section, cases: Sequence[Case]) -> list[Launch]:
    scope = section.plan.scope
    if section.plan.is_step and not scope.has("command") and not section.features:
        raise ConfigError(f"[{scope.section}] needs the key 'command'", scope.origin())
    if not cases:
        raise MttError(f"[{scope.section}] finds no tests in {scope.context.cwd}", scope.origin())
    launches = section.plan.launches(cases)
    if not launches:
        raise Skip("np_ok or repeat leaves no test to run")
    return section.run.choice(section.node, section.plan, launches, section.run.recorder.info.seed)


def _stage_record(
    section: Section, outcomes: Mapping[str, Outcome], cases: Sequence[Case], launches: Sequence[Launch]
) -> Stage:
    run = section.run
    node = section.node
    context = section.plan.scope.context
    inputs = [outcomes[parent.id].fingerprint for parent in node.parents]
    inputs += [run.earlier.environment, programs_fingerprint(cases, context)]
    if not run.project.options.sharding.is_split:  # its parts must agree, whatever their tests have written
        inputs.append(inputs_fingerprint(_commands(section, launches), cases, context, run.project.hooks.schedulers()))
        inputs.append(digest(read_baseline(section.plan.scope, run.project.document.path)))
    texts = [sorted(run.project.document[name].items()) for name in (node.section, section.plan.details) if name]
    fingerprint = digest(inputs, texts)
    if node.id in run.earlier.undone_steps:
        fingerprint = digest(run.project.supervisor.tag)  # which no other run has
    return Stage(
        id=node.id,
        section=node.section,
        parents=tuple(parent.id for parent in node.parents),
        planned=len(launches),
        cwd=str(context.cwd),
        env=difference(context.env, context.host_env),
        fingerprint=fingerprint,
    )


def _commands(section: Section, launches: Sequence[Launch]) -> dict[str, set[str]]:
    """By `wdir`. Most differ only in how they combine the same words, so one that has no new word is left out."""
    names = [name for name in (section.node.section, section.plan.details) if name]
    texts = {"": set(helper_texts(section.plan.scope, section.run.project.document, names))}
    if section.plan.launcher.keys and not all(
        launch.variant.texts for launch in launches
    ):  # long ones are not kept with the plan
        texts[""].update(section_texts(section.plan.scope, section.run.project.document, section.plan.launcher.section))
    seen: dict[str, set[str]] = defaultdict(set)
    for launch in launches:
        known = seen[launch.keys.wdir]
        known.add(launch.job.executable)  # it has a fingerprint of its own
        for text in (launch.argv.text, *launch.variant.texts):
            words = text.split()
            if not known.issuperset(words):
                known.update(words)
                texts.setdefault(launch.keys.wdir, set()).add(text)
    return texts


def _sorted(section: Section, launches: Sequence[Launch], fingerprint: str, outcomes: Mapping[str, Outcome]) -> _Sorted:
    run = section.run
    tests = _Sorted(done=[], to_run=[], to_retry={})
    for launch in launches:
        kept = run.recorder.results.get(launch.job.id)
        if (
            kept and kept.variables and MASK in "".join(kept.variables.values())
        ):  # it captured a secret, which is not stored
            kept = None
        if kept and section.will_retry(launch, kept):
            tests.to_run.append(launch)
            tests.to_retry[kept.id] = kept
        elif kept and run.shards.keeps(kept):
            tests.done.append(kept)
        elif when := run.earlier.already_run(fingerprint, launch.job.id):
            skip = verdict.AlreadyRun(when + _source_age(section, outcomes))
            run.recorder.planned(1)
            run.recorder.result(verdict.by_error(section.unstarted(launch), skip, section.step, run.limits))
        else:
            tests.to_run.append(launch)
    return tests


def _source_age(section: Section, outcomes: Mapping[str, Outcome]) -> str:
    products = [outcomes[each.id].product for each in section.node.inputs.values()]
    changed = max((getattr(product, "changed", None) or 0 for product in products), default=0)
    if not changed:
        return ""
    return f"; its source is {human_duration(max(0, time.time() - changed))} old"


def _run_with_retries(
    section: Section, limits: SectionLimits, tests: _Sorted, order: _Order
) -> Generator[Sequence[Task], list[Any], list[Result]]:
    """Failures are tried again after the section's other tests, or at once if they have an order among them.

    Returns the final results.
    """
    run = section.run
    section.logs.mkdir(exist_ok=True)
    if section.plan.is_step:
        remove(section.step.workdir)
        section.step.workdir.mkdir()

    maker = _TaskMaker(section, limits, order)
    tasks = maker.first_tasks(tests)
    results: list[Result] = []
    with contextlib.ExitStack() as daemons:
        began = yield section.scripts.before_any(daemons, run.limits.stop)
        while tasks:
            returned = _flattened((yield tasks))
            results += [each for each in returned if isinstance(each, Result)]
            tasks = [maker.task(each.launch, each.last_try) for each in returned if isinstance(each, _Retry)]
        if any(began) or any(result.started for result in results):
            yield section.scripts.after_all()
    return results


class _Retry(NamedTuple):
    launch: Launch
    last_try: Result | None  # None if it has not been launched yet


class _TaskMaker:
    """A test's task returns its final result, or else what tries it again."""

    def __init__(self, section: Section, limits: SectionLimits, order: _Order) -> None:
        self._section = section
        self._limits = limits
        self._order = order

    def first_tasks(self, tests: _Sorted) -> list[Task]:
        by_id = {launch.job.id: self.task(launch, tests.to_retry.get(launch.job.id)) for launch in tests.to_run}
        self._section.run.recorder.planned(len(by_id), sum(each.estimate for each in by_id.values()))
        _put_in_order(by_id, self._order)
        for batch in _batches(self._section, tests, self._order):
            own = [by_id.pop(launch.job.id) for launch in batch]
            estimate = sum(each.estimate for each in own)
            by_id[batch[0].job.id] = Task(partial(self._work_on_batch, batch), own[0].need, estimate)
        return list(by_id.values())

    def task(self, launch: Launch, last_try: Result | None) -> Task:
        need = launch.job.need
        if self._section.why_impossible(need):  # `admit` says so, without waiting for slots
            need = NO_SLOTS
        elif last_try:
            need = need._replace(alone=True, placed=not need.alone)
        return Task(partial(self._work, launch, last_try), need, self._section.run.earlier.duration(launch.job.id))

    def _work(self, launch: Launch, last_try: Result | None, placement: Placement) -> Result | _Retry | Task:
        section = self._section
        if launch.case.setups:
            from mttpy.plan.order import with_setups_checked

            awaited = map(section.run.recorder.results.get, self._order.get(launch.job.id, ()))
            launch = with_setups_checked(launch, list(filter(None, awaited)))
        try:
            result = run_test(section, launch, last_try, placement)
        except NeedsMore as more:
            return self._again(_with_need(section, launch, more.need), last_try)
        return self._settle(launch, last_try, result)

    def _work_on_batch(self, batch: Sequence[Launch], placement: Placement) -> list[Result | _Retry | Task]:
        from .batches import run_batch

        settled: dict[str, Result | _Retry | Task] = {}
        try:
            for launch, result in run_batch(self._section, batch, placement):
                settled[launch.job.id] = self._settle(launch, None, result)
        except NeedsMore as more:
            for launch in batch:
                settled.setdefault(launch.job.id, _Retry(_with_need(self._section, launch, more.need), None))
        return list(settled.values())

    def _settle(self, launch: Launch, last_try: Result | None, result: Result) -> Result | _Retry | Task:
        if result is not last_try and self._section.will_retry(launch, result):
            return self._again(launch, result)
        self._limits.count(result)
        return result

    def _again(self, launch: Launch, last_try: Result | None) -> _Retry | Task:
        if launch.job.id in self._order:
            return self.task(launch, last_try)
        return _Retry(launch, last_try)


def _with_need(section: Section, launch: Launch, need: Need) -> Launch:
    """If the allocation has no such share, the launcher gets all of it, as in a serial run."""
    if section.why_impossible(need):
        need = launch.job.need._replace(alone=True)
    return launch._replace(job=launch.job._replace(need=need))


def _order(launches: Sequence[Launch]) -> _Order:
    if not any(launch.case.after or launch.case.setups for launch in launches):
        return {}
    from mttpy.plan.order import awaited_tests

    return awaited_tests(launches)


def _put_in_order(tasks: Mapping[str, Task], order: _Order) -> None:
    """A task's estimate comes to include those that wait for it, so that long chains start first."""
    own = {test_id: tasks[test_id].estimate for test_id in order if test_id in tasks}
    for test_id in reversed(own):
        for awaited in own.keys() & order[test_id]:
            tasks[test_id].follow(tasks[awaited])
            chain = own[awaited] + tasks[test_id].estimate + _LEAST_ESTIMATE
            tasks[awaited].estimate = max(tasks[awaited].estimate, chain)


def _batches(section: Section, tests: _Sorted, order: _Order) -> Iterable[Sequence[Launch]]:
    apart = {*tests.to_retry, *order}
    launches = [launch for launch in tests.to_run if launch.case.batch and launch.job.id not in apart]
    if not launches:
        return ()
    from .batches import in_batches

    return [batch for batch in in_batches(section, launches) if len(batch) > 1]


def _flattened(returned: Sequence[Any]) -> list[Any]:
    """A batch returns a list."""
    flat = []
    for each in returned:
        if isinstance(each, list):
            flat += each
        else:
            flat.append(each)
    return flat
