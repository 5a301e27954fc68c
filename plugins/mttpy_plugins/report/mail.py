"""The mail that the HTMLReport, TextFile and Email reporters send."""

from __future__ import annotations

import functools
import os
import re
import time
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from mttpy.api import FAILURES, PASSES, ConfigError, Report, Step, human_duration, keep_unsent, key, one_line, plain

from . import summary
from .policy import WHEN_HELP, When, wanted
from .post import Mail, PostKeys, Unsent, post
from .settings import run_wide
from .templating import render

_VARIABLE = re.compile(r"\$(?:(\w+)|\{(\w+)\})")
_ADDRESS = re.compile(r"\w[\w.%+='-]*(@[\w.-]+)?")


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


class ReportParts(NamedTuple):
    """What the mail about a finished run has besides its plain text."""

    report: Report
    link: str
    ending: str  # the text after the summary
    attachment: tuple[str, str] | None  # file name and text


def wants_details(keys: MailKeys, report: Report) -> bool:
    """Is the full report to be attached?"""
    return keys.email_detailed_report or (keys.email_detailed_report_onfail and report.run.verdict != "passed")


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
    values = variables(report)
    subject = expand(keys.email_subject, values) or f"mttpy: {summary.headline(report.run)}"
    if report.run.verdict == "interrupted" and "interrupted" not in subject:
        subject += " (interrupted)"
    footer = expand(keys.email_footer, values)
    ending = "\n".join(part for part in (more.strip(), footer) if part)
    text = summary.as_text(report)
    if link:
        text += f"\nFull report: {link}\n"
    if ending:
        text += f"\n{ending}"
    attachment = details if wants_details(keys, report) else None
    parts = ReportParts(report=report, link=link, ending=ending, attachment=attachment)
    mail = address(step, keys.email_from, keys.email_to, subject, text, parts)
    try:
        post(step, keys, mail)
    except Unsent as error:
        problem = error.message
        if link:
            problem += f"; the report is {link}"
        raise keep_unsent(step, report, mail._replace(to=error.to)._asdict(), problem) from None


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
    footer = expand(keys.email_footer, variables(report))
    text = f"{info.ini} started at {summary.local_time(info.started)}.\nScratch: {info.scratch}\n\n{footer}\n"
    try:
        post(step, keys, address(step, keys.email_from, keys.email_to, f"MTT test has started on {info.host}", text))
    except Unsent as error:
        step.context.warn(f"send_startup_mail: {error}")


def resend(step: Step, keys: PostKeys, payload: Any) -> None:
    try:
        post(step, keys, Mail(**payload))
    except Unsent as error:
        payload["to"] = error.to
        raise


def address(step: Step, sender: str, to: str, subject: str, text: str, parts: ReportParts | None = None) -> Mail:
    """A mail with its addresses expanded and checked. Every mail is made here, so this is where secrets are masked."""
    import getpass

    redact = functools.partial(step.context.runner.redact, message=True)
    names = {"USER": step.env.get("USER") or getpass.getuser(), "HOSTNAME": os.uname().nodename, **step.env}
    mail = Mail(
        sender=one_line(redact(expand(sender or "$USER@$HOSTNAME", names))),
        to=_recipients(step, redact(expand(to, names))),
        subject=one_line(redact(subject), 900),
        text=plain(redact(text)),
    )
    if parts is None:
        return mail
    # The template escapes these, after which a secret would no longer be found.
    html = render("mail.html", report=parts.report, link=redact(parts.link), ending=plain(redact(parts.ending)))
    if parts.attachment is None:
        return mail._replace(html=html)
    name, content = parts.attachment
    if not name.endswith(".html"):  # a page is masked as it is made
        content = plain(redact(content))
    return mail._replace(html=html, attachments=((name, content),))


def _recipients(step: Step, listed: str) -> list[str]:
    from email.utils import getaddresses

    words = re.split(r"[\s,;]+", listed)
    if "<" in listed:
        words = [mailbox for _, mailbox in getaddresses([listed])]
    recipients = list(dict.fromkeys(word for word in words if word))
    if not recipients or not all(_ADDRESS.fullmatch(recipient) for recipient in recipients):
        raise ConfigError(f"'{one_line(listed)}' is not a list of mail addresses", step.scope.origin("email_to"))
    return recipients


def expand(text: str, values: Mapping[str, str]) -> str:
    """The text with each known `$name` replaced. Perl's `\\@` and `\\"` lose their backslash."""
    text = re.sub(r'\\([@"])', r"\1", text)
    return _VARIABLE.sub(lambda match: values.get(match[1] or match[2], match[0]), text)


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
    failed = sum(result.status in FAILURES for result in results)
    return passed, failed


def _too_few_passed(keys: MailKeys, report: Report) -> bool:
    if keys.min_succ is None:
        return False
    any_test_ran = any(status != "skip" for status in summary.test_counts(report.run))
    if keys.report_no_results and not any_test_ran:
        return False
    passed, _ = _totals(report)
    return passed <= keys.min_succ
