"""A result for each test of a TAP 12, 13 or 14 stream on stdout, such as that of `bats -t`."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator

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


@hookimpl
def mtt_test_analyze(step: Step, keys: SubtestKeys, result: Result) -> Findings:
    return collect(step, keys, result, subtests(read_lines(result.log)))


def subtests(lines: Iterable[str]) -> Iterator[Subtest]:
    plans: list[tuple[int, str, int]] = []  # count, comment, results before it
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
            numbers.append(int(match[2]) if match[2] else len(numbers) + 1)
            latest = _point(not match[1], numbers[-1], match[3])
        elif match := _PLAN.fullmatch(line):
            plans = [*plans[:1], (int(match[1]), match[2] or "", len(numbers))]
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
        duration = int(timing[1]) / (1000 if timing[2] == "ms" else 1)
        text = text[: timing.start()] + text[timing.end() :]
    status: Status = "pass" if ok else "fail"
    reason = ""
    if directive := next((match for match in _DIRECTIVE.finditer(text) if match[1]), None):
        status = "skip" if directive[1].lower() == "skip" else "xpass" if ok else "xfail"
        text, reason = text[: directive.start()], directive[2]
    name, reason = (re.sub(r"\\([\\#])", r"\1", part).strip() for part in (text, reason))
    return Subtest(name or f"test {number}", status, reason, duration)


def _explained(subtest: Subtest, line: str) -> Subtest:
    """The result with a comment or YAML line that followed it. The start of those is a failure's reason."""
    if timing := _YAML_TIME.fullmatch(line):
        return subtest._replace(duration=float(timing[1]) / 1000)
    if line in ("  ---", "  ..."):
        return subtest
    text = _YAML_MESSAGE.sub("", line).removeprefix("#").strip()
    if subtest.status == "fail" and len(subtest.reason) < 200:
        subtest = subtest._replace(reason=quoted(f"{subtest.reason} {text}"))
    return with_output(subtest, text) if text else subtest


def _check_plan(plans: list[tuple[int, str, int]], numbers: list[int]) -> None:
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
