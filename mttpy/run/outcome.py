"""From a section's results to the outcome that its dependants see."""

from __future__ import annotations

from collections.abc import Mapping, Sequence

from mttpy.api import FAILURES, Outcome, Result, digest
from mttpy.store.contents import folder_digest

from .section import Section


def section_outcome(section: Section, results: Sequence[Result], fingerprint: str) -> Outcome:
    passed = Outcome(
        "pass",
        workdir=section.step.workdir,
        variables={name: value for result in results for name, value in result.variables.items()},
        changed=_has_news(section, results),
        fingerprint=fingerprint,
    )
    failures = _count_failures(results)
    if failures and not is_tolerated(section, results):
        return passed._replace(status="fail", reason=f"{failures} failed")
    for result in results:
        if result.status == "cancelled":
            return passed._replace(status="cancelled", reason=result.reason, cause=result.cause)
    if failures > (section.plan.keys.unstable_above or 0):
        return passed._replace(status="unstable", reason=f"{failures} failed")
    if results and all(result.status == "skip" for result in results):  # one with no test chosen holds nothing back
        return passed._replace(status="skip", reason=results[-1].reason, cause=results[-1].cause)
    return passed


def output_fingerprint(section: Section, outcome: Outcome, outcomes: Mapping[str, Outcome]) -> str:
    """Of a step's files and variables. One that leaves no files works elsewhere, and is known by its inputs."""
    run = section.run
    node = section.node
    variables = repr(sorted(outcome.variables.items())).replace(str(run.recorder.folder), "")
    if files := folder_digest(section.step.workdir):
        return digest(files, variables)
    command = run.project.document[node.section].get("command", "")
    return digest(command, variables, [outcomes[parent.id].fingerprint for parent in node.parents])


def is_tolerated(section: Section, results: Sequence[Result]) -> bool:
    """Are there failures, but only such as `unstable_above` allows for?"""
    keys = section.plan.keys
    if keys.unstable_above is None:
        return False
    failures = [result for result in results if result.status in FAILURES]
    if keys.fail_above is not None and _count_failures(failures) > keys.fail_above:
        return False
    return bool(failures) and all(_is_plain_failure(section, result) for result in failures)


def _is_plain_failure(section: Section, result: Result) -> bool:
    """Not a hang or an error, nor the end of a whole suite whose analyzer was to list its failures."""
    if result.status != "fail":
        return False
    return "failed_subtests" in result.info or not section.plan.scope.has("analyze_module")


def _count_failures(results: Sequence[Result]) -> int:
    """A command with failed sub-results counts as those."""
    return sum(int(result.info.get("failed_subtests", 1)) for result in results if result.status in FAILURES)


def _has_news(section: Section, results: Sequence[Result]) -> bool:
    """For `when = changed`: is any verdict new?"""
    if section.node.id not in section.run.choice.needed:
        return False
    for result in results:
        past = section.run.earlier.latest.get(result.id)
        if past is None or (past.status in FAILURES) != (result.status in FAILURES):
            return True
    return False
