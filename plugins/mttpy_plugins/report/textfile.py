"""Write the summary and every result as plain text, or print the summary. It can mail the summary too."""

from __future__ import annotations

import sys
import textwrap
from pathlib import Path
from typing import Any

from mttpy.api import FAILURES, Report, Result, Step, file_name, heading, hookimpl, key, plain

from . import mail
from .details import details
from .files import save
from .settings import run_wide
from .summary import as_text

_PHASE_NAMES = {"mpi_get": "MPI_Get", "mpi_install": "MPI_Install", "test_get": "Test_Get", "test_build": "Test_Build"}


class TextKeys(mail.MailKeys):
    textfile_filename: str = key(
        "The file for the results; `-` or nothing prints the summary and the failures. With `$phase`, `$section`,"
        " `$mpi_name` or `$mpi_version` in it, each gets its own file, and the summary goes to All_phase-summary.txt.",
        default="-",
    )
    textfile_dirname: Path | None = key("The folder for the files. By default the scratch.", default=None)
    textfile_textwrap: int = key("Wrap the summary's sentences at this column. Paths stay whole.", default=0)
    textfile_summary_header: str = key("Text before the summary.", default="")
    textfile_summary_footer: str = key("Text after the summary.", default="")
    textfile_detail_header: str = key("Text before the results.", default="")
    textfile_detail_footer: str = key("Text after the results.", default="")


@hookimpl
def mtt_report(step: Step, keys: TextKeys, report: Report) -> list[Path]:
    summary = _summary(step, keys, report)
    if keys.textfile_filename == "-":
        failures = [result for result in report.run.results if result.status in FAILURES]
        sys.stdout.write(_details(step, keys, report, failures) + summary)
        sys.stdout.flush()
    written = _write(step, keys, report, summary)
    attach = keys.email_detailed_report or keys.email_detailed_report_onfail
    attachment = ("results.txt", _details(step, keys, report, list(report.run.results))) if attach else None
    around = _join(step, keys.textfile_summary_header, keys.textfile_summary_footer)
    mail.mail_report(step, keys, report, link=str(written[0]) if written else "", more=around, details=attachment)
    return written[:1]


@hookimpl
def mtt_report_progress(step: Step, keys: TextKeys, report: Report) -> list[Path]:
    mail.mail_start(step, keys, report)
    if not run_wide(step).save_intermediate_report:
        return []
    return _write(step, keys, report, _summary(step, keys, report))[:1]


@hookimpl
def mtt_resend(step: Step, keys: TextKeys, payload: Any) -> None:
    mail.resend(step, keys, payload)


def _write(step: Step, keys: TextKeys, report: Report, summary: str) -> list[Path]:
    """The file with the summary comes first."""
    if keys.textfile_filename == "-":
        return []
    folder, overall = keys.textfile_dirname or step.workdir, mail.variables(report)

    def path(values: dict[str, str]) -> Path:
        return folder / mail.expand(step, keys.textfile_filename, {k: file_name(v) for k, v in values.items()})

    versions = {r.name: r.info.get("version", "") for r in report.run.results if r.phase == "mpi_install"}
    groups: dict[tuple[str, str, str], list[Result]] = {}
    for result in report.run.results:
        groups.setdefault((result.phase, result.section, result.mpi), []).append(result)
    files: dict[Path, list[Result]] = {}
    for (phase, section, mpi), results in groups.items():
        own = {"phase": _PHASE_NAMES.get(phase, "Test_Run"), "section": heading(section).name}
        own |= {"mpi_name": mpi or "none", "mpi_version": versions.get(mpi) or "none"}
        files.setdefault(path(overall | own), []).extend(results)
    whole = path(overall)
    if whole == path(overall | dict.fromkeys(("phase", "section", "mpi_name", "mpi_version"), "-")):
        return [save(whole, summary + "\n" + _details(step, keys, report, list(report.run.results)))]
    first = save(whole.with_name("All_phase-summary.txt"), summary)
    return [first, *(save(file, _details(step, keys, report, results)) for file, results in files.items())]


def _summary(step: Step, keys: TextKeys, report: Report) -> str:
    lines = as_text(report).split("\n")
    if width := keys.textfile_textwrap:
        wrapper = textwrap.TextWrapper(width, subsequent_indent="    ", break_long_words=False, break_on_hyphens=False)
        lines = [wrapper.fill(line) if line.startswith("  - ") else line for line in lines]
    return _join(step, keys.textfile_summary_header, "\n".join(lines), keys.textfile_summary_footer)


def _details(step: Step, keys: TextKeys, report: Report, results: list[Result]) -> str:
    return _join(step, keys.textfile_detail_header, details(report, results), keys.textfile_detail_footer)


def _join(step: Step, *parts: str) -> str:
    return plain(step.context.runner.redact("".join(part.rstrip("\n") + "\n\n" for part in parts if part)))
