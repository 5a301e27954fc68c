"""Write one HTML file that works offline: verdict, causes, news, grid, results, curves, timeline. Mail its summary."""

from __future__ import annotations

import contextlib
import os
from pathlib import Path
from typing import Any
from urllib.parse import quote

from mttpy.api import Report, Step, hookimpl, key

from . import mail
from .files import FileKeys, masked, save, withdraw
from .page import Page
from .settings import run_wide

_PERL_NAME = "All_phase-summary.html"


class HtmlKeys(FileKeys, mail.MailKeys):
    header: str = key("HTML to show under the verdict, as it is.", default="")
    footer: str = key("HTML to show at the end, as it is.", default="")
    textfile_dirname: Path | None = key("The folder for report.html. By default the scratch.", default=None)
    textfile_filename: str = key("As in Perl MTT, only its folder counts.", default="")
    web_url: str = key("As in `[MTT]`, which wins.", default="")


@hookimpl
def mtt_report(step: Step, keys: HtmlKeys, report: Report) -> list[Path]:
    page = _page(step, keys, report)
    if report.target:
        return [save(report.target, page.html(report.target.parent))]
    text = page.html(report.run.folder)
    own = save(report.run.folder / "report.html", text)
    latest = _publish(step, keys, page)
    web_url = run_wide(step).web_url or keys.web_url
    link = str(own)
    if web_url:
        link = web_url.rstrip("/") + quote(link)
    mail.mail_report(step, keys, report, link=link, details=("report.html", text))
    return [latest]


@hookimpl
def mtt_report_progress(step: Step, keys: HtmlKeys, report: Report) -> list[Path]:
    withdraw(step, _latest_path(step, keys))
    mail.mail_start(step, keys, report)
    if not run_wide(step).save_intermediate_report:
        return []
    return [_publish(step, keys, _page(step, keys, report))]


@hookimpl
def mtt_resend(step: Step, keys: HtmlKeys, payload: Any) -> None:
    mail.resend(step, keys, payload)


def _page(step: Step, keys: HtmlKeys, report: Report) -> Page:
    return Page(report, masked(step, keys.header), masked(step, keys.footer))


def _latest_path(step: Step, keys: HtmlKeys) -> Path:
    """The path that stays the same from run to run."""
    folder = keys.textfile_dirname or step.workdir / os.path.dirname(keys.textfile_filename)
    return keys.file or folder / "report.html"


def _publish(step: Step, keys: HtmlKeys, page: Page) -> Path:
    path = _latest_path(step, keys)
    save(path, page.html(path.parent))
    if not keys.file:
        with contextlib.suppress(OSError):  # it is there already, or the file system has no links
            path.with_name(_PERL_NAME).symlink_to(path.name)
    return path
