"""Knowing which strings are secrets, and masking them."""

from __future__ import annotations

import json
import os
import re
from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple, TypeVar

R = TypeVar("R", bound=NamedTuple)

MASK = "***"
_SECRET_NAME = re.compile(
    r"""(TOKEN|SECRET|PASSWORD|PASSWD|PASSPHRASE|CREDENTIALS?|WEBHOOK(_URL)?|SSHPASS)(_?\d+|_ID)?$
      | (API|ACCESS|PRIVATE|SECRET|LICENSE)_?KEY(_ID)?$
      | _(JWT|PAT|PWD|AUTH)$
      | (?<!_EXEC)(?<!_ON)(?<!_THRESHOLD)(?<!_INSTALL)(?<!_KILL)_PASS$  # not the keys that hold a verdict's rule
      | (^|_)(TOKEN|SECRET|PASSWORD)_(?!.*(FILE|PATH|DIR|CACHE|URL|NAME)$)""",
    re.IGNORECASE | re.VERBOSE,
)
# A password in a URL (digits before a slash are a port), or a token standing in for the user's name.
_URL_SECRET = re.compile(r"://[^\s/:@\[]*:([^\s/]+|(?!\d*/|[$@&])[^\s@]+)@|https?://([^\s/:@]{16,})@")
_SHORTEST = 4  # masking anything shorter would garble logs, and so give it away
_SHORTEST_KEY = 16  # for a name that merely ends in _KEY


def is_secret_name(name: str) -> bool:
    return _SECRET_NAME.search(name) is not None


def is_weak(secret: str) -> bool:
    """Could a test print it by chance, as it could `test` or `1024`?"""
    return len(secret) < 8 and (secret.isalpha() or secret.isdigit())


class Secrets:
    def __init__(self) -> None:
        self.values: tuple[str, ...] = ()  # longest first; replaced whole, so threads need no lock to read it

    def add(self, secret: str) -> None:
        secret = secret.strip()
        if len(secret) >= _SHORTEST and secret not in self.values and secret.lower() not in ("true", "false", "none"):
            # Also as shlex, bash's `set -x` and JSON write it.
            forms = {secret, secret.replace("'", "'\"'\"'"), secret.replace("'", "'\\''"), json.dumps(secret)[1:-1]}
            self.values = tuple(sorted(forms.union(self.values), key=len, reverse=True))

    def add_urls(self, text: str) -> None:
        if "://" in text and "@" in text:
            from urllib.parse import unquote

            for match in _URL_SECRET.finditer(text):
                self.add(match[1] or match[2])
                self.add(unquote(match[1] or match[2]))

    def add_environment(self, env: Mapping[str, str], *, weak_by_name: bool = True) -> None:
        """A weak value is masked only after its name: masking each `test` in a log would change verdicts."""
        for name, value in env.items():
            secret = is_secret_name(name) or (name.upper().endswith("_KEY") and len(value) >= _SHORTEST_KEY)
            if secret and not (value.startswith("/") and os.path.exists(value)):
                if weak_by_name and is_weak(value):
                    self.add(f"{name}={value}")
                else:
                    self.add(value)
            self.add_urls(value)

    def redact(self, text: str) -> str:
        for secret in self.values:
            text = text.replace(secret, MASK)
        if "://" in text:
            text = _URL_SECRET.sub(lambda match: match[0].replace(f"{match[1] or match[2]}@", f"{MASK}@"), text)
        return text

    def occur_in(self, *texts: str) -> bool:
        joined = " ".join(texts)
        return self.redact(joined) != joined

    def mask(self, value: Any) -> Any:
        """The value with all its text redacted, inside lists and the values of mappings too."""
        if isinstance(value, str):
            return self.redact(value)
        if isinstance(value, Mapping):
            return {name: self.mask(item) for name, item in value.items()}
        if isinstance(value, tuple | list):
            return tuple(map(self.mask, value))
        return value

    def mask_fields(self, record: R, fields: Iterable[str]) -> R:
        """Only a record's free text: a short secret must not garble its ids, paths and statuses."""
        return record._replace(**{field: self.mask(getattr(record, field)) for field in fields})
