"""A result for each test of a TAP 12, 13 or 14 stream on stdout, such as that of `bats -t`."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from mttpy.api import Failed, Findings, Result, Skip, Status, Step, Subtest, hookimpl

from .logs import quoted, read_lines
from .subtests import SubtestKeys, collect, with_output

STDOUT_ONLY = True

_PLAN = re.compile(r"1\.\.(\d{1,18})\s*(?:#\s*(?:skip\S*\s*)?(.*))?", re.IGNORECASE)
_POINT = re.compile(r"(not )?ok(?=\s|$|#)\s*(\d{1,18}(?=\s|$|#))?\s*(?:-(?:\s|$))?(.*)")
# An escaped character is matched first, so that `\#` never starts a directive.
_DIRECTIVE = re.compile(r"\\.|(?<!\S)#\s*(skip|todo)\S*\s*(.*)", re.IGNORECASE)
_BATS_TIME = re.compile(r" (?:# )?in (\d{1,18}) ?(ms|sec)(?= #|$)")
_YAML_TIME = re.compile(r"  duration_ms: *(\d{1,18}(?:\.\d+)?)")
_YAML_MESSAGE = re.compile(r"  message: *[|>]?-? *")


class _Plan(NamedTuple):
    tests: int
    comment: str
    results_before: int


@hookimpl
def mtt_test_analyze(step: Step, keys: SubtestKeys, result: Result) -> Findings:
    return collect(step, keys, result, subtests(read_lines(result.log)))


def subtests(lines: Iterable[str]) -> Iterator[Subtest]:
    plans: list[_Plan] = []
    numbers: list[int] = []
    latest: Subtest | None = None
    bailed = ""
    for line in lines:
        if line.lstrip().lower().startswith("bail out!"):
            bailed = quoted(line)
            break
        if match := _POINT.fullmatch(line):
            if latest:
                yield latest
            number = int(match[2] or len(numbers) + 1)
            numbers.append(number)
            latest = _point(not match[1], number, match[3])
        elif match := _PLAN.fullmatch(line):
            if len(plans) < 2:  # a second is already one too many
                plans.append(_Plan(tests=int(match[1]), comment=match[2] or "", results_before=len(numbers)))
        elif latest and line.startswith(("#", "  ")):
            latest = _explained(latest, line)
    if latest:
        yield latest
    if bailed:
        raise Failed(bailed)
    _check_plan(plans, numbers)


def _point(ok: bool, number: int, text: str) -> Subtest:
    duration = 0.0
    if timing := _BATS_TIME.search(text):
        duration = float(timing[1])
        if timing[2] == "ms":
            duration /= 1000
        text = text[: timing.start()] + text[timing.end() :]
    text, directive, reason = _split_directive(text)
    return Subtest(
        name=_unescaped(text) or f"test {number}",
        status=_status(ok, directive),
        reason=_unescaped(reason),
        duration=duration,
    )


def _split_directive(text: str) -> tuple[str, str, str]:
    """The description, `skip` or `todo` if there is one, and its reason."""
    for match in _DIRECTIVE.finditer(text):
        if match[1]:
            return text[: match.start()], match[1].lower(), match[2]
    return text, "", ""


def _status(ok: bool, directive: str) -> Status:
    if not directive:
        return "pass" if ok else "fail"
    if directive == "skip":
        return "skip"
    return "xpass" if ok else "xfail"


def _unescaped(text: str) -> str:
    return re.sub(r"\\([\\#])", r"\1", text).strip()


def _explained(subtest: Subtest, line: str) -> Subtest:
    """The result with a comment or YAML line that followed it. The start of those is a failure's reason."""
    if timing := _YAML_TIME.fullmatch(line):
        return subtest._replace(duration=float(timing[1]) / 1000)
    if line in ("  ---", "  ..."):
        return subtest
    text = _YAML_MESSAGE.sub("", line).removeprefix("#").strip()
    if subtest.status == "fail" and len(subtest.reason) < 200:
        subtest = subtest._replace(reason=quoted(f"{subtest.reason} {text}"))
    if not text:
        return subtest
    return with_output(subtest, text)


def _check_plan(plans: list[_Plan], numbers: list[int]) -> None:
    if not plans:
        raise Failed(f"no TAP plan after {len(numbers)} results: the output is cut short or is not TAP")
    count, comment, before = plans[0]
    if len(plans) > 1 or before not in (0, len(numbers)):
        raise Failed("TAP needs exactly one plan, before or after all results")
    if count != len(numbers):
        raise Failed(f"the TAP plan has {count} tests, but {len(numbers)} reported")
    if missing := set(range(1, count + 1)).difference(numbers):
        raise Failed(f"TAP test {min(missing)} did not report: a number is repeated or out of range")
    if not count:
        raise Skip(comment or "the TAP plan is empty")
