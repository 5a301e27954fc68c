"""What the analyzers that find many results in one command share."""

from __future__ import annotations

from collections.abc import Iterable, Iterator

from mttpy.api import FAILURES, Failed, Findings, Keys, Result, Skip, Step, Subtest, key

from .keys import Labelled
from .logs import CUT, was_cut

MOST_SUBTESTS = 200_000
_LONGEST_NAME = 500
_OUTPUT_EACH = 2**14
_OUTPUT_IN_ALL = 2**24


class Incomplete(Failed):
    """The report may lack results, which makes the command an `error`: no baseline can allow for that."""


class SubtestKeys(Keys):
    subtest_class: str = key("The dotted class name of the sub-results, or a start for those they have.", default="")
    subtest_split: Labelled = key(
        "Lines `CLASS REGEX`: a sub-result goes in the first class whose pattern its name matches.", default=()
    )


def with_output(subtest: Subtest, line: str) -> Subtest:
    """The sub-result with one more line of output, up to a limit."""
    if len(subtest.output) >= _OUTPUT_EACH:
        return subtest
    return subtest._replace(output=f"{subtest.output}{line[:_OUTPUT_EACH]}\n")


def collect(step: Step, keys: SubtestKeys, result: Result, subtests: Iterable[Subtest]) -> Findings:
    """`subtests` is lazy. It raises `Failed` if the report is not whole, and `Skip` if everything was skipped.

    The command itself passes when its report is whole and failed sub-results explain its exit status: they are
    judged one by one, so that a baseline can list them as expected failures.
    """
    found: list[Subtest] = []
    try:
        for subtest in _bounded(step, subtests):
            found.append(_classified(subtest, keys))
    except Skip as skip:
        if result.status == "pass":
            return Findings("skip", skip.message)
        return Findings()
    except Failed as failure:
        if was_cut(step):
            return CUT._replace(subtests=found)
        reason = failure.message
        if result.reason:
            reason += f" ({result.reason})"
        if isinstance(failure, Incomplete):
            return Findings("error", reason, subtests=found)
        return Findings("fail", reason, subtests=found)
    if was_cut(step):
        return CUT._replace(subtests=found)
    crashed = result.signal is not None or (result.exit_code or 0) > max(125, len(found))
    if not crashed and any(subtest.status in FAILURES for subtest in found):
        return Findings("pass", subtests=found)
    if result.status == "pass" and all(subtest.status == "skip" for subtest in found):
        return Findings("skip", "every sub-result was skipped", subtests=found)
    return Findings(subtests=found)


def _bounded(step: Step, subtests: Iterable[Subtest]) -> Iterator[Subtest]:
    kept = 0
    for count, subtest in enumerate(subtests):
        if count == MOST_SUBTESTS:
            raise Failed(f"more than {MOST_SUBTESTS:,} sub-results")
        output = ""
        if kept < _OUTPUT_IN_ALL:
            output = step.context.runner.redact(subtest.output)[-2 * _OUTPUT_EACH :]  # a cut secret would not be found
        kept += len(output)
        yield subtest._replace(name=_cut(subtest.name), reason=_cut(subtest.reason), output=output)


def _classified(subtest: Subtest, keys: SubtestKeys) -> Subtest:
    parts = (keys.subtest_class, _split_class(subtest.name, keys), subtest.classname)
    return subtest._replace(classname=".".join(part for part in parts if part))


def _split_class(name: str, keys: SubtestKeys) -> str:
    for classname, pattern in keys.subtest_split:
        if pattern.search(name):
            return classname
    return ""


def _cut(text: str) -> str:
    """The mark lets mttpy mask a secret that is cut in two."""
    if len(text) <= _LONGEST_NAME:
        return text
    return text[: _LONGEST_NAME - 1] + "…"
