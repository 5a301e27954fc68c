"""Knowing which strings are secrets, and masking them."""

from __future__ import annotations

import os
import re
from collections.abc import Mapping

MASK = "***"
_SECRET_NAME = re.compile(
    r"(TOKEN|SECRET|PASSWORD|PASSWD|PASSPHRASE|CREDENTIALS?|(API|ACCESS|PRIVATE|SECRET)_?KEY|WEBHOOK(_URL)?|_JWT|_PAT)(_?\d+|_ID)?$"
    r"|^(TOKEN|SECRET|PASSWORD)_(?!.*(FILE|PATH|DIR|CACHE)$)",
    re.IGNORECASE,
)
# A password in a URL, or a token standing in for the user's name.
_URL_SECRET = re.compile(r"://[^\s/:@]*:([^\s/]+)@|https?://([^\s/:@]{16,})@")
_SHORTEST = 4  # masking anything shorter would garble logs, and so give it away


def is_secret_name(name: str) -> bool:
    return _SECRET_NAME.search(name) is not None


class Secrets:
    def __init__(self) -> None:
        self.values: tuple[str, ...] = ()  # longest first; replaced whole, so threads need no lock to read it

    def add(self, secret: str) -> None:
        secret = secret.strip()
        if len(secret) >= _SHORTEST and secret not in self.values and secret.lower() not in ("true", "false", "none"):
            self.values = tuple(sorted((*self.values, secret), key=len, reverse=True))

    def add_urls(self, text: str) -> None:
        if "://" in text and "@" in text:
            from urllib.parse import unquote

            for match in _URL_SECRET.finditer(text):
                self.add(match[1] or match[2])
                self.add(unquote(match[1] or match[2]))

    def add_environment(self, env: Mapping[str, str]) -> None:
        for name, value in env.items():
            if is_secret_name(name) and not (value.startswith("/") and os.path.exists(value)):
                self.add(value)
            self.add_urls(value)

    def redact(self, text: str) -> str:
        for secret in self.values:
            text = text.replace(secret, MASK)
        if "://" in text:
            text = _URL_SECRET.sub(lambda match: match[0].replace(f"{match[1] or match[2]}@", f"{MASK}@"), text)
        return text
