"""One node from start to end. Whatever happens, it leaves an outcome and at least one result or good reason."""

from __future__ import annotations

import contextlib

from mttpy.api import TEST_PHASES, Cancelled, MttError, Outcome, Stage, find_section
from mttpy.plan.graph import Node, written_condition
from mttpy.plan.keys import ConductKeys
from mttpy.plan.scopes import node_scope
from mttpy.store.products import ProductOrigin

from .admission import NotWanted, admit, check_requirements
from .failures import explain, outcome_of
from .job_stage import JobStage
from .state import Batches, Run, unstarted


def stage(run: Run, node: Node) -> Batches:
    unusable = _unusable(run, node, node.known) if node.known and not run.part else ""
    if node.known and not unusable:
        run.outcomes[node.id] = node.known
        return
    try:
        if unusable:
            raise MttError(unusable)
        yield from _work(run, node)
    except Exception as error:
        _record(run, node, error)
    outcome = run.outcomes[node.id]
    if node.phase not in TEST_PHASES and outcome.status != "cancelled" and not node.known:
        with contextlib.suppress(OSError):  # the journal will say that the disk is full
            run.shelf.put(node.id, _about(run, node), outcome, run.scope.context.runner.redact)
    if outcome.status == "fail":
        _fail_fast(run, node)


def _unusable(run: Run, node: Node, known: Outcome) -> str:
    """Why an earlier run's product cannot stand in for a section that is left out now."""
    if known.status == "fail":
        return f"it failed in an earlier run: {known.reason}"
    for parent in node.inputs.values():
        now = run.outcomes[parent.id]
        is_credited = not parent.known or parent.phase == "mpi_install"  # this run's results would name it
        if is_credited and now.status == "pass" and known.inputs.get(parent.id, now.fingerprint) != now.fingerprint:
            return f"it is left out, but was built before [{parent.section}] changed; build it again"
    return ""


def _record(run: Run, node: Node, error: Exception) -> None:
    if isinstance(error, NotWanted):
        run.excuses.append(f"[{node.section}] {error}")
    result = explain(unstarted(node), error, run.log_path(node), run.project.supervisor)
    # A new stage record would void the results that a resumed run already has.
    if result.status != "cancelled" or node.id not in run.recorder.journal.fold.stages:
        run.recorder.stage(Stage(node.id, node.section, tuple(parent.id for parent in node.parents)))
    run.listener.planned(1, 0)
    if node.id not in run.recorder.results:
        run.recorder.result(result)
    run.outcomes[node.id] = outcome_of(result)


def _about(run: Run, node: Node) -> ProductOrigin:
    """The unevaluated text of the sections that a later INI needs in order to build on this product."""
    document = run.project.document
    sections = [each.section for each in (*node.ancestors(), node) if each.phase not in TEST_PHASES]
    details = (find_section(list(document), "mpi_details", document[each].get("mpi_details", "")) for each in sections)
    texts = {section: dict(document[section]) for section in (*sections, *filter(None, list(details)))}
    return ProductOrigin(node.phase, node.name, texts)


def _work(run: Run, node: Node) -> Batches:
    scope = node_scope(run.scope, node, run.outcomes)
    stop = run.project.supervisor.stop
    always = not node.error and written_condition(scope) == "always"
    if always:
        scope = scope.replace(runner=scope.context.runner.shielded())
    admit(scope, node, run.outcomes, run.project.document[node.section].get("when", ""))
    try:
        if not always:
            run.gate.wait()
    except Cancelled:
        if node.phase != "test_run" or stop.hurry.is_set:  # a run section goes on, to name each test that it cancels
            raise
    check_requirements(scope)
    if node.phase in TEST_PHASES:
        yield from JobStage(run, node, scope, always).batches()
    else:
        from .producing import Producer

        yield [Producer(run, node, scope).task()]


def _fail_fast(run: Run, node: Node) -> None:
    run.gate.count(failures=int(node.phase not in TEST_PHASES))
    try:
        if run.scope.at(node.section).replace(dry=True).bind(ConductKeys).fail_fast:
            run.project.supervisor.stop.request(f"fail_fast: [{node.section}] failed", now=True)
    except MttError:  # the node's result already says what is wrong with its keys
        pass
