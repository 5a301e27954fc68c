"""Mail the summary of the run, followed by the details of its first failures."""

from __future__ import annotations

from typing import Any

from mttpy.api import FAILURES, Report, Step, hookimpl, key

from . import mail
from .details import SEPARATOR, details

_FAILURES_IN_BODY = 20


class EmailKeys(mail.MailKeys):
    email_separator: str = key("The line between two results.", default=SEPARATOR)


@hookimpl
def mtt_report(step: Step, keys: EmailKeys, report: Report) -> None:
    if not keys.email_to:
        step.context.warn(f"{step.scope.origin()}: [{step.scope.section}] has no email_to, so no mail is sent")
        return
    results = report.run.results
    failures = [result for result in results if result.status in FAILURES]
    more = details(report, failures[:_FAILURES_IN_BODY], keys.email_separator)
    attachment = None
    if mail.wants_details(keys, report):
        attachment = ("results.txt", details(report, results, keys.email_separator))
    mail.mail_report(step, keys, report, more=more, details=attachment)


@hookimpl
def mtt_report_progress(step: Step, keys: EmailKeys, report: Report) -> None:
    mail.mail_start(step, keys, report)


@hookimpl
def mtt_resend(step: Step, keys: EmailKeys, payload: Any) -> None:
    mail.resend(step, keys, payload)
