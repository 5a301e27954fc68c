"""`-k`: choosing tests by name and axis."""

from __future__ import annotations

from collections.abc import Callable

import lark

from mttpy.api import ConfigError, Job

_GRAMMAR = r"""
?any: all ("or" all)*
?all: term ("and"? term)*
?term: "not" term -> negation
     | "(" any ")"
     | WORD
WORD: /([^\s()"']|"[^"]*"|'[^']*')+/
%ignore /\s+/
"""

Matcher = Callable[[Job, str], bool]  # given a job and its MPI's name


def keyword_matcher(expression: str) -> Matcher:
    try:
        return _matcher(lark.Lark(_GRAMMAR, start="any", parser="lalr").parse(expression))
    except (lark.LarkError, RecursionError):
        raise ConfigError(f"-k {expression!r}: expected words or AXIS=VALUE, joined by and, or, not and ()") from None


def _matcher(tree: lark.Tree[lark.Token] | lark.Token) -> Matcher:
    if isinstance(tree, lark.Token):
        word = tree.replace('"', "").replace("'", "").lower()
        return lambda job, mpi: _matches(word, job, mpi)
    parts = [_matcher(child) for child in tree.children]
    if tree.data == "negation":
        return lambda job, mpi: not parts[0](job, mpi)
    if tree.data == "any":
        return lambda job, mpi: any(part(job, mpi) for part in parts)
    return lambda job, mpi: all(part(job, mpi) for part in parts)


def _matches(word: str, job: Job, mpi: str) -> bool:
    """`axis=value` matches whole words of that axis. Anything else matches an id, or any part of any axis."""
    axes = {"name": job.name, "section": job.section, "mpi": mpi, "np": str(job.np), "argv": job.argv, **job.params}
    axis, equals, value = word.partition("=")
    if equals and axis in axes:
        return f" {value} " in f" {axes[axis].lower()} "
    return word == job.id or any(word in text.lower() for text in axes.values())
