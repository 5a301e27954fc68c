"""`-k`: choosing tests by name and axis."""

from __future__ import annotations

import re
from collections.abc import Callable, Mapping
from typing import NamedTuple

import lark

from mttpy.api import ConfigError

_GRAMMAR = r"""
?any: all ("or" all)*
?all: term ("and"? term)*
?term: "not" term -> negation
     | "(" any ")"
     | WORD
WORD: /([^\s()"']|"[^"]*"|'[^']*')+/
%ignore /\s+/
"""


class Candidate(NamedTuple):
    """A test as `-k` sees it. What has only one value is no axis, so the last two are asked for that."""

    id: str
    axes: Mapping[str, str]
    value_of: Callable[[str], str | None]  # of a key; None if the test's sections have no such key
    launcher_text: Callable[[], str]  # the values of its launcher's keys


Matcher = Callable[[Candidate], bool]


def keyword_matcher(expression: str) -> Matcher:
    try:
        return _matcher(lark.Lark(_GRAMMAR, start="any", parser="lalr").parse(expression))
    except (lark.LarkError, RecursionError):
        expected = "words, AXIS=VALUE or AXIS==VALUE, joined by and, or, not and ()"
        raise ConfigError(f"-k {expression!r}: expected {expected}") from None


def _matcher(tree: lark.Tree[lark.Token] | lark.Token) -> Matcher:
    if isinstance(tree, lark.Token):
        word = _unquoted(tree)
        return lambda test: _matches(word, test)
    parts = [_matcher(child) for child in tree.children]
    if tree.data == "negation":
        return lambda test: not parts[0](test)
    if tree.data == "any":
        return lambda test: any(part(test) for part in parts)
    return lambda test: all(part(test) for part in parts)


def _unquoted(word: str) -> str:
    """A quote of the other kind within quotes stays."""
    return re.sub(r"""(["'])(.*?)\1""", r"\2", word, flags=re.DOTALL)


def _matches(word: str, test: Candidate) -> bool:
    """`axis==value` matches all of that axis, case included, and `axis=value` whole words of it.

    Anything else matches an id, or any part of any axis.
    """
    lower = word.lower()
    axis, equals, value = word.partition("=")
    if not equals:
        return lower == test.id or any(lower in text.lower() for text in test.axes.values())
    own = test.axes.get(axis.lower())
    if own is None:
        own = test.value_of(axis.lower())
    if own is not None and value.startswith("="):
        return own == value[1:]
    if own is not None and f" {value.lower()} " in f" {own.lower()} ":
        return True
    if axis.lower() in test.axes:
        return False
    texts = list(test.axes.values())  # it may be part of a value, as in `-x UCX_TLS=rc`
    if own is None:
        texts.append(test.launcher_text())
    if value.startswith("="):
        return any(axis + value in text.split() for text in texts)
    return any(lower in text.lower() for text in texts)
