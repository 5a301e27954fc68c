"""The words in which every reporter sums up a run."""

from __future__ import annotations

import time
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from itertools import islice
from pathlib import Path
from typing import Any, NamedTuple

from mttpy.api import (
    BLAME_WORDS,
    FAILURES,
    PASSES,
    TEST_PHASES,
    Gate,
    Report,
    Result,
    RunView,
    Status,
    human_duration,
    one_line,
)

STATUS_WORDS: Mapping[Status, str] = {
    "fail": "failed",
    "timeout": "timed out",
    "error": "could not run",
    "cancelled": "cancelled",
    "flaky": "flaky",
    "xpass": "passed unexpectedly",
    "xfail": "failed as expected",
    "skip": "skipped",
    "pass": "passed",
}
_UNFINISHED = {"running": "has not finished", "stopped": "stopped early", "interrupted": "was interrupted"}
# A file outlives a run that is killed, so it never claims that the run is going on.
_VERDICT_WORDS = {"running": "is unfinished", "unstable": "is unstable"}
_LISTED = 10


class Block(NamedTuple):
    """A titled list, which each format lays out in its own way."""

    title: str
    items: Sequence[str]


def ini_name(run: RunView) -> str:
    return Path(run.info.ini).name.removesuffix(".ini")


def counted(count: int, noun: str) -> str:
    if count == 1:
        return f"1 {noun}"
    return f"{count:,} {noun}s"


def test_counts(run: RunView) -> dict[Status, int]:
    """Tests and steps by status, the worst first."""
    counts = Counter(result.status for result in run.results if result.phase in TEST_PHASES)
    return {status: counts[status] for status in STATUS_WORDS if counts[status]}


def totals(counts: Mapping[Status, int]) -> tuple[int, int]:
    """Passes and failures."""
    passed = sum(counts.get(status, 0) for status in PASSES)
    failed = sum(counts.get(status, 0) for status in FAILURES)
    return passed, failed


def tally(run: RunView) -> str:
    """Such as `144 tests: 105 failed, 11 timed out, 28 passed`."""
    counts = test_counts(run)
    text = "no tests"
    if counts:
        parts = ", ".join(f"{count:,} {STATUS_WORDS[status]}" for status, count in counts.items())
        text = f"{counted(sum(counts.values()), 'test')}: {parts}"
    broken = sum(result.status in FAILURES and result.phase not in TEST_PHASES for result in run.results)
    if broken:
        text += f"; {broken} failed before testing"
    return text


def headline(run: RunView) -> str:
    verdict = _VERDICT_WORDS.get(run.verdict, run.verdict)
    counts = tally(run)
    if (gate := Gate.of(run)) and (gate.groups() or gate.removed):
        counts += f"; {gate.tally()}"
    return one_line(f"{ini_name(run)} {verdict} ({counts})")


def elapsed(run: RunView) -> float:
    ended = run.ended or max((result.started + result.duration for result in run.results), default=0)
    return max(0.0, ended - run.info.started)


def local_time(seconds: float) -> str:
    return time.strftime("%Y-%m-%d %H:%M %Z", time.localtime(seconds))


def circumstances(run: RunView) -> str:
    place = run.info.host
    if run.info.job_id:
        place += f", {run.info.allocation} job {run.info.job_id}"
    return one_line(f"Started {local_time(run.info.started)} on {place}; {human_duration(elapsed(run))}")


def caveats(run: RunView) -> list[str]:
    """What a reader must know before trusting the counts."""
    if run.state == "finished":
        return scope_caveats(run)
    return [why_unfinished(run), *scope_caveats(run)]


def why_unfinished(run: RunView) -> str:
    text = f"This run {_UNFINISHED[run.state]}"
    if run.state == "running":
        text += f" as of {local_time(time.time())}"
    if run.reason:
        text += f": {run.reason}"
    return one_line(text)


def scope_caveats(run: RunView) -> list[str]:
    """The caveats that hold even if the run finishes."""
    found = []
    if run.info.sample:
        found.append(f"This run was sampled ({run.info.sample}): not every variant ran")
    if run.info.trial:
        found.append("This is a trial run")
    updated = [result.section for result in run.results if "incremental" in result.info]
    found += [f"[{section}] is not a clean build (--incremental)" for section in dict.fromkeys(updated)]
    return found


def version_of(result: Result) -> str:
    """What a get, install or build says that it is: version, commit and title."""
    version = result.info.get("version", "")
    commit = result.info.get("commit", "")[:12]
    if commit[:7] in version:
        commit = ""
    return one_line(f"{version} {commit} {result.info.get('title', '')}")


