"""The values that funclets exchange, and how text from outside the INI stays text.

Outside text is wrapped in two marks, and the characters that mean something to the language are moved aside. Marks and
moved characters are lone high surrogates, which no decoder produces, so the protection survives any concatenation.
"""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator
from typing import Any, TypeAlias

from .errors import ConfigError

MAX_VARIANTS = 2_000_000
MAX_TEXT = 16 * 2**20  # characters in one value

OPEN, CLOSE = "\ud800", "\ud801"
TAG_OPEN, TAG_CLOSE = "\ud802", "\ud803"  # round the key whose text held a pasted call
LIST = "\ud804"  # starts the name of the call that stands for a list-valued @variable@

_ACTIVE = "@&\\\"'$"
_MOVED = {ord(character): 0xD800 + ord(character) for character in _ACTIVE}
_PROTECT = _MOVED | dict.fromkeys(range(0xD800, 0xD880), ord("?"))  # outside text cannot bring marks of its own
_REVEAL = {moved: original for original, moved in _MOVED.items()}
_NEEDS_PROTECTION = re.compile("[@&\\\\\"'$\ud800-\ud87f]")
_TAG = re.compile(f"{TAG_OPEN}[^{TAG_CLOSE}]*{TAG_CLOSE}")
_NUMBER = re.compile(r"\s*([-+]?(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?)", re.ASCII)


class Variants(list[Any]):
    """A funclet's answer that multiplies the value: one variant for each item."""

    axis: str | None = None  # the key whose text made it, if that is not the key being evaluated
    choices: list[tuple[tuple[str, str], ...]] | None = None  # for another key's value, how each item came about


# An argument as it is: undefined, a number, a list, or text that may be protected. Hand it on, or convert it below.
Value: TypeAlias = str | int | float | Variants | None
Number: TypeAlias = int | float


def protect(text: str) -> str:
    """Mark text as coming from outside the INI: it will never be scanned or unescaped."""
    if not text:
        return text
    if _NEEDS_PROTECTION.search(text):
        text = text.translate(_PROTECT)
    return f"{OPEN}{text}{CLOSE}"


def reveal(text: str) -> str:
    """The text without any protection."""
    if text.isascii():
        return text
    text = text.replace(OPEN, "").replace(CLOSE, "")
    if text.isascii():
        return text
    return _TAG.sub("", text).translate(_REVEAL)


def pieces(value: Value) -> Iterator[tuple[str, bool]]:
    """The value's text in pieces, each with whether it came from outside the INI."""
    if LIST in raw_text(value):
        raise ConfigError("a variable that is a list cannot stand inside this text")
    for index, piece in enumerate(re.split(f"{OPEN}([^{CLOSE}]*){CLOSE}", raw_text(value))):
        yield reveal(piece), index % 2 == 1


def raw_text(value: Value) -> str:
    """The value as text that keeps its protection. A list must have at most one item."""
    if isinstance(value, str):
        return value
    if value is None:
        return ""
    if isinstance(value, list):
        if len(value) > 1:
            raise ConfigError(f"expected one value, not a list of {len(value)}")
        return raw_text(value[0]) if value else ""
    if isinstance(value, int) and -(10**15) < value < 10**15:
        return f"{value:d}"
    return f"{value + 0.0:.15g}".replace("inf", "Inf").replace("nan", "NaN")


def as_text(value: Value) -> str:
    """The value as ordinary text. Do not return it from a funclet that is not declared `outside`."""
    return reveal(raw_text(value))


def as_number(value: Value) -> Number:
    """A number itself; for text, its leading decimal number, else 0."""
    if isinstance(value, (int, float)):
        return value
    match = _NUMBER.match(as_text(value))
    if not match:
        return 0
    number = match[1]
    if number.isdigit() and len(number) < 16:
        return int(number)
    return float(number)


def is_true(value: Value) -> bool:
    """False for undefined, `""`, `"0"` and the number 0; true for all else, even an empty list."""
    if isinstance(value, str):
        return reveal(value) not in ("", "0")
    return isinstance(value, list) or bool(value)


def flatten(values: Iterable[Value]) -> list[Value]:
    """The values, with each list replaced by its items."""
    flat: list[Value] = []
    for value in values:
        if isinstance(value, list):
            flat += flatten(value)
            check_count(len(flat))
        else:
            flat.append(value)
    return flat


def check_count(count: Number) -> None:
    """Refuse a list of this length, before it is made, if it is past the limit."""
    if not count <= MAX_VARIANTS:
        raise ConfigError(f"more than the limit of {MAX_VARIANTS:,} variants")


def check_length(length: Number) -> None:
    """Refuse text of this length, before it is made, if it is past the limit."""
    if not length <= MAX_TEXT:
        raise ConfigError(f"the text is longer than the limit of {MAX_TEXT:,} characters")
