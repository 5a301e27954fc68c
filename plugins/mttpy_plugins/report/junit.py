"""Write JUnit XML that Jenkins, Azure Pipelines and GitLab accept, with one case for each test.

A get, install or build is a case only if it failed. A test that was cancelled is an error. In a gate, a failure
that the base has too is skipped, so that the CI system agrees with the exit status.
"""

from __future__ import annotations

import re
import time
from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from xml.etree import ElementTree

from mttpy.api import FAILURES, TEST_PHASES, Report, Result, Step, excerpt, hookimpl, one_line, plain

from .files import FileKeys, save_report, withdraw_report
from .summary import gate_finding, ini_name, why_unfinished

_ELEMENTS = {
    "fail": "failure",
    "timeout": "failure",
    "error": "error",
    "cancelled": "error",
    "skip": "skipped",
    "xfail": "skipped",
}
_LOG_BYTES_IN_ALL = 8 * 2**20  # GitLab refuses a file of more than 30 MB


@hookimpl
def mtt_report_progress(step: Step, keys: FileKeys) -> None:
    withdraw_report(step, keys, "xml")


@hookimpl
def mtt_report(step: Step, keys: FileKeys, report: Report) -> list[Path]:
    cases = _cases(report)
    failures = sum(result.status in FAILURES for result in cases)
    limit = min(32768, _LOG_BYTES_IN_ALL // max(1, failures))
    suites: dict[str, list[Result]] = {}
    for result in cases:
        suites.setdefault(_suite_name(result), []).append(result)
    root = ElementTree.Element("testsuites", _totals(ini_name(report.run), cases))
    used: Counter[tuple[str, str]] = Counter()
    for name, results in suites.items():
        suite = _suite(root, name, results, report)
        for result in results:
            _case(suite, result, used, report, limit)
    ElementTree.indent(root)
    text = re.sub("[\ufffe\uffff]", "", ElementTree.tostring(root, encoding="unicode"))
    return save_report(step, keys, report, "xml", f'<?xml version="1.0" encoding="UTF-8"?>\n{text}\n')


def _cases(report: Report) -> list[Result]:
    """A run that did not pass must not look green, even if all the tests that it got to did pass."""
    run = report.run
    cases = [result for result in run.results if result.phase in TEST_PHASES or result.status in FAILURES]
    red = any(_element(result) in ("failure", "error") for result in cases)
    if run.ended is None or (run.state != "finished" and not red):
        reason = why_unfinished(run)
        whole = Result(id="", phase="step", section="mttpy", name="the whole run", status="cancelled", reason=reason)
        cases.append(whole)
    return cases


def _element(result: Result) -> str | None:
    if result.blame == "base":
        return "skipped"
    if result.blame == "undecided":
        return "error"
    return _ELEMENTS.get(result.status)


def _suite_name(result: Result) -> str:
    if result.mpi:
        return f"{result.section} on {result.mpi}"
    return result.section


def _totals(name: str, results: Sequence[Result]) -> dict[str, str]:
    kinds = Counter(_element(result) for result in results)
    return {
        "name": one_line(name),
        "tests": str(len(results)),
        "failures": str(kinds["failure"]),
        "errors": str(kinds["error"]),
        "time": f"{sum(result.duration for result in results if not result.parent):.3f}",
    }


def _suite(root: ElementTree.Element, name: str, results: Sequence[Result], report: Report) -> ElementTree.Element:
    info = report.run.info
    started = min((result.started for result in results if result.started), default=info.started)
    suite = ElementTree.SubElement(root, "testsuite", _totals(name, results), hostname=one_line(info.host))
    suite.set("skipped", str(sum(_element(result) == "skipped" for result in results)))
    suite.set("timestamp", time.strftime("%Y-%m-%dT%H:%M:%S", time.gmtime(started)))
    properties = ElementTree.SubElement(suite, "properties")
    facts = {"run": info.id, "state": report.run.state, "sample": info.sample, "against": one_line(info.against)}
    for label, value in facts.items():
        if value:
            ElementTree.SubElement(properties, "property", name=label, value=value)
    return suite


def _case(
    suite: ElementTree.Element, result: Result, used: Counter[tuple[str, str]], report: Report, limit: int
) -> None:
    # Jenkins reads a dot in a class name as the end of a package.
    classname = one_line(result.info.get("classname") or suite.attrib["name"].replace(".", "_"))
    name = one_line(result.label_in_class)
    used[classname, name] += 1
    if used[classname, name] > 1:  # GitLab would ignore it
        name += f" [{result.id}]"
    case = ElementTree.SubElement(suite, "testcase", name=name, classname=classname, time=f"{result.duration:.3f}")
    finding = gate_finding(report.run, result)
    if kind := _element(result):
        message = one_line(result.reason or result.status)
        if finding:
            message = one_line(f"{finding}; {message}")
        element = ElementTree.SubElement(case, kind, message=message, type=result.status)
        if result.status in FAILURES:
            element.text = plain(f"{report.error_line(result.id)}\n\nid: {result.id}\nlog: {result.log or 'none'}")
    if result.status in FAILURES:
        for tag, log in (("system-out", result.log), ("system-err", result.files.get("stderr"))):
            if log:
                ElementTree.SubElement(case, tag).text = plain(excerpt(log, limit))
    elif result.status in ("flaky", "xpass"):
        ElementTree.SubElement(case, "system-out").text = one_line(f"{result.status}: {result.reason}")
    elif "gate" in result.info:
        ElementTree.SubElement(case, "system-out").text = one_line(finding or result.info["gate"])
