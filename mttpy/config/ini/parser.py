"""From the lines of an INI file to its sections."""

from __future__ import annotations

import itertools
from collections.abc import Iterable, Sequence
from typing import Any

from mttpy.api import ConfigError, Entry, OnMistake, Origin, Section, join_entries, plain

from ..grammars import parser

_SPACE = " \t\f\v"


def parse_sections(lines: Sequence[str], origins: Sequence[Origin], report: OnMistake) -> list[Section]:
    """The sections in file order. `origins` says where each line was written."""
    headers: dict[str, Origin] = {}
    found: dict[str, tuple[str, Origin, dict[str, list[Entry]]]] = {}
    nodes: list[Any] = parser("ini").parse("".join(f"{line}\n" for line in lines)).children
    _read_lines([node for node in nodes if isinstance(node, str)], origins, None, report)
    for header, *body in (node.children for node in nodes if not isinstance(node, str)):
        origin = origins[header.line - 1]
        bracketed = header.strip(_SPACE + "\n")
        if bracketed in headers:
            report(ConfigError(f"{bracketed} appears twice; the first is at {headers[bracketed]}", origin))
        headers.setdefault(bracketed, origin)
        name = bracketed[1:-1].strip()
        _read_lines(body, origins, found.setdefault(name.lower(), (name, origin, {}))[2], report)
    return [
        Section(name, origin, {key: join_entries(entries) for key, entries in keys.items()})
        for name, origin, keys in found.values()
    ]


def _read_lines(
    tokens: Iterable[Any], origins: Sequence[Origin], keys: dict[str, list[Entry]] | None, report: OnMistake
) -> None:
    for token in tokens:
        where = origins[token.line - 1 : token.line - 1 + token.count("\n")]
        key, _, value = token.partition("=")
        key, lines = key.strip(_SPACE), value.lstrip(_SPACE).split("\n")[:-1]
        if token.type == "STRAY":
            report(ConfigError(_describe_stray(token.strip()), where[0]))
        elif token.type == "UNCLOSED_HEREDOC":
            report(ConfigError(_describe_unclosed(key, lines, where), where[0]))
        elif keys is None:
            report(ConfigError(f"the key '{plain(key)[:60]}' comes before the first [section]", where[0]))
        elif token.type == "HEREDOC":
            keys.setdefault(key.lower(), []).append(_entry(lines[1:-1], "\n", where[0], where[1:]))
        else:
            keys.setdefault(key.lower(), []).append(
                _entry([line.removesuffix("\\") for line in lines], "", where[0], where)
            )


def _entry(lines: Sequence[str], glue: str, origin: Origin, origins: Sequence[Origin]) -> Entry:
    if len(lines) == 1 and not glue:
        return Entry(lines[0], origin)
    offsets = itertools.accumulate((len(line) + len(glue) for line in lines[:-1]), initial=0)
    return Entry(glue.join(lines), origin, tuple(zip(offsets, origins, strict=False)))


def _describe_stray(line: str) -> str:
    if "\0" in line:
        return "this is not UTF-8 text; save the file as UTF-8"
    hint = "; nothing may follow a section's name, not even a comment" if line[:1] == "[" and "]" in line[2:] else ""
    return f"expected [section], key = value or a comment, not {line[:60]!r}{hint}"


def _describe_unclosed(key: str, lines: Sequence[str], origins: Sequence[Origin]) -> str:
    mark = lines[0].removeprefix("<<")
    near = next(
        (where for line, where in zip(lines[1:], origins[1:], strict=True) if line.strip() == mark.strip()), None
    )
    hint = f"; line {near.line} differs from it by spaces, which count" if near else ""
    return f"the heredoc of '{key}' never ends: no line is exactly {mark!r}{hint}"
