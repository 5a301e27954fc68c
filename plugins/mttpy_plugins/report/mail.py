"""The mail that the HTMLReport, TextFile and Email reporters send."""

from __future__ import annotations

import os
import re
import time
from collections.abc import Mapping, Sequence
from typing import Any

from mttpy.api import FAILURES, PASSES, ConfigError, Report, Step, human_duration, keep_unsent, key, one_line, plain

from . import summary
from .policy import WHEN_HELP, When, wanted
from .post import Letter, PostKeys, Unsent, post
from .settings import run_wide
from .templating import render

_VARIABLE = re.compile(r"\$(?:(\w+)|\{(\w+)\})")


class MailKeys(PostKeys):
    email_to: str = key("Addresses, between commas or spaces. `$NAME` is taken from the environment.", default="")
    email_from: str = key("The sender. By default the user at this host.", default="")
    email_subject: str = key(
        "May use `$overall_mtt_status`, `$verdict`, `$total_tests`, `$total_fail`, `$total_succ` and more.", default=""
    )
    email_footer: str = key("Text for the end of the mail, with the subject's variables.", default="")
    email_when: When = key(WHEN_HELP, default="always")
    min_succ: int | None = key("Send no mail unless more than this many results passed.", default=None)
    report_no_results: bool = key("Send mail in spite of `min_succ` if no test ran.", default=False)
    email_detailed_report: bool = key("Attach the full report.", default=False)
    email_detailed_report_onfail: bool = key("Attach the full report unless the run passed.", default=False)


def mail_report(
    step: Step,
    keys: MailKeys,
    report: Report,
    *,
    link: str = "",
    more: str = "",
    details: tuple[str, str] | None = None,
) -> None:
    """Send the summary, if the keys ask for it. `more` follows it; `details` is a file's name and text to attach."""
    if not keys.email_to or report.target or not wanted(keys.email_when, report) or _too_few_passed(keys, report):
        return
    run, values = report.run, variables(report)
    subject = expand(step, keys.email_subject, values) or f"mttpy: {summary.headline(run)}"
    if run.verdict == "interrupted" and "interrupted" not in subject:
        subject += " (interrupted)"
    ending = "\n".join(filter(None, (more.strip(), expand(step, keys.email_footer, values))))
    text = "\n".join(filter(None, (summary.as_text(report), link and f"Full report: {link}\n", ending)))
    html = render("mail.html", report=report, link=link, ending=ending)
    attach = keys.email_detailed_report or (keys.email_detailed_report_onfail and run.verdict != "passed")
    letter = address(step, keys.email_from, keys.email_to, subject, text)
    letter = letter._replace(html=html, attachments=(details,) if attach and details else ())
    try:
        post(step, keys, letter)
    except Unsent as error:
        problem = error.message + (link and f"; the report is {link}")
        raise keep_unsent(step, report, letter._replace(to=error.to)._asdict(), problem) from None


def mail_start(step: Step, keys: MailKeys, report: Report) -> None:
    """Send `send_startup_mail`, once in a run."""
    if not keys.email_to or not run_wide(step).send_startup_mail:
        return
    sent = report.run.folder / "startup-mail"
    if sent.exists() and keys.email_to in sent.read_text().split("\n"):
        return
    with sent.open("a") as record:
        record.write(keys.email_to + "\n")
    info = report.run.info
    footer = expand(step, keys.email_footer, variables(report))
    text = f"{info.ini} started at {summary.local_time(info.started)}.\nScratch: {info.scratch}\n\n{footer}\n"
    try:
        post(step, keys, address(step, keys.email_from, keys.email_to, f"MTT test has started on {info.host}", text))
    except Unsent as error:
        step.context.warn(f"send_startup_mail: {error}")


def resend(step: Step, keys: PostKeys, payload: Any) -> None:
    try:
        post(step, keys, Letter(**payload))
    except Unsent as error:
        payload["to"] = error.to
        raise


def address(step: Step, sender: str, to: str, subject: str, text: str) -> Letter:
    """A letter with its addresses expanded and checked, and its secrets masked."""
    import getpass
    from email.utils import getaddresses

    names = {"USER": step.env.get("USER") or getpass.getuser(), "HOSTNAME": os.uname().nodename, **step.env}
    listed = expand(step, to, names)
    parts = re.split(r"[\s,;]+", listed) if "<" not in listed else [a for _, a in getaddresses([listed])]
    recipients = list(dict.fromkeys(filter(None, parts)))
    if not recipients or not all(re.fullmatch(r"\w[\w.%+='-]*(@[\w.-]+)?", part) for part in recipients):
        raise ConfigError(f"'{one_line(listed)}' is not a list of mail addresses", step.scope.origin("email_to"))
    redact = step.context.runner.redact
    sender = one_line(expand(step, sender or "$USER@$HOSTNAME", names))
    return Letter(sender, recipients, one_line(redact(subject), 900), plain(redact(text)))


def expand(step: Step, text: str, values: Mapping[str, str]) -> str:
    """The text with each known `$name` replaced and secrets masked. Perl's `\\@` and `\\"` lose their backslash."""
    text = re.sub(r'\\([@"])', r"\1", text)
    return step.context.runner.redact(_VARIABLE.sub(lambda match: values.get(match[1] or match[2], match[0]), text))


def variables(report: Report) -> dict[str, str]:
    """What subjects, footers and file names may use. As in Perl MTT, the totals include installs and builds."""
    run = report.run
    passed, failed = _totals(report)
    seconds = sum(result.duration for result in run.results if not result.parent)
    installs = [result for result in run.results if result.phase == "mpi_install"]
    started = time.localtime(run.info.started)
    return {
        "overall_mtt_status": "success" if run.verdict == "passed" else "failed",
        "verdict": run.verdict,
        "total_tests": str(passed + failed),
        "total_fail": str(failed),
        "total_succ": str(passed),
        "total_duration": str(round(seconds)),
        "total_duration_human": human_duration(seconds),
        "perf_stat": summary.tally(run),
        "phase": "all",
        "section": summary.ini_name(run),
        "mpi_name": _joined([result.name for result in installs]) or "UnknownMPIName",
        "mpi_version": _joined([result.info.get("version", "") for result in installs]) or "UnknownMPIVersion",
        "date": time.strftime("%m%d%Y", started),
        "time": time.strftime("%H%M%S", started),
    }


def _joined(names: Sequence[str]) -> str:
    return ",".join(dict.fromkeys(filter(None, names)))


def _totals(report: Report) -> tuple[int, int]:
    """Passes and failures. A get counts only if it fails."""
    results = report.run.results
    passed = sum(result.status in PASSES and not result.phase.endswith("_get") for result in results)
    return passed, sum(result.status in FAILURES for result in results)


def _too_few_passed(keys: MailKeys, report: Report) -> bool:
    if keys.min_succ is None or (keys.report_no_results and not summary.test_counts(report.run).keys() - {"skip"}):
        return False
    return _totals(report)[0] <= keys.min_succ
