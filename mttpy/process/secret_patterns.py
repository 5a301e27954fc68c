"""Regular expressions that find a secret where a plain search would find too little or too much."""

from __future__ import annotations

import re

_PIECE = "[A-Za-z0-9]+"
_QUOTES = r"""[\\'"]{0,8}"""
# A character other than a letter or digit, or its escape in a shell, JSON, Python or a URL.
_OTHER = r"(?:\\(?:[ntrE]|[0-7]{3}|x[0-9a-f]{2}|u[0-9a-f]{4})|%[0-9A-Fa-f]{2}|[^A-Za-z0-9])"
_GROWTH = 16  # how many of those one character may become


def pieces_of(secret: str) -> list[str]:
    """Its runs of letters and digits, which no quoting changes."""
    return re.findall(_PIECE, secret)


def however_quoted(secret: str) -> str:
    """Its pieces in order, with anything but letters and digits between them. It must have a piece."""
    before, *gaps, after = re.split(_PIECE, secret)
    first, *rest = pieces_of(secret)
    pattern = first
    for gap, piece in zip(gaps, rest, strict=True):
        pattern += f"{_OTHER}{{1,{len(gap) * _GROWTH}}}{piece}"
    if before:
        pattern = _edge(before[-1]) + _QUOTES + pattern
    if after:
        pattern += _QUOTES + _edge(after[0])
    return pattern


def as_a_word(secret: str) -> str:
    """Not as part of a longer word, a number or a path. A flag, an escape or a colour may come before it."""
    return rf"(?:(?<![\w/.])|(?<=[-\\][A-Za-z])|(?<=\dm)){re.escape(secret)}(?![\w/]|\.\w)"


def _edge(character: str) -> str:
    """The character itself is asked for, or else the password `test!` would mask every `test`."""
    if character.isascii() and character.isprintable():
        return f"(?:{re.escape(character)}|%{ord(character):02X})"
    return _OTHER
