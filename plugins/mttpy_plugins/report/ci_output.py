"""The logging commands of GitHub Actions and Azure Pipelines. All outside text has passed through `plain`."""

from __future__ import annotations

import os
import re
import secrets
import sys
from collections.abc import Iterable, Iterator

from mttpy.api import FAILURES, Gate, MttError, Report, Result, Step, excerpt, one_line, plain

from .files import save
from .markdown import as_markdown
from .summary import counted, gate_finding, headline, scope_caveats, test_counts, totals, why_unfinished

_ANNOTATIONS = 10  # of each kind: GitHub keeps no more
_GROUPS = 20


def github(step: Step, report: Report) -> None:
    lines = []
    for title, log in _logs(report):
        token = secrets.token_hex(16)
        lines += [
            f"::group::{_percent(title, '%25')}",
            f"::stop-commands::{token}",
            log,
            f"::{token}::",
            "::endgroup::",
        ]
    lines += [f"::{kind} title=mttpy::{_percent(text, '%25')}" for kind, text in _issues(report)]
    _print(lines)
    _append(step, "GITHUB_STEP_SUMMARY", as_markdown(report))
    _append(step, "GITHUB_OUTPUT", "".join(_github_output(*item) for item in _outputs(report).items()))


def azure(step: Step, report: Report) -> None:
    lines = []
    for title, log in _logs(report):
        lines += [f"##[group]{title}", log, "##[endgroup]"]
    lines += [_vso("task.logissue", f"type={kind};", text) for kind, text in _issues(report)]
    for name, value in _outputs(report).items():
        # The first is for later steps of this job, the second for other jobs.
        lines += [_vso("task.setvariable", f"variable={name};{more}", value) for more in ("", "isOutput=true;")]
    summary = save(report.run.folder / "mttpy.md", as_markdown(report))
    lines.append(_vso("task.uploadsummary", "", str(summary.absolute())))
    run = report.run
    if run.verdict == "unstable" or (run.verdict == "passed" and {"flaky", "xpass"} & run.counts().keys()):
        lines.append(_vso("task.complete", "result=SucceededWithIssues;", headline(run)))
    _print(lines)


def _logs(report: Report) -> Iterator[tuple[str, str]]:
    """The output of one failure for each cause."""
    results = {result.id: result for result in report.run.results}
    for cause in report.causes[:_GROUPS]:
        result = results[cause.ids[0]]
        title = report.label(result.id)
        if len(cause.ids) > 1:
            title += f" (and {len(cause.ids) - 1} like it)"
        log = excerpt(result.log, 8192) if result.log else ""
        if finding := gate_finding(report.run, result):
            title += f", {finding}"
        yield one_line(title), plain(log or result.reason).rstrip()


def _issues(report: Report) -> Iterator[tuple[str, str]]:
    run = report.run
    errors = [cause.summary for cause in report.causes if cause.blame != "base"]
    if run.state != "finished":
        errors.insert(0, why_unfinished(run))
    warnings = scope_caveats(run)
    if gate := Gate.of(run):
        errors += _findings(report, [each for each in gate.undecided if each.status not in FAILURES])
        if gate.removed:
            names = ", ".join(gate.removed.values())
            warnings.append(f"The branch removes {counted(len(gate.removed), 'test')}: {names}")
        warnings += _findings(report, gate.unmeasured)
        warnings += [cause.summary for cause in report.causes if cause.blame == "base"]
    for result in run.results:
        if result.status in ("flaky", "xpass"):
            warnings.append(f"{report.label(result.id)} is {result.status}: {result.reason}")
    if run.verdict == "unstable":
        yield from _annotations("warning", errors + warnings)
    else:
        yield from _annotations("error", errors)
        yield from _annotations("warning", warnings)


def _findings(report: Report, results: Iterable[Result]) -> list[str]:
    return [f"{report.label(result.id)} is {gate_finding(report.run, result)}" for result in results]


def _annotations(kind: str, texts: list[str]) -> list[tuple[str, str]]:
    if len(texts) > _ANNOTATIONS:
        shown = texts[: _ANNOTATIONS - 1]
        more = counted(len(texts) - len(shown), f"more {kind}")
        texts = [*shown, f"and {more}"]
    return [(kind, one_line(text, 4000)) for text in texts]


def _outputs(report: Report) -> dict[str, str]:
    counts = test_counts(report.run)
    passed, failed = totals(counts)
    captured = {}
    for result in report.run.results:
        for name, value in result.variables.items():
            captured[re.sub(r"[^\w.-]", "_", name)] = value
    if gate := Gate.of(report.run):
        captured["mttpy_broken"] = str(len(gate.branch))
    return captured | {
        "mttpy_verdict": report.run.verdict,
        "mttpy_tests": str(sum(counts.values())),
        "mttpy_passed": str(passed),
        "mttpy_failed": str(failed),
        "mttpy_run": str(report.run.folder),
    }


def _github_output(name: str, value: str) -> str:
    if "\n" not in value and "\r" not in value:
        return f"{name}={value}\n"
    delimiter = secrets.token_hex(16)
    return f"{name}<<{delimiter}\n{value}\n{delimiter}\n"


def _vso(command: str, properties: str, message: str) -> str:
    head = f"{command} {properties}".strip()
    return f"##vso[{head}]{_percent(plain(message), '%AZP25')}"


def _percent(text: str, percent: str) -> str:
    return text.replace("%", percent).replace("\r", "%0D").replace("\n", "%0A")


def _print(lines: Iterable[str]) -> None:
    sys.stdout.write("".join(line + "\n" for line in lines))
    sys.stdout.flush()


def _append(step: Step, variable: str, text: str) -> None:
    path = step.env.get(variable) or os.devnull
    try:
        with open(path, "a", encoding="utf-8", errors="replace") as file:
            file.write(text)
    except FileNotFoundError:  # a batch job or a container has the runner's variables, but not its files
        step.context.warn(f"{variable} is not written: there is no folder {os.path.dirname(path)} here")
    except OSError as error:
        raise MttError(f"cannot write {path}: {error.strerror}") from None
