"""Microsoft Teams takes posts through a workflow, which shows an Adaptive Card and no plain text."""

from __future__ import annotations

from typing import Any
from urllib.parse import urlsplit

from mttpy.api import one_line

_WORKFLOW_HOSTS = (".api.powerplatform.com", ".logic.azure.com")
_LONGEST_LINE = 300  # Teams refuses a message of more than 28 kB


def is_workflow(url: str) -> bool:
    return (urlsplit(url).hostname or "").endswith(_WORKFLOW_HOSTS)


def as_message(text: str) -> dict[str, Any]:
    """The first line of each paragraph is its heading."""
    body = []
    for paragraph in text.strip().split("\n\n"):
        heading, *lines = paragraph.split("\n")
        body.append(_line(heading, weight="Bolder", spacing="Medium"))
        body += [_line(line, weight="Default", spacing="None") for line in lines]
    card = {"type": "AdaptiveCard", "version": "1.2", "msteams": {"width": "Full"}, "body": body}
    attachment = {"contentType": "application/vnd.microsoft.card.adaptive", "contentUrl": None, "content": card}
    return {"type": "message", "attachments": [attachment]}


def _line(text: str, weight: str, spacing: str) -> dict[str, Any]:
    """A TextRun, unlike a TextBlock, is not read as Markdown."""
    run = {"type": "TextRun", "text": one_line(text, _LONGEST_LINE), "weight": weight}
    return {"type": "RichTextBlock", "spacing": spacing, "inlines": [run]}
