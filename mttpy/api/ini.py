"""An INI file after parsing: unevaluated text that knows where it was written. A dialect plugin makes these."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from .errors import ConfigError, Origin

MAX_FILE_SIZE = 8 * 2**20  # with all that it includes
TOO_LARGE = f"larger than the limit of {MAX_FILE_SIZE // 2**20} MiB for an INI file and its includes"

OnMistake = Callable[[ConfigError], None]  # if it does not raise, it hears of every mistake and not just the first


class Entry(NamedTuple):
    """The raw text of one key."""

    text: str
    origin: Origin
    lines: tuple[tuple[int, Origin], ...] = ()  # for text from several lines, the offset at which each starts
    via: tuple[str, ...] = ()  # the sections that include_section copied it through, ending where it was written
    replaced: Entry | None = None  # what an override took the place of

    def origin_at(self, offset: int) -> Origin:
        """Where that character of the text was written."""
        for start, origin in reversed(self.lines):
            if start <= offset:
                return origin
        return self.origin


class Override(NamedTuple):
    """A key set from the command line or the environment."""

    key: str  # in lower case
    value: str
    pattern: re.Pattern[str] | None  # the sections that it applies to; None for all
    origin: Origin

    def matches(self, section: str) -> bool:
        return self.pattern is None or self.pattern.search(section) is not None


class Section(Mapping[str, str]):
    """Raw text by key, in any letter case. `errors` are the mistakes that kept a dialect from translating it."""

    def __init__(
        self, name: str, origin: Origin, entries: Mapping[str, Entry], errors: Sequence[ConfigError] = ()
    ) -> None:
        self.name = name
        self.origin = origin
        self.entries: Mapping[str, Entry] = {key.lower(): entry for key, entry in entries.items()}
        self.errors = errors

    def replace(self, entries: Mapping[str, Entry]) -> Section:
        return Section(self.name, self.origin, entries, self.errors)

    def __getitem__(self, key: str) -> str:
        return self.entries[key.lower()].text

    def __iter__(self) -> Iterator[str]:
        return iter(self.entries)

    def __len__(self) -> int:
        return len(self.entries)


class IniFile(NamedTuple):
    """A file that is about to be read, in whatever dialect."""

    path: Path
    text: str
    overrides: Sequence[Override]
    env: Mapping[str, str]
    on_mistake: OnMistake


class Translated(NamedTuple):
    """The native sections that a file of another dialect stands for."""

    sections: Sequence[Section]
    overrides: Sequence[Override]  # those that the dialect has not applied itself
    warnings: Sequence[str] = ()


def join_entries(entries: Sequence[Entry]) -> Entry:
    """A repeated key: its values on lines of their own."""
    if len(entries) == 1:
        return entries[0]
    lines: list[tuple[int, Origin]] = []
    offset = 0
    for entry in entries:
        for start, origin in entry.lines or [(0, entry.origin)]:
            lines.append((offset + start, origin))
        offset += len(entry.text) + 1
    return entries[0]._replace(text="\n".join(entry.text for entry in entries), lines=tuple(lines))


def read_ini_text(path: Path) -> str:
    """The file's text. Bytes that are not UTF-8 are carried through to the commands that use them."""
    try:
        with path.open("rb") as file:
            data = file.read(MAX_FILE_SIZE + 1)
    except OSError as error:
        raise ConfigError(f"cannot read {path}: {error.strerror}") from None
    if len(data) > MAX_FILE_SIZE:
        raise ConfigError(TOO_LARGE, Origin(str(path)))
    return data.decode("utf-8-sig", "surrogateescape")
