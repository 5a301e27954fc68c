"""All the sections of an INI file, after includes and overrides."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import cached_property
from pathlib import Path

from mttpy.api import ConfigError, Origin, Override, Section

PREDEFINED = Origin("predefined")

REFERENCE = r"@!?([\w:.-]+)(?=@)"
# The arguments of the funclets that read a key by its name.
CALL_BY_NAME = r"(?:ini_val|ini_param|executable|mpi_details)\s*\(([^()]*)"


def refuse(error: ConfigError) -> None:
    """The `OnMistake` that stops at the first."""
    raise error


class Document(Mapping[str, Section]):
    """Sections by name, in any letter case. Iterating gives the names as written, in file order."""

    def __init__(
        self,
        sections: Iterable[Section],
        path: Path,
        overrides: Sequence[Override] = (),
        warnings: Sequence[str] = (),
        missing: Sequence[ConfigError] = (),
    ) -> None:
        self._sections = {section.name.lower(): section for section in sections}
        self.path = path
        self.overrides = overrides
        self.warnings = warnings
        self.missing = missing  # included files; nothing runs without them, but a value can still be looked at

    def is_variable(self, section: str, name: str) -> bool:
        """Is this key of the section read as `@name@`, or through a funclet such as `&get_ini_val`?"""
        own = "\n".join(self[section].values()).lower()
        if name in re.findall(REFERENCE, own):
            return True
        calls = re.findall(CALL_BY_NAME, own)
        calls += [call for call in self._calls_by_name if section.lower() in call]
        return name in re.findall(r"[\w:.-]+", " ".join(calls))

    @cached_property
    def _calls_by_name(self) -> frozenset[str]:
        text = "\n".join({text for section in self.values() for text in section.values()}).lower()
        return frozenset(re.findall(CALL_BY_NAME, text))

    def __getitem__(self, name: str) -> Section:
        return self._sections[name.strip().lower()]

    def __iter__(self) -> Iterator[str]:
        return (section.name for section in self._sections.values())

    def __len__(self) -> int:
        return len(self._sections)
