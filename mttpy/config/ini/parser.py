"""From the lines of an INI file to its sections."""

import itertools
from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

from mttpy.api import ConfigError, Entry, OnMistake, Origin, Section, join_entries, plain

from ..grammars import parser

_SPACE = " \t\f\v"


class _Draft(NamedTuple):
    """A section while it is read. A key may be written several times."""

    name: str
    origin: Origin
    keys: dict[str, list[Entry]]

    def finish(self) -> Section:
        return Section(self.name, self.origin, {key: join_entries(entries) for key, entries in self.keys.items()})


def parse_sections(lines: Sequence[str], origins: Sequence[Origin], report: OnMistake) -> list[Section]:
    """The sections in file order. `origins` says where each line was written."""
    headers: dict[str, Origin] = {}
    drafts: dict[str, _Draft] = {}
    nodes: list[Any] = parser("ini").parse("".join(f"{line}\n" for line in lines)).children
    before_first_section = [node for node in nodes if isinstance(node, str)]
    sections = [node.children for node in nodes if not isinstance(node, str)]
    _read_lines(before_first_section, origins, None, report)
    for header, *body in sections:
        origin = origins[header.line - 1]
        bracketed = header.strip(_SPACE + "\n")
        if bracketed in headers:
            report(ConfigError(f"{bracketed} appears twice; the first is at {headers[bracketed]}", origin))
        headers.setdefault(bracketed, origin)
        name = bracketed[1:-1].strip()
        draft = drafts.setdefault(name.lower(), _Draft(name, origin, {}))
        _read_lines(body, origins, draft.keys, report)
    return [draft.finish() for draft in drafts.values()]


def _read_lines(
    tokens: Iterable[Any], origins: Sequence[Origin], keys: dict[str, list[Entry]] | None, report: OnMistake
) -> None:
    for token in tokens:
        where = origins[token.line - 1 : token.line - 1 + token.count("\n")]
        key, _, value = token.partition("=")
        key = key.strip(_SPACE)
        lines = value.lstrip(_SPACE).split("\n")[:-1]
        if token.type == "STRAY":
            report(ConfigError(_describe_stray(token.strip()), where[0]))
        elif token.type == "UNCLOSED_HEREDOC":
            report(ConfigError(_describe_unclosed(key, lines, where), where[0]))
        elif keys is None:
            report(ConfigError(f"the key '{plain(key)[:60]}' comes before the first [section]", where[0]))
        elif token.type == "HEREDOC":
            keys.setdefault(key.lower(), []).append(_entry(lines[1:-1], "\n", where[0], where[1:]))
        else:
            continued = [line.removesuffix("\\") for line in lines]
            keys.setdefault(key.lower(), []).append(_entry(continued, "", where[0], where))


def _entry(lines: Sequence[str], glue: str, origin: Origin, origins: Sequence[Origin]) -> Entry:
    if len(lines) == 1 and not glue:
        return Entry(lines[0], origin)
    offsets = itertools.accumulate((len(line) + len(glue) for line in lines[:-1]), initial=0)
    return Entry(glue.join(lines), origin, tuple(zip(offsets, origins, strict=False)))


def _describe_stray(line: str) -> str:
    if "\0" in line:
        return "this is not UTF-8 text; save the file as UTF-8"
    message = f"expected [section], key = value or a comment, not {line[:60]!r}"
    if line.startswith("[") and "]" in line[2:]:
        message += "; nothing may follow a section's name, not even a comment"
    return message


def _describe_unclosed(key: str, lines: Sequence[str], origins: Sequence[Origin]) -> str:
    mark = lines[0].removeprefix("<<")
    message = f"the heredoc of '{key}' never ends: no line is exactly {mark!r}"
    for line, where in zip(lines[1:], origins[1:], strict=True):
        if line.strip() == mark.strip():
            return f"{message}; line {where.line} differs from it by spaces, which count"
    return message
