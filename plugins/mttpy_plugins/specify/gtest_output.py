"""Reads what a GoogleTest program prints as it runs. Unlike its XML, that survives a crash."""

from __future__ import annotations

import re
from collections.abc import Iterable, Sequence

from mttpy.api import FAILURES, Failed, Findings, Result, Status, Step, Subtest

from ..analyze.logs import CUT, quoted, read_lines, was_cut

BEGINS = r"\[ RUN      \] "

# A case may leave its last line unfinished, so a mark can be anywhere in a line.
_BEGIN = re.compile(BEGINS + r"([^\s,]+)")
_END = re.compile(r"\[ +(OK|FAILED|SKIPPED) +\] ([^\s,]+)(?:.* \((\d+) ms\))?")
_FAILURE = re.compile(r"(?::\d+|unknown file): Failure$")
_SKIP = re.compile(r"(?::\d+|unknown file): Skipped$")
_SKIP_OF_UCX = re.compile(r"\[ +SKIP \](?: \((.*)\))?")  # its cases skip themselves, and then end with OK
_NONE_RAN = re.compile(r"\[=+\] Running 0 tests")
_STATUSES: dict[str, Status] = {"OK": "pass", "FAILED": "fail", "SKIPPED": "skip"}


class _Begun:
    """One case. It begins and ends once for each rank or repeat."""

    def __init__(self, name: str) -> None:
        self.name = name
        self.open = 0
        self.lines: list[str] = []
        self.statuses: set[Status] = set()
        self.seconds = 0.0

    def subtest(self) -> Subtest:
        status, reason = self._outcome()
        output = "".join(f"{line}\n" for line in self.lines)
        return Subtest(name=self.name, status=status, reason=reason, duration=self.seconds, output=output)

    def _outcome(self) -> tuple[Status, str]:
        if self.open:
            return "cancelled", ""
        if "fail" in self.statuses:
            return "fail", _message(self.lines, _FAILURE) or "it failed"
        if "pass" not in self.statuses:
            return "skip", _message(self.lines, _SKIP) or "it skipped itself"
        for line in self.lines:
            if skip := _SKIP_OF_UCX.match(line):
                return "skip", quoted(skip[1] or "") or "it skipped itself"
        return "pass", ""


def cases_in(log: str) -> list[Subtest]:
    """Those that began; one that did not end is `cancelled`. Raises `Failed` for a failure outside them."""
    cases: dict[str, _Begun] = {}
    case = None
    for line in read_lines(log):
        begin = _BEGIN.search(line)
        if begin and (case is None or case.name == begin[1]):  # else a case only prints what looks like one
            case = cases.setdefault(begin[1], _Begun(begin[1]))
            case.open += 1
        if case is None:
            if _FAILURE.search(line):
                raise Failed(f"a failure outside its cases: {quoted(line)}")
            continue
        case.lines.append(line)
        end = _END.search(line)
        if end and end[2] == case.name:
            case.statuses.add(_STATUSES[end[1]])
            case.seconds += int(end[3] or 0) / 1000
            case.open -= 1
            if not case.open:
                case = None
    return [each.subtest() for each in cases.values()]


def judge(step: Step, result: Result) -> Findings:
    """Of a launch for one case. A failed exit stands; a program with a printer of its own has only that to tell."""
    if was_cut(step):
        return CUT
    if result.signal is not None:
        return Findings()
    try:
        cases = cases_in(result.log or "")
    except Failed as failure:
        return Findings("fail", failure.message)
    for case in cases:
        if case.status in FAILURES:
            return Findings(case.status, case.reason)
    if result.status != "pass":
        return Findings()
    if any(case.status == "cancelled" for case in cases):
        return Findings("fail", "the program ended before the case did: exit status 0")
    if not cases:
        return _unnamed(read_lines(result.log))
    if all(case.status == "skip" for case in cases):
        return Findings("skip", cases[0].reason)
    return Findings()


def _unnamed(lines: Iterable[str]) -> Findings:
    """With `--gtest_brief`, only the summary tells of a skip."""
    for line in lines:
        if _NONE_RAN.search(line):
            return Findings("error", "the program ran no case")
        if line.startswith("[  SKIPPED ] 1 test"):
            return Findings("skip", "it skipped itself")
    return Findings()


def _message(lines: Sequence[str], heading: re.Pattern[str]) -> str:
    """The first such heading's file and line, and what follows it."""
    for place, line in enumerate(lines):
        if heading.search(line):
            words = [line.rpartition("/")[2].rpartition(" ")[0]]
            for following in lines[place + 1 : place + 7]:
                if following.startswith("[") or heading.search(following):
                    break
                words += following.split()
            return quoted(" ".join(words))
    return ""
