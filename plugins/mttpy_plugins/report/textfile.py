"""Write the summary and every result as plain text, or print the summary. It can mail the summary too."""

from __future__ import annotations

import contextlib
import json
import textwrap
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import Any

from mttpy.api import FAILURES, STDOUT, Report, Result, Step, digest, file_name, heading, hookimpl, key, plain

from . import mail
from .details import details
from .files import masked, save, withdraw
from .settings import run_wide
from .summary import as_text

_SUMMARY = "All_phase-summary.txt"
_ANY_PART = dict.fromkeys(("phase", "section", "mpi_name", "mpi_version"), "-")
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
    summary = _summary(keys, report)
    if keys.textfile_filename == "-":
        failures = [result for result in report.run.results if result.status in FAILURES]
        _save(step, STDOUT, _details(keys, report, failures) + summary)
        written = []
        link = ""
    else:
        written = [_write(step, keys, report, summary)]
        link = str(written[0])
    attachment = None
    if mail.wants_details(keys, report):
        attachment = ("results.txt", _details(keys, report, report.run.results))
    around = _join(keys.textfile_summary_header, keys.textfile_summary_footer)
    mail.mail_report(step, keys, report, link=link, more=around, details=attachment)
    return written


@hookimpl
def mtt_report_progress(step: Step, keys: TextKeys, report: Report) -> list[Path]:
    if keys.textfile_filename != "-":
        step.core.once(f"withdraw {step.scope.section}", lambda: _withdraw(step, keys, report))
    mail.mail_start(step, keys, report)
    if not run_wide(step).save_intermediate_report or keys.textfile_filename == "-":
        return []
    return [_write(step, keys, report, _summary(keys, report))]


@hookimpl
def mtt_resend(step: Step, keys: TextKeys, payload: Any) -> None:
    mail.resend(step, keys, payload)


def _write(step: Step, keys: TextKeys, report: Report, summary: str) -> Path:
    """Write one file or many, and return the one with the summary."""
    path = _namer(step, keys, report)
    whole = path({})
    if whole == path(_ANY_PART):  # the name splits the results if it changes with any of these
        return _save(step, whole, summary + "\n" + _details(keys, report, report.run.results))
    files: dict[Path, list[Result]] = {}
    for own, results in _groups(report):
        files.setdefault(path(own), []).extend(results)
    summary_file = _save(step, whole.with_name(_SUMMARY), summary)
    save(_list_of_parts(step, report), json.dumps({str(path(_ANY_PART)): list(map(str, files))}))
    for file, results in files.items():
        _save(step, file, _details(keys, report, results))
    return summary_file


def _withdraw(step: Step, keys: TextKeys, report: Report) -> None:
    """Remove the last run's files, unless their names tell the runs apart, as with `$date`."""
    path = _namer(step, keys, report)
    whole = path({})
    if whole == path(_ANY_PART):
        withdraw(step, whole)
        return
    withdraw(step, whole.with_name(_SUMMARY))
    with contextlib.suppress(FileNotFoundError, ValueError):
        for name in json.loads(_list_of_parts(step, report).read_bytes()).get(str(path(_ANY_PART)), ()):
            withdraw(step, Path(name))


def _list_of_parts(step: Step, report: Report) -> Path:
    return step.context.scratch / "tmp" / f"text-{digest(report.run.info.ini, step.scope.section)}.json"


def _namer(step: Step, keys: TextKeys, report: Report) -> Callable[[dict[str, str]], Path]:
    """Gives the file's path for a group's own variables."""
    folder = keys.textfile_dirname or step.workdir
    overall = mail.variables(report)

    def path(own: dict[str, str]) -> Path:
        values = {name: file_name(value) for name, value in (overall | own).items()}
        return folder / masked(step, mail.expand(keys.textfile_filename, values))

    return path


def _groups(report: Report) -> Iterator[tuple[dict[str, str], list[Result]]]:
    """The results of each section and MPI install, after the variables for their file's name."""
    installs = [result for result in report.run.results if result.phase == "mpi_install"]
    versions = {(install.name, install.mpi_get): install.info.get("version") for install in installs}
    groups: dict[tuple[str, str, str, str], list[Result]] = {}
    for result in report.run.results:
        version = result.mpi_version or versions.get((result.mpi, result.mpi_get)) or "none"
        groups.setdefault((result.phase, result.section, result.mpi, version), []).append(result)
    for (phase, section, mpi, version), results in groups.items():
        variables = {
            "phase": _PHASE_NAMES.get(phase, "Test_Run"),
            "section": heading(section).name,
            "mpi_name": mpi or "none",
            "mpi_version": version,
        }
        yield variables, results


def _save(step: Step, path: Path, text: str) -> Path:
    """All text that is written or printed goes through here."""
    return save(path, plain(masked(step, text)))


def _summary(keys: TextKeys, report: Report) -> str:
    lines = as_text(report).split("\n")
    if width := keys.textfile_textwrap:
        wrapper = textwrap.TextWrapper(width, subsequent_indent="    ", break_long_words=False, break_on_hyphens=False)
        lines = [wrapper.fill(line) if line.startswith("  - ") else line for line in lines]
    return _join(keys.textfile_summary_header, "\n".join(lines), keys.textfile_summary_footer)


def _details(keys: TextKeys, report: Report, results: Iterable[Result]) -> str:
    return _join(keys.textfile_detail_header, details(report, results), keys.textfile_detail_footer)


def _join(*parts: str) -> str:
    return "".join(part.rstrip("\n") + "\n\n" for part in parts if part)
