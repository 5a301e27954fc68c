"""One node from start to end. Whatever happens, it has an outcome and at least one result or good reason."""

from __future__ import annotations

import contextlib
from collections import ChainMap
from collections.abc import Mapping, MutableMapping
from typing import cast

from mttpy.api import TEST_PHASES, Cancelled, Failed, MttError, Outcome, Stage, Step, find_section
from mttpy.plan.ancestry import Ancestry
from mttpy.plan.graph import Node, written_condition
from mttpy.plan.keys import ProgressKeys
from mttpy.plan.scopes import node_scope
from mttpy.schedule import scheduler
from mttpy.store.contents import altered_file
from mttpy.store.products import ProductOrigin
from mttpy.store.scratch import UPDATED

from . import verdict
from .context import Run, outcome_of, unstarted
from .prerequisites import check_needs_and_when, check_requires, check_still_fits
from .section import Section
from .tests import run_tests


def run_stage(run: Run, node: Node, outcomes: Mapping[str, Outcome]) -> scheduler.Stage:
    ancestry = run.core.once("ancestry", Ancestry)
    ancestry.add(node, outcomes)
    try:
        if node.known:
            return _take_up(run, node, node.known, outcomes)
        outcome = yield from _work(run, node, outcomes, ancestry)
    except Exception as error:
        outcome = _record_error(run, node, error)
    if node.phase not in TEST_PHASES and outcome.status != "cancelled" and not node.known:
        with contextlib.suppress(OSError):  # the journal will say that the disk is full
            run.project.products.put(node.id, _origin(run, node), outcome)
    if outcome.status == "fail":
        _count_failure(run, node)
    return outcome


def _take_up(run: Run, node: Node, known: Outcome, outcomes: Mapping[str, Outcome]) -> Outcome:
    """The product of an earlier run, or of an earlier part of this one."""
    if not run.project.options.sharding.opens_run:
        return known
    if known.status == "skip" and known.cause == "config":
        raise MttError(known.reason)
    if known.product and known.workdir and not node.phase.endswith("_get") and (path := altered_file(known.workdir)):
        raise MttError(f"it is left out, but {path} has changed since it was built; build it again")
    if known.workdir and not run.project.options.incremental and (known.workdir / UPDATED).exists():
        raise MttError("it is left out, but its last build was not clean; build it again, or give --incremental")
    check_still_fits(node, _as_usable(known), outcomes)
    if node.section not in run.project.selection.borrowed:  # which goes on from where another file's run ended
        run.remove_old_output(known)
    if known.status == "fail":
        _record_error(run, node, Failed(f"it failed in part in an earlier run: {known.reason}"))
    return known


def _as_usable(outcome: Outcome) -> Outcome:
    """A build that failed in part holds back what needs it, but not the tests that it did build."""
    if outcome.product:
        return outcome._replace(status="pass")
    return outcome


def _work(run: Run, node: Node, outcomes: Mapping[str, Outcome], ancestry: Ancestry) -> scheduler.Stage:
    scope = node_scope(run.scope, node, outcomes, ancestry)
    always = not node.error and written_condition(scope) == "always"
    if always:
        scope = scope.replace(runner=scope.context.runner.shielded())
    inputs = {each.id: _as_usable(outcomes[each.id]) for each in node.inputs.values()}
    usable = ChainMap(inputs, cast(MutableMapping[str, Outcome], outcomes))
    check_needs_and_when(scope, run.project.document[node.section], node, usable)
    if not always:
        _wait_for_limits(run, node)
    check_requires(scope)
    if node.phase in TEST_PHASES:
        return (yield from run_tests(Section(run, node, scope, outcomes, always), outcomes))
    from .build import Build

    returned: list[Outcome] = yield [Build(run, node, scope, outcomes).task()]
    return returned[0]


def _wait_for_limits(run: Run, node: Node) -> None:
    """In a run that is stopping, a run section goes on, to name each test that it cancels."""
    try:
        run.limits.wait()
    except Cancelled:
        if node.phase != "test_run" or run.limits.stop.hurry.is_set:
            raise


def _record_error(run: Run, node: Node, error: Exception) -> Outcome:
    recorder = run.recorder
    step = Step(scope=run.scope, log=run.log_path(node), core=run.core, notes=[])
    result = verdict.by_error(unstarted(node), error, step, run.limits)
    # A new stage record would void the results that a resumed run already has.
    if result.status != "cancelled" or node.id not in recorder.stages:
        recorder.stage(Stage(node.id, node.section, parents=tuple(parent.id for parent in node.parents)))
    recorder.planned(1)
    if node.id not in recorder.results:
        recorder.result(result)
    return outcome_of(result)


def _origin(run: Run, node: Node) -> ProductOrigin:
    """The unevaluated text of the sections that a later INI needs in order to build on this product."""
    document = run.project.document
    sections = [each.section for each in (*node.ancestors(), node) if each.phase not in TEST_PHASES]
    texts = {section: dict(document[section]) for section in sections}
    for section in sections:
        if details := find_section(list(document), "mpi_details", document[section].get("mpi_details", "")):
            texts[details] = dict(document[details])
    recipe = run.recipe(node)
    return ProductOrigin(phase=node.phase, name=node.name, sections=texts, ini=str(document.path), recipe=recipe)


def _count_failure(run: Run, node: Node) -> None:
    """Tests have been counted one by one."""
    if node.phase not in TEST_PHASES:
        run.limits.count_failure()
    with contextlib.suppress(MttError):  # the node's result already says what is wrong with its keys
        if run.scope.at(node.section).replace(dry=True).bind(ProgressKeys).fail_fast:
            run.limits.fail_fast(node.section)
