"""The HTML report. Its first screen is plain HTML; a script draws the rest from the data in the page."""

from __future__ import annotations

import json
import os
from pathlib import Path
from typing import Any

from mttpy.api import BLAME_WORDS, TEST_PHASES, Gate, Report, RunView, human_duration, one_line

from . import summary
from .page_data import details, table
from .templating import TEMPLATES, render

_SCRIPTS = ("core.js", "charts.js", "detail.js", "timeline.js", "grid.js", "main.js")
_MOST_HOSTS = 64


class Page:
    def __init__(self, report: Report, header: str, footer: str) -> None:
        run = report.run
        self._run = run
        self._values = {
            "report": report,
            "run": run,
            "counts": summary.test_counts(run),
            "sentence": _sentence(run),
            "fresh": frozenset(report.news.new_failures if report.news else ()),
            "gate": Gate.of(run),
            "blame_words": BLAME_WORDS,
            "trend": _trend(report),
            "products": [result for result in run.results if result.phase not in TEST_PHASES],
            "facts": _facts(run),
            "header": header,
            "footer": footer,
            "table": _embedded(table(report)),
            "details": _embedded(details(report)),
            "style": (TEMPLATES / "report.css").read_text("utf-8"),
            "script": "".join((TEMPLATES / name).read_text("utf-8") for name in _SCRIPTS),
        }

    def html(self, folder: Path) -> str:
        """The page for a file in `folder`. Its links are relative, so they survive a move or a web server."""
        return render("report.html", logs=os.path.relpath(self._run.folder, folder), **self._values)


def _embedded(data: Any) -> str:
    """JSON that cannot end its script element."""
    return json.dumps(data, separators=(",", ":"), allow_nan=False).replace("<", "\\u003c")


def _sentence(run: RunView) -> str:
    counts = summary.test_counts(run)
    total = sum(counts.values())
    passed, failed = summary.totals(counts)
    if run.state == "running":
        return f"{summary.counted(total, 'test')} so far, {failed:,} failed"
    if (gate := Gate.of(run)) and gate.groups():
        return f"{summary.counted(total, 'test')}: {gate.tally()}"
    if not total:
        return "no test ran"
    if passed == total > 1:
        return f"all {total:,} tests passed"
    if failed:
        return f"{failed:,} of {summary.counted(total, 'test')} failed"
    return f"{passed:,} of {summary.counted(total, 'test')} passed"


def _trend(report: Report) -> list[dict[str, Any]]:
    """For each run up to this one, the heights of its failures and its passes in percent."""
    runs = [(run.started, run.verdict, run.counts) for run in report.earlier]
    runs.append((report.run.info.started, report.run.verdict, report.run.counts()))
    tallest = max(1, *(sum(counts.values()) for _, _, counts in runs))
    bars = []
    for started, verdict, counts in runs:
        passed, failed = summary.totals(counts)
        title = f"{summary.local_time(started)}: {verdict}; {failed} failed, {passed} passed"
        bars.append({"title": title, "failed": 100 * failed / tallest, "passed": 100 * passed / tallest})
    return bars


def _facts(run: RunView) -> dict[str, str]:
    info = run.info
    hosts = ", ".join([f"{host} ({slots})" for host, slots in info.hosts.items()][:_MOST_HOSTS])
    if len(info.hosts) > _MOST_HOSTS:
        hosts += f" and {len(info.hosts) - _MOST_HOSTS} more"
    facts = {
        "INI file": info.ini,
        "Overrides": " ".join(info.overrides),
        "Hosts (slots)": hosts,
        "Allocation": f"{info.allocation} {info.job_id}",
        "Started": f"{summary.local_time(info.started)} by {info.user} on {info.host}",
        "Duration": human_duration(summary.elapsed(run)),
        "Run": f"{info.id}, seed {info.seed}, mttpy {info.version}",
        "Scratch": info.scratch,
    }
    return {name: one_line(text) for name, text in facts.items() if text.strip()}
