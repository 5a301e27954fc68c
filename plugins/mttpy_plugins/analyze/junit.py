"""A result for each test case of JUnit XML, such as that of gtest, bats, CTest or pytest, on stdout or in files."""

from __future__ import annotations

import contextlib
import glob
import math
import os
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from pathlib import Path
from xml.etree.ElementTree import Element, ParseError, XMLPullParser

from mttpy.api import Failed, Findings, Result, Status, Step, Subtest, Words, hookimpl, key

from .logs import quoted, read_lines
from .subtests import Incomplete, SubtestKeys, collect
from .written import claim, written_by

STDOUT_ONLY = True

_VERDICTS: dict[str, Status] = {"failure": "fail", "error": "error", "skipped": "skip"}
_STATES: dict[str, Status] = {"fail": "fail", "failed": "fail", "error": "error"}  # of `status` and `result`
_STATES |= dict.fromkeys(("notrun", "disabled", "skipped", "suppressed"), "skip")
_SUITES = ("testsuites", "testsuite")
_SUITE_END = re.compile(r"</testsuites?\s*>|<testsuite[^<>]*/>")
_RANKS = re.compile(r"\b(?:(?:mpi|osh|shmem|[op]rte|s)run|mpiexec)\b[^\n;|&]*?\s--?(?:np?|ntasks)[ =]*(\d+|\"?\$)")


class JUnitKeys(SubtestKeys):
    junit_files: Words = key(
        "Globs for the XML files that the command writes. By default stdout, or else the .xml files that it names.",
        strict=True,
        default=(),
    )
    junit_writers: int | None = key(
        "How many ranks write files of their own. By default all; 1 if one rank reports for the others.", default=None
    )


@hookimpl
def mtt_test_analyze(step: Step, keys: JUnitKeys, result: Result) -> Findings:
    patterns = keys.junit_files
    if not patterns and not any("<testsuite" in line for line in read_lines(result.log)):
        named = re.findall(r"(?<![\w./+-])[\w./+-]+\.xml\b", f"{result.command} {result.argv}")
        patterns = tuple(name for name in named if written_by(result, step.workdir / name))
    if patterns:
        step = step.replace(exit=None)  # files are whole even if the log is not
    return collect(step, keys, result, _read(step, keys, patterns, result))


def _read(step: Step, keys: JUnitKeys, patterns: Sequence[str], result: Result) -> Iterator[Subtest]:
    if patterns:
        names = [name for pattern in patterns for name in _written_files(step.workdir, pattern, result)]
        reports = {os.path.normpath(name): _blocks(step.workdir / name) for name in names}
        for name in reports:
            claim(step, result, step.workdir / name)
        searched = ", ".join(reports)
    else:
        reports = {"the output": _xml_in_log(result.log)}
        searched = "the output; see junit_files"
    count = 0
    for name, blocks in reports.items():
        try:
            for subtest in subtests(blocks):
                count += 1
                yield subtest
        except (ParseError, ValueError, LookupError) as error:  # the last two are for encodings that expat lacks
            raise Failed(f"{name} is cut short or is not JUnit XML: {error}") from None
    if not count:
        raise Failed(f"no JUnit test case in {searched}")
    if patterns:
        _check_writers(list(reports), keys.junit_writers or _ranks(step, result))


def _ranks(step: Step, result: Result) -> int:
    """The fewest processes that the command can have started side by side."""
    if "mpi_details" in step.context.sections and result.np:
        return result.np
    match = _RANKS.search(result.command.replace("\\\n", " "))
    if not match:
        return 1
    if match[1].isdecimal():
        return int(match[1])
    return 2  # a shell variable


def _check_writers(names: Sequence[str], writers: int) -> None:
    """A file that ranks share holds only the last one's results, and nothing in it shows that."""
    families = Counter(re.sub(r"\d+", "N", name) for name in names)
    family, count = families.most_common()[-1]
    if count < writers:
        raise Incomplete(
            f"{writers} ranks left {count} file(s) like {family}, so a rank's failure may be lost:"
            " put the rank's number in the name, or set junit_writers"
        )


def _written_files(folder: Path, pattern: str, result: Result) -> list[str]:
    names = sorted(glob.glob(pattern, root_dir=folder, recursive=True))
    if not names:
        raise Failed(f"the command wrote no file like {pattern}")
    fresh = [name for name in names if written_by(result, folder / name)]
    if not fresh:
        raise Failed(f"the command wrote no file like {pattern}; {names[0]} is older")
    return fresh


def _blocks(path: Path) -> Iterator[str | bytes]:
    with path.open("rb") as file:
        yield from iter(lambda: file.read(2**16), b"")


def _xml_in_log(log: str | None) -> Iterator[str | bytes]:
    """The suites in a log as one document. A program may print around and between them."""
    depth = 0
    yield "<log>"
    for line in read_lines(log):
        if depth <= 0:
            if "<testsuite" not in line:
                continue
            line = line[line.index("<testsuite") :]
        ends = [match.end() for match in _SUITE_END.finditer(line)]
        depth += line.count("<testsuite") - len(ends)
        if depth <= 0:
            line = line[: ends[-1]]
        yield line + "\n"
    yield "</log>"


def subtests(blocks: Iterator[str | bytes]) -> Iterator[Subtest]:
    suites: list[tuple[Element, int]] = []  # each open suite, with the count of failures before it
    failures = 0
    for event, element in _events(blocks):
        if event == "start" and element.tag in _SUITES:
            suites.append((element, failures))
        elif event == "end" and element.tag == "testcase":
            subtest = _case(element, suites[-1][0].get("name", "") if suites else "")
            if subtest.status in ("fail", "error"):
                failures += 1
            yield subtest
            element.clear()
        elif event == "end" and element.tag in _SUITES:
            _, failures_before = suites.pop()
            if failures == failures_before and _reports_failures(element):
                raise Failed(f"the suite '{element.get('name', '')}' reports failures outside its test cases")
            element.clear()


def _reports_failures(suite: Element) -> bool:
    return any(_number(suite, f"{tag}s") or suite.find(tag) is not None for tag in ("failure", "error"))


def _events(blocks: Iterator[str | bytes]) -> Iterator[tuple[str, Element]]:
    parser: XMLPullParser[Element] = XMLPullParser(("start", "end"))
    for block in blocks:
        parser.feed(block)
        yield from parser.read_events()  # type: ignore[misc]
    parser.close()
    yield from parser.read_events()  # type: ignore[misc]


def _case(case: Element, suite: str) -> Subtest:
    status, reason = _outcome(case)
    return Subtest(
        name=case.get("name", ""),
        status=status,
        reason=reason,
        duration=_number(case, "time"),
        classname=case.get("classname") or suite,
        output="\n".join(child.text for child in case if child.text and child.text.strip()),
    )


def _outcome(case: Element) -> tuple[Status, str]:
    """The status and its reason."""
    for tag, status in _VERDICTS.items():
        element = case.find(tag)
        if element is None:
            continue
        reason = quoted(element.get("message") or element.text or "")
        # CTest writes a test that it could not start as skipped too. A test that skips itself has a SKIP_ property.
        if status == "skip" and case.get("status") == "notrun" and reason and not reason.startswith("SKIP_"):
            return "error", f"not run: {reason}"
        return status, reason
    for attribute in ("status", "result"):
        state = case.get(attribute, "")
        if state in _STATES:
            return _STATES[state], state
    return "pass", ""


def _number(element: Element, attribute: str) -> float:
    with contextlib.suppress(ValueError):
        number = float(element.get(attribute, "").replace(",", ""))
        if 0 < number < math.inf:
            return number
    return 0.0
