"""Finding the variables and calls in a value's text."""

from __future__ import annotations

import re
from collections.abc import Iterator

from mttpy.api import ConfigError
from mttpy.api.values import CLOSE, LIST, OPEN, TAG_CLOSE, TAG_OPEN

from .expressions import Call

VARIABLE = re.compile(r"@(!?)(\w+)@", re.ASCII)
# Neither \& nor the second half of && starts a call, but the one that stands for a list variable always does.
_AMPERSAND = rf"&(?:(?<![\\&]&)|(?<=[\\&]&&)|(?={LIST}))"
CALL = re.compile(rf"{_AMPERSAND}\s*+([A-Za-z_{LIST}][\w:]*+)\s*+({TAG_OPEN}[^{TAG_CLOSE}]*{TAG_CLOSE})?\(", re.ASCII)
# Text that may become a variable, call or escape once more text follows it.
OPEN_ENDED = re.compile(r"(?:@!?\w*+|&\s*+[\w:]*+\s*+|\\)\Z", re.ASCII)
ONE_WORD_THEN_SPACE = re.compile(r"\s*+\S*+\s++", re.ASCII)
SPACE = " \t\n\r\f\v"

_STRUCTURE = re.compile(rf"""'(?:[^'\\]|\\.)*+'|"(?:[^"\\]|\\.)*+"|{OPEN}[^{CLOSE}]*{CLOSE}|[(),'"]""", re.DOTALL)


class Segment:
    """Plain text and the call that follows it."""

    __slots__ = ("call", "closed", "end", "source", "start", "text", "trims")

    def __init__(self, text: str, source: str, start: int, end: int, closed: bool, trims: bool) -> None:
        self.text = text
        self.source = source  # of the call
        self.start = start
        self.end = end
        self.closed = closed  # its final parenthesis was written
        self.trims = trims  # whitespace at the end of the value is dropped
        self.call: Call | None = None  # parsed when first reached


def scan(text: str) -> Iterator[Segment]:
    """The calls of a text from left to right."""
    position = 0
    trailing_space = text[-1:] in SPACE
    while head := CALL.search(text, position):
        end, last_argument, closed = _extent(text, head)
        source = text[head.start() : end]
        if not closed:
            source += ")"
        trims = trailing_space and ONE_WORD_THEN_SPACE.fullmatch(text, last_argument) is not None
        before = text[position : head.start()]
        yield Segment(text=before, source=source, start=head.start(), end=end, closed=closed, trims=trims)
        position = end


def _extent(text: str, head: re.Match[str]) -> tuple[int, int, bool]:
    """Where the call ends, where its last argument starts, and whether its final parenthesis is there."""
    depth = 1
    last_argument = head.end()
    for match in _STRUCTURE.finditer(text, head.end()):
        mark = match[0]
        if mark in ("'", '"'):
            raise ConfigError(f"a {mark} quote in the arguments of &{head[1]}() is never closed")
        if mark == "," and depth == 1:
            last_argument = match.end()
        elif mark == "(":
            depth += 1
        elif mark == ")":
            depth -= 1
        if depth == 0:
            return match.end(), last_argument, True
    if depth > 1:
        raise ConfigError(f"a parenthesis in the arguments of &{head[1]}() is never closed")
    return len(text), last_argument, False


def is_final(text: str) -> bool:
    """Is there nothing in it that could be a call, a variable or an escape?"""
    return "&" not in text and "@" not in text and "\\" not in text


def is_active(text: str) -> bool:
    """Could scanning it, with whatever follows, change anything?"""
    return bool(VARIABLE.search(text) or CALL.search(text) or OPEN_ENDED.search(text))


def tag_calls(text: str, key: str) -> str:
    """Raw text about to be pasted, with each call marked as belonging to `key`, which then names its axis."""
    tag = TAG_OPEN + re.sub(r"[^\w:.-]", "_", key) + TAG_CLOSE

    def tagged(head: re.Match[str]) -> str:
        if head[2]:  # it was pasted before, and keeps that key
            return head[0]
        return f"{head[0].removesuffix('(')}{tag}("

    return CALL.sub(tagged, text)
