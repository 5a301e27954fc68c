"""A result for each test of libfabric's `runfabtests.sh`, plain or verbose. Notrun and Excluded are skips."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Iterable, Iterator

from mttpy.api import Failed, Findings, Result, Status, Step, Subtest, hookimpl

from .logs import quoted, read_lines
from .subtests import SubtestKeys, collect, with_output

_STATUSES: dict[str, Status] = {"Pass": "pass", "Notrun": "skip", "Excluded": "skip", "Fail": "fail"}
_NAME = re.compile(r"- name: *(.*)")
_FIELD = re.compile(r"  (result|time|timestamp): *(.*)")
_PLAIN = re.compile(r"([^\s#].*): *([A-Za-z]+(?: \[\d*/\d*\])?)")
_TOTAL = re.compile(r"# Total (Pass|Notrun/Excluded|Notrun|Excluded|Fail) +(\d{1,18})")
_ERROR = re.compile(r"ret=|error|fail", re.IGNORECASE)


@hookimpl
def mtt_test_analyze(step: Step, keys: SubtestKeys, result: Result) -> Findings:
    return collect(step, keys, result, subtests(read_lines(result.log)))


def subtests(lines: Iterable[str]) -> Iterator[Subtest]:
    totals: Counter[Status] = Counter()
    seen: Counter[Status] = Counter()
    for subtest in _tests(lines, totals):
        seen[subtest.status] += 1
        if subtest.status == "pass" and subtest.reason:  # the totals count it as a pass
            subtest = subtest._replace(status="skip")
        yield subtest
    if "fail" not in totals:
        raise Failed(f"no totals after {seen.total()} results: the output of runfabtests.sh is cut short")
    if seen["pass"] < totals["pass"] or seen["fail"] < totals["fail"] or seen.total() > totals.total():
        said = f"{totals['pass']} passed and {totals['fail']} failed of {totals.total()}"
        raise Failed(f"the totals say {said}, but the log shows {seen['pass']} and {seen['fail']} of {seen.total()}")
    if not seen:
        raise Failed("runfabtests.sh ran no test")


def _tests(lines: Iterable[str], totals: Counter[Status]) -> Iterator[Subtest]:
    """Also adds the footer to `totals`."""
    latest: Subtest | None = None
    for line in lines:
        if match := _NAME.fullmatch(line):
            if latest:
                yield latest
            latest = Subtest(match[1], "fail", "no result")
        elif match := _TOTAL.fullmatch(line):
            totals[_STATUSES[match[1].partition("/")[0]]] += int(match[2])
        elif latest and line.startswith("  "):
            latest = _detailed(latest, line)
        elif (match := _PLAIN.fullmatch(line)) and _is_test(match[1], match[2]):
            yield _judged(Subtest(match[1], "fail"), match[2])
    if latest:
        yield latest


def _is_test(command: str, word: str) -> bool:
    """Stray lines such as `ssh: Killed` have the same shape as a plain result."""
    if word.split()[0] in _STATUSES:
        return True
    return " -p " in command and "fi_" in command.split()[0]


def _judged(subtest: Subtest, word: str) -> Subtest:
    status = _STATUSES.get(word.partition(" ")[0], "fail")
    if status == "pass" and not word.startswith("Pass [0/"):  # fi_ubertest could run none of its cases
        return subtest._replace(status=status, reason="")
    return subtest._replace(status=status, reason=word)


def _detailed(subtest: Subtest, line: str) -> Subtest:
    field = _FIELD.fullmatch(line)
    if not field:
        # The script's bare `Fail` gives way to the first line of output that explains it.
        if subtest.reason == "Fail" and line.startswith("    ") and _ERROR.search(line):
            subtest = subtest._replace(reason=quoted(line))
        return with_output(subtest, line[2:])
    name, value = field.groups()
    if name == "time" and value.isdecimal() and len(value) < 18:
        return subtest._replace(duration=float(value))
    if name == "result":
        return _judged(subtest, value)
    return subtest
