"""Write the summary as Markdown, for a pull request, a wiki or a CI page."""

from __future__ import annotations

import re
from pathlib import Path

from mttpy.api import FAILURES, Report, Step, hookimpl, one_line

from .files import FileKeys, save_report, withdraw_report
from .summary import blocks, headline, lead_lines, section_table

_MOST_ROWS = 200  # GitHub drops a step summary of more than 1 MiB
_LONGEST_TEXT = 500
_SPECIAL = re.compile(
    r"((?<!`)`[\w =.,:/+-]+`(?!`))|[\\`*\[\]|~$&<>]|(?<![^\W_])_|_(?![^\W_])|^[#+-]|(?<=^\d)[.)](?= )|:(?=//)"
)
_ENTITIES = {"&": "&amp;", "<": "&lt;", ">": "&gt;"}


@hookimpl
def mtt_report_progress(step: Step, keys: FileKeys) -> None:
    withdraw_report(step, keys, "md")


@hookimpl
def mtt_report(step: Step, keys: FileKeys, report: Report) -> list[Path]:
    return save_report(step, keys, report, "md", as_markdown(report))


def as_markdown(report: Report) -> str:
    parts = [f"## {_literal(headline(report.run))}", "  \n".join(map(_literal, lead_lines(report)))]
    for block in blocks(report):
        parts += [f"### {block.title}", "\n".join(f"- {_literal(item)}" for item in block.items)]
    if report.run.results:
        parts += ["### Sections", _table(section_table(report.run), words=2)]
    if failures := [result for result in report.run.results if result.status in FAILURES]:
        rows = [[report.label(result.id), result.status, report.error_line(result.id)] for result in failures]
        rows.insert(0, ["Test", "Status", "Error"])
        if report.run.info.against:
            whose = ["Whose", *(result.blame or "undecided" for result in failures)]
            rows = [[blame, *row] for blame, row in zip(whose, rows, strict=True)]
        parts += ["### Failures", _table(rows, words=len(rows[0]))]
    return "\n\n".join(parts) + "\n"


def _table(rows: list[list[str]], words: int) -> str:
    """The first `words` columns are set to the left, and the rest, which are numbers, to the right."""
    lines = ["| " + " | ".join(map(_literal, row)) + " |" for row in rows[: _MOST_ROWS + 1]]
    lines.insert(1, "|" + "---|" * words + "--:|" * (len(rows[0]) - words))
    more = len(rows) - 1 - _MOST_ROWS
    if more > 0:
        lines += ["", f"and {more:,} more"]
    return "\n".join(lines)


def _literal(text: str) -> str:
    """Text that Markdown shows as it is. Only a plain phrase between backticks is left to become code."""
    return _SPECIAL.sub(_escaped, one_line(text, _LONGEST_TEXT))


def _escaped(match: re.Match[str]) -> str:
    if code := match[1]:
        return code
    return _ENTITIES.get(match[0], "\\" + match[0])
