"""Verdicts from a test's output: lines that it must have, must not have, or must have so many of."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Iterable
from typing import Annotated, NamedTuple

from mttpy.api import Duration, Findings, Result, Step, hookimpl, key

from .figures import output_of
from .keys import AllowKeys, Patterns, parse_labelled
from .logs import CUT, quoted, was_cut


class Count(NamedTuple):
    pattern: re.Pattern[str]
    wanted: str
    least: int
    most: float


class Scan(NamedTuple):
    """What one reading of the output found. The reading stops at a forbidden line."""

    forbidden_line: str | None
    matches: Counter[re.Pattern[str]]


def _parse_counts(text: str) -> tuple[Count, ...]:
    counts = []
    for wanted, pattern in parse_labelled(text):
        match = re.fullmatch(r"(\d+)|(\d*)\.\.(\d*)", wanted)
        if not match:
            raise ValueError(f"expected a count such as 2, 1..4, 3.. or ..5, not '{wanted}'")
        exactly, least, most = match.groups()
        if exactly:
            least = most = exactly
        counts.append(Count(pattern=pattern, wanted=wanted, least=int(least or 0), most=float(most or "inf")))
    return tuple(counts)


class VerdictKeys(AllowKeys):
    required_output: Patterns = key(
        "Regular expressions, one a line. Each must match a line of output.", strict=True, default=()
    )
    forbidden_output: Patterns = key(
        "The same, for lines that fail the test unless they are allowed.", strict=True, default=()
    )
    output_count: Annotated[tuple[Count, ...], _parse_counts] = key(
        "Lines `COUNT REGEX`: so many lines of output must match. COUNT is like 2, 1..4, 3.. or ..5.",
        strict=True,
        default=(),
    )
    max_silence: Duration | None = key(
        "Fail a test that printed nothing for longer than this.", strict=True, default=None
    )


@hookimpl
def mtt_test_analyze(step: Step, keys: VerdictKeys, result: Result) -> Findings | None:
    ended = step.context.exit
    if result.status != "pass":
        return None
    if ended and keys.max_silence and ended.silence > keys.max_silence:
        return Findings("fail", f"no output for {ended.silence:.3g} s; max_silence is {keys.max_silence:g} s")
    scan = _scan(output_of(result), keys)
    if scan.forbidden_line is not None:
        return Findings("fail", f"forbidden output: {quoted(scan.forbidden_line)}")
    reason = _miscount(scan.matches, keys)
    # The lost part of a log may hold a required line, a forbidden one, or more of those that are counted.
    if was_cut(step) and (reason or keys.forbidden_output or keys.output_count):
        return CUT
    if reason:
        return Findings("fail", reason)
    return None


def _scan(lines: Iterable[str], keys: VerdictKeys) -> Scan:
    counted = {*keys.required_output, *(count.pattern for count in keys.output_count)}
    matches: Counter[re.Pattern[str]] = Counter()
    if not (counted or keys.forbidden_output):
        return Scan(forbidden_line=None, matches=matches)
    for line in lines:
        if any(pattern.search(line) for pattern in keys.forbidden_output) and not keys.allows(line):
            return Scan(forbidden_line=line, matches=matches)
        for pattern in counted:
            if pattern.search(line):
                matches[pattern] += 1
    return Scan(forbidden_line=None, matches=matches)


def _miscount(matches: Counter[re.Pattern[str]], keys: VerdictKeys) -> str:
    """Why too few or too many lines match, or nothing."""
    for pattern in keys.required_output:
        if not matches[pattern]:
            return f"no line of output matches '{pattern.pattern}'"
    for pattern, wanted, least, most in keys.output_count:
        if not least <= matches[pattern] <= most:
            return f"{matches[pattern]} lines of output match '{pattern.pattern}', not {wanted}"
    return ""
