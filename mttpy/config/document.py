"""An INI file after parsing: unevaluated text that knows where it was written."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from mttpy.api import ConfigError, Origin

PREDEFINED = Origin("predefined")

Report = Callable[[ConfigError], None]  # if it does not raise, it hears of every mistake and not just the first


def refuse(error: ConfigError) -> None:
    raise error


class Entry(NamedTuple):
    """The raw text of one key."""

    text: str
    origin: Origin
    lines: tuple[tuple[int, Origin], ...] = ()  # for text from several lines, the offset at which each starts
    via: tuple[str, ...] = ()  # the sections that include_section copied it through, ending where it was written
    replaced: Entry | None = None  # what an override took the place of

    def origin_at(self, offset: int) -> Origin:
        """Where that character of the text was written."""
        return next((origin for start, origin in reversed(self.lines) if start <= offset), self.origin)


def join_entries(entries: Sequence[Entry]) -> Entry:
    """A repeated key: its values on lines of their own."""
    if len(entries) == 1:
        return entries[0]
    lines: list[tuple[int, Origin]] = []
    offset = 0
    for entry in entries:
        lines += [(offset + start, origin) for start, origin in entry.lines or [(0, entry.origin)]]
        offset += len(entry.text) + 1
    return entries[0]._replace(text="\n".join(entry.text for entry in entries), lines=tuple(lines))


class Override(NamedTuple):
    """A key set from the command line or the environment."""

    key: str  # in lower case
    value: str
    pattern: re.Pattern[str] | None  # the sections that it applies to; None for all
    origin: Origin

    def matches(self, section: str) -> bool:
        return self.pattern is None or self.pattern.search(section) is not None


class Section(Mapping[str, str]):
    """Raw text by key, in any letter case. `settings` are the entries less those that are only `variables`.

    `errors` are the mistakes that kept a pymtt section from being translated.
    """

    def __init__(
        self,
        name: str,
        origin: Origin,
        entries: Mapping[str, Entry],
        variables: frozenset[str] = frozenset(),
        errors: Sequence[ConfigError] = (),
    ) -> None:
        self.errors = errors
        self.name = name
        self.origin = origin
        self.entries: Mapping[str, Entry] = {key.lower(): entry for key, entry in entries.items()}
        self.settings = {k: e for k, e in self.entries.items() if k not in variables} if variables else self.entries

    def replace(self, entries: Mapping[str, Entry], variables: frozenset[str] = frozenset()) -> Section:
        return Section(self.name, self.origin, entries, variables, self.errors)

    def __getitem__(self, key: str) -> str:
        return self.entries[key.lower()].text

    def __iter__(self) -> Iterator[str]:
        return iter(self.entries)

    def __len__(self) -> int:
        return len(self.entries)


class Document(Mapping[str, Section]):
    """Sections by name, in any letter case. Iterating gives the names as written, in file order."""

    def __init__(
        self, sections: Iterable[Section], path: Path, overrides: Sequence[Override] = (), warnings: Sequence[str] = ()
    ) -> None:
        self._sections = {section.name.lower(): section for section in sections}
        self.path = path
        self.overrides = overrides
        self.warnings = warnings

    def __getitem__(self, name: str) -> Section:
        return self._sections[name.strip().lower()]

    def __iter__(self) -> Iterator[str]:
        return (section.name for section in self._sections.values())

    def __len__(self) -> int:
        return len(self._sections)
