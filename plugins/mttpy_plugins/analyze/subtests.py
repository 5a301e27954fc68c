"""What the analyzers that find many results in one command share."""

from __future__ import annotations

from collections.abc import Iterable, Iterator

from mttpy.api import FAILURES, Failed, Findings, Keys, Result, Skip, Step, Subtest, key

from .keys import Labelled
from .logs import CUT, was_cut

MOST_SUBTESTS = 200_000
_OUTPUT_EACH = 2**14
_OUTPUT_IN_ALL = 2**24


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
    judged one by one, so that a baseline can excuse them.
    """
    found: list[Subtest] = []
    try:
        for subtest in _bounded(subtests):
            found.append(_classified(subtest, keys))
    except Skip as skip:
        return Findings("skip", skip.message) if result.status == "pass" else Findings()
    except Failed as failure:
        if was_cut(step):
            return CUT._replace(subtests=found)
        ending = f" ({result.reason})" if result.reason else ""
        return Findings("fail", failure.message + ending, subtests=found)
    if was_cut(step):
        return CUT._replace(subtests=found)
    crashed = result.signal is not None or (result.exit_code or 0) > max(125, len(found))
    explained = not crashed and any(subtest.status in FAILURES for subtest in found)
    return Findings("pass" if explained else None, subtests=found)


def _bounded(subtests: Iterable[Subtest]) -> Iterator[Subtest]:
    kept = 0
    for count, subtest in enumerate(subtests):
        if count == MOST_SUBTESTS:
            raise Failed(f"more than {MOST_SUBTESTS:,} sub-results")
        output = subtest.output[-2 * _OUTPUT_EACH :] if kept < _OUTPUT_IN_ALL else ""
        kept += len(output)
        yield subtest._replace(name=subtest.name[:500], reason=subtest.reason[:500], output=output)


def _classified(subtest: Subtest, keys: SubtestKeys) -> Subtest:
    part = next((name for name, pattern in keys.subtest_split if pattern.search(subtest.name)), "")
    return subtest._replace(classname=".".join(filter(None, (keys.subtest_class, part, subtest.classname))))
