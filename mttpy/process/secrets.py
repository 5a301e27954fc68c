"""Knowing which strings are secrets, and masking them in text."""

import functools
import os
import re
import threading
from collections.abc import Iterable, Iterator, Mapping
from typing import Any, NamedTuple, TypeVar

from .secret_patterns import as_a_word, however_quoted, pieces_of

R = TypeVar("R", bound=NamedTuple)

MASK = "***"
_SECRET_NAME = re.compile(
    r"""(TOKEN|SECRET|PASSWORD|PASSWD|PASSPHRASE|CREDENTIALS?|WEBHOOK(_URL)?|AUTHORIZATION)(_?\d+|_ID)?$
      | (SSH|DB|SQL|SMTP|MAIL|FTP|LDAP|USER|ADMIN|ROOT|KEY|STORE)PASS$
      | (API|ACCESS|PRIVATE|SECRET|LICENSE)_?KEY(_ID)?$
      | _(JWT|PAT|PW|PWD|PSW|CREDS|AUTH|AUTH_CONFIG|KEY_DATA)$
      | ^(?-i:PASS|PW)$  # in lower case, the key that holds a verdict's rule
      | (?<!_EXEC)(?<!_ON)(?<!_THRESHOLD)(?<!_INSTALL)(?<!_KILL)_PASS$  # as do these
      | (^|_)(TOKEN|SECRET|PASSWORD)_(?!.*(FILE|PATH|DIR|CACHE|URL|NAME|SIZE|COUNT|LEN|LENGTH|TTL|TIMEOUT)$)""",
    re.IGNORECASE | re.VERBOSE,
)
# A password in a URL (digits before a slash are a port), or a token standing in for the user's name.
_URL_SECRET = r"://[^\s/:@\[]*:([^\s/]+|(?!\d*/|[$@&])[^\s@]+)@|https?://([^\s/:@]{16,})@"
_SETTING = r"(?i)\d{0,3}|true|false|yes|no|on|off|none|\*+"  # as in USE_AUTH=no or NUM_PASS=2
_SHORTEST_KEY = 16  # for a name that merely ends in _KEY
_LONG_PIECE = r"[A-Za-z0-9+=_-]{16,}"  # it outlives any reformatting
_IN_JSON = r'"(?:auth|password|token|identitytoken)"\s*:\s*"([^"]+)"'
_QUOTED_OR_ASSIGNED = r"""(?<!\w)'[^'\n]*'?|"[^"\n]*"?|`[^`\n]*`?|[=:]\S+|= \S+"""
_SHORTEST_CUT = 4


@functools.cache
def is_secret_name(name: str) -> bool:
    return _SECRET_NAME.search(name) is not None


def secrets_in(env: Mapping[str, str]) -> Iterator[str]:
    for name, value in env.items():
        is_secret = is_secret_name(name) or (name.upper().endswith("_KEY") and len(value) >= _SHORTEST_KEY)
        if is_secret and not (value.startswith("/") and os.path.exists(value)):
            yield value
        yield from _in_urls(value)


def masked_urls(text: str) -> str:
    if "://" not in text:
        return text
    return re.sub(_URL_SECRET, lambda match: match[0].replace(f"{match[1] or match[2]}@", f"{MASK}@"), text)


def _in_urls(text: str) -> Iterator[str]:
    if "://" in text and "@" in text:
        from urllib.parse import unquote

        for match in re.finditer(_URL_SECRET, text):
            yield match[1] or match[2]
            yield unquote(match[1] or match[2])


def _is_weak(secret: str) -> bool:
    """Could it be printed by chance, as `test` or `1024` could?"""
    return len(secret) < 4 or (len(secret) < 8 and (secret.isalpha() or secret.isdigit()))


class Secrets:
    """Its attributes are replaced whole, so threads need no lock to read them."""

    def __init__(self) -> None:
        self.values: tuple[str, ...] = ()  # masked as they stand; longest first
        # Regular expressions, each with a text that its every match starts with, give or take quotes.
        self.quoted: tuple[tuple[str, str], ...] = ()
        self.words: tuple[tuple[str, str], ...] = ()  # for the weak secrets
        self._adding = threading.Lock()

    def __bool__(self) -> bool:
        return bool(self.values or self.words)

    def add(self, secret: str) -> None:
        secret = secret.strip()
        if re.fullmatch(_SETTING, secret) or secret in self.values:
            return
        with self._adding:
            self._add(secret)
        for inner in re.findall(_IN_JSON, secret):
            self.add(inner)

    def _add(self, secret: str) -> None:
        if _is_weak(secret):
            self.words = tuple(dict.fromkeys([*self.words, (as_a_word(secret), secret)]))
            return
        self.values = tuple(sorted({*self.values, secret, *re.findall(_LONG_PIECE, secret)}, key=len, reverse=True))
        pieces = pieces_of(secret)
        if pieces and not re.fullmatch(r"[\w.-]+", secret, re.ASCII):
            self.quoted = (*self.quoted, (however_quoted(secret), pieces[0]))

    def add_urls(self, text: str) -> None:
        for secret in _in_urls(text):
            self.add(secret)

    def add_environment(self, env: Mapping[str, str]) -> None:
        for secret in secrets_in(env):
            self.add(secret)

    def redact(self, text: str) -> str:
        return _without_matches(self._without_values(text), self.words)

    def redact_message(self, text: str) -> str:
        """For mttpy's own words, in which a weak secret counts only as a quoted or assigned value."""
        text = self._without_values(text)
        if not self.words:
            return text
        return re.sub(_QUOTED_OR_ASSIGNED, lambda value: _without_matches(value[0], self.words), text)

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

    def _without_values(self, text: str) -> str:
        for secret in self.values:
            text = text.replace(secret, MASK)
        text = masked_urls(_without_matches(text, self.quoted))
        if "…" in text:  # `one_line` may have cut one short
            *cut, rest = text.split("…")
            text = "…".join([*map(self._without_cut_value, cut), rest])
        return text

    def _without_cut_value(self, text: str) -> str:
        for secret in self.values:
            for length in range(min(len(secret), len(text)), _SHORTEST_CUT - 1, -1):
                if text.endswith(secret[:length]):
                    return text[:-length] + MASK
        return text


def _without_matches(text: str, patterns: Iterable[tuple[str, str]]) -> str:
    for pattern, start in patterns:
        if start in text:
            text = re.sub(pattern, MASK, text, flags=re.ASCII)
    return text
