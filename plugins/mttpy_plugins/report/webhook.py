"""Post the summary as JSON. Slack and Mattermost show its `text` and Teams a card; the rest is for programs."""

from __future__ import annotations

from html import escape, unescape
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

from mttpy.api import ConfigError, Duration, Keys, MttError, Report, Step, hookimpl, keep_unsent, key

from ..http_client import Limits, post, remote
from . import teams
from .policy import WHEN_HELP, When, wanted
from .summary import as_data, as_text


class WebhookKeys(Keys):
    webhook_url: str = key("Where to post. Such a URL is often a secret, so it is masked.", secret=True)
    webhook_token: str = key("Sent as `Authorization: Bearer`.", default="", secret=True)
    webhook_when: When = key(WHEN_HELP, default="always")
    webhook_teams: bool | None = key(
        "Add the card that Microsoft Teams shows. By default if the URL is that of a Teams workflow.", default=None
    )
    webhook_ca_file: Path | None = key("Certificates to trust in place of the system's.", default=None)
    webhook_timeout: Duration = key("How long to wait for the server.", default=30.0)


@hookimpl
def mtt_report(step: Step, keys: WebhookKeys, report: Report) -> None:
    if not wanted(keys.webhook_when, report):
        return
    # Chat services read `<!channel>` and `<url|label>` in the text, and decode these three entities.
    payload = {"text": escape(as_text(report, table=False), quote=False), **as_data(report)}
    try:
        mtt_resend(step, keys, payload)
    except MttError as error:
        raise keep_unsent(step, report, payload, str(error)) from None


@hookimpl
def mtt_resend(step: Step, keys: WebhookKeys, payload: Any) -> None:
    if not keys.webhook_url.lower().startswith(("http://", "https://")) or "@" in urlsplit(keys.webhook_url).netloc:
        problem = "webhook_url must start with http:// or https://, and hold no password (use webhook_token)"
        raise ConfigError(problem, step.scope.origin("webhook_url"))
    place = remote(step, keys.webhook_url)._replace(token=keys.webhook_token)
    if keys.webhook_ca_file:
        place = place._replace(ca_file=str(keys.webhook_ca_file.absolute()))
    if keys.webhook_teams or (keys.webhook_teams is None and teams.is_workflow(place.url)):
        payload = payload | teams.as_message(step.context.runner.redact(unescape(payload["text"])))
    limits = Limits(timeout=0, stall_timeout=keys.webhook_timeout, retries=0)
    answer = post(step, place, [payload], limits)[0]
    if answer.problem:
        raise MttError(f"the webhook at {urlsplit(place.url).hostname} failed: {answer.problem}")