def blocks(report: Report) -> list[Block]:
    """The news, the causes and what was tested."""
    found = [_block("Causes", report.causes, (cause.summary for cause in report.causes))]
    found += gate_blocks(report)
    if news := report.news:
        found += [
            _block("New failures", news.new_failures, map(report.label, news.new_failures)),
            _block("Fixed", news.fixed, map(report.label, news.fixed)),
            _block("Repeated tests", news.rates, map(str, news.rates)),
            _block("Changed since the last run", news.changes, map(str, news.changes)),
        ]
    versions = []
    for result in report.run.results:
        if result.phase not in TEST_PHASES and (version := version_of(result)):
            versions.append(f"[{result.section}] {version}")
    found.append(_block("Tested", versions, versions))
    return [block for block in found if block.items]


def gate_blocks(report: Report) -> list[Block]:
    gate = Gate.of(report.run)
    if gate is None:
        return []
    found = []
    for blame, results in gate.groups().items():
        texts = (f"{report.label(result.id)}: {gate_reason(result)}" for result in results)
        found.append(_block(BLAME_WORDS[blame].capitalize(), results, texts))
    return [*found, _block("Removed by the branch", list(gate.removed), gate.removed.values())]


def gate_reason(result: Result) -> str:
    return result.info.get("gate", "it was not tried on the base")


def gate_finding(run: RunView, result: Result) -> str:
    """Whose trouble it is, and why; empty outside a gate, and for a result with none."""
    if not run.info.against or not (result.blame or result.status in FAILURES):
        return ""
    return f"{BLAME_WORDS[result.blame or 'undecided']}: {gate_reason(result)}"


def _block(title: str, things: Sequence[object], texts: Iterable[str]) -> Block:
    items = [one_line(text) for text in islice(texts, _LISTED)]
    if len(things) > _LISTED:
        items.append(f"and {len(things) - _LISTED:,} more")
    return Block(title, items)


def lead_lines(report: Report) -> list[str]:
    """What stands under the headline."""
    lines = caveats(report.run)
    if gate := Gate.of(report.run):
        lines.append(gate.sentence())
    if report.news:
        lines.append(f"Since the last run: {report.news.tally() or 'no change'}")
    return [*lines, circumstances(report.run)]


def section_table(run: RunView) -> list[list[str]]:
    """A heading row, then the counts of each section and MPI install."""
    groups: dict[tuple[str, str], list[Result]] = {}
    for result in run.results:
        groups.setdefault((result.section, result.mpi_title), []).append(result)
    statuses = list(run.counts())
    rows = [["Section", "MPI", "Time", *statuses]]
    for (section, mpi), results in groups.items():
        counts = Counter(result.status for result in results)
        duration = human_duration(sum(result.duration for result in results if not result.parent))
        rows.append([one_line(section), one_line(mpi), duration, *(str(counts[s] or "") for s in statuses)])
    return rows


def as_text(report: Report, *, table: bool = True) -> str:
    parts = ["\n".join([headline(report.run), *lead_lines(report)])]
    parts += ["\n".join([block.title, *(f"  - {item}" for item in block.items)]) for block in blocks(report)]
    if table and report.run.results:
        rows = section_table(report.run)
        widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
        parts.append("\n".join(_text_row(row, widths) for row in rows))
    return "\n\n".join(parts) + "\n"


def _text_row(row: Sequence[str], widths: Sequence[int]) -> str:
    """The section and the MPI are set to the left, and the numbers to the right."""
    cells = [cell.ljust(width) for cell, width in zip(row[:2], widths[:2], strict=True)]
    cells += [cell.rjust(width) for cell, width in zip(row[2:], widths[2:], strict=True)]
    return "  ".join(cells).rstrip()


def as_data(report: Report) -> dict[str, Any]:
    """The summary for programs."""
    run = report.run
    gate = Gate.of(run)
    return {
        "format": 1,
        "ini": ini_name(run),
        "run": run.info.id,
        "verdict": run.verdict,
        "reason": run.reason,
        "sample": run.info.sample,
        "host": run.info.host,
        "started": run.info.started,
        "duration": elapsed(run),
        "counts": test_counts(run),
        "causes": [cause.as_json() for cause in report.causes],
        "news": report.news.as_json() if report.news else None,
        "gate": gate.as_json() if gate else None,
    }
