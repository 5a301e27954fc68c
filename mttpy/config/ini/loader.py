"""Loading a document: splice `include_file`, parse, override, add predefined keys, resolve `include_section`."""

from __future__ import annotations

import os
import re
from collections.abc import Iterable, Sequence
from pathlib import Path

from mttpy.api import (
    ConfigError,
    Entry,
    OnMistake,
    Origin,
    Override,
    Section,
    did_you_mean,
    join_entries,
    parse_names,
    read_ini_text,
)
from mttpy.api.ini import MAX_FILE_SIZE, TOO_LARGE

from .document import PREDEFINED, Document, refuse
from .parser import parse_sections

MAX_INCLUDES = 10_000
MAX_INCLUDE_DEPTH = 100
MAX_ENTRIES = 2_000_000  # keys in all sections, after include_section

_ACCUMULATING = ("setenv", "unsetenv")
_INCLUDE = re.compile(r"\s*include_files?\s+=(.*)", re.IGNORECASE)


def load(text: str, path: Path, overrides: Sequence[Override], program: Path, report: OnMistake = refuse) -> Document:
    """The document for a file's text."""
    splicer = _Splicer(path.parent, report)
    splicer.add(text, path, ())
    sections = parse_sections(splicer.lines, splicer.origins, report)
    return assemble(sections, path, overrides, program, report=report, missing=splicer.missing)


def assemble(
    sections: Iterable[Section],
    path: Path,
    overrides: Sequence[Override],
    program: Path,
    warnings: Sequence[str] = (),
    report: OnMistake = refuse,
    missing: Sequence[ConfigError] = (),
) -> Document:
    """The document for parsed sections. There is always an [MTT] section."""
    by_name = {section.name.lower(): section for section in sections}
    if "mtt" not in by_name:
        by_name = {"mtt": Section("MTT", Origin(str(path)), {}), **by_name}
    path = Path(os.path.abspath(path))
    program = Path(os.path.abspath(program))
    predefined = {
        "ini_name": str(path),
        "ini_basename": path.name.removesuffix(".ini"),
        "program_name": str(program),
        "program_dir": str(program.parent),
    }
    own = {name: _complete(section, overrides, predefined) for name, section in by_name.items()}
    includer = _Includer(own, report)
    return Document([includer.resolve(name, ())[0] for name in own], path, overrides, warnings, missing)


def _complete(section: Section, overrides: Sequence[Override], predefined: dict[str, str]) -> Section:
    entries = dict(section.entries)
    for override in overrides:
        if override.matches(section.name):
            entries[override.key] = Entry(override.value, override.origin, replaced=entries.get(override.key))
    short_name = section.name.split(":", 1)[-1].strip().lower()
    for key, text in {**predefined, "ini_section_name": short_name}.items():
        entries.setdefault(key, Entry(text, PREDEFINED))
    return section.replace(entries)


class _Splicer:
    """Collects the lines of a file and of those that it includes."""

    def __init__(self, folder: Path, report: OnMistake) -> None:
        self.lines: list[str] = []
        self.origins: list[Origin] = []
        self.missing: list[ConfigError] = []
        self._folder = folder
        self._report = report
        self._size = 0
        self._files = 0

    def add(self, text: str, path: Path, parents: tuple[str, ...]) -> None:
        self._size += len(text)
        if self._size > MAX_FILE_SIZE:
            raise ConfigError(TOO_LARGE, Origin(str(path)))
        file = str(path)
        chain = (*parents, os.path.realpath(path))
        lines = text.replace("\r\n", "\n").replace("\r", "\n").removesuffix("\n").split("\n")
        for number, line in enumerate(lines, 1):
            if include := _INCLUDE.match(line):
                for name in parse_names(include[1]):
                    self._include(name, Origin(file, number), chain)
            else:
                self.lines.append(line)
                self.origins.append(Origin(file, number))

    def _include(self, name: str, origin: Origin, chain: tuple[str, ...]) -> None:
        self._files += 1
        if self._files > MAX_INCLUDES or len(chain) > MAX_INCLUDE_DEPTH:
            raise ConfigError(
                f"include_file: past the limit of {MAX_INCLUDES:,} files, {MAX_INCLUDE_DEPTH} deep", origin
            )
        named = self._folder / os.path.expanduser(name.replace("\0", ""))
        beside_ini = self._folder / Path(name).name
        path = named if os.path.isfile(named) else beside_ini
        if not os.path.isfile(path):
            self.missing.append(ConfigError(f"include_file: there is no file {named}", origin))
        elif os.path.realpath(path) in chain:
            self._report(ConfigError(f"include_file: {name} includes itself", origin))
        else:
            self.add(read_ini_text(path), path, chain)


_Layers = dict[tuple[str, Origin, str], Entry]  # the entries that make up `setenv` and `unsetenv`, each once


class _Includer:
    """Resolves `include_section`."""

    def __init__(self, own: dict[str, Section], report: OnMistake) -> None:
        self._own = own
        self._report = report
        self._resolved: dict[str, tuple[Section, _Layers]] = {}
        self._entries = 0

    def resolve(self, name: str, chain: tuple[str, ...]) -> tuple[Section, _Layers]:
        if name in self._resolved:
            return self._resolved[name]
        section = self._own[name]
        entries = dict(section.entries)
        layers: _Layers = {}
        for key in _ACCUMULATING:
            if key in entries:
                entry = entries[key]
                layers[key, entry.origin, entry.text] = entry
        for included in self._included(section, (*chain, name)):
            other, other_layers = self.resolve(included, (*chain, name))
            for key, entry in other.entries.items():
                if key not in entries:
                    entries[key] = _included_from(other, entry)
            for identity, entry in other_layers.items():
                layers.setdefault(identity, _included_from(other, entry))
            self._entries += len(other) + len(other_layers)
            if self._entries > MAX_ENTRIES:
                raise ConfigError(f"include_section copies more than the limit of {MAX_ENTRIES:,} keys", section.origin)
        for key in _ACCUMULATING:
            if key in entries:
                entries[key] = join_entries([entry for identity, entry in layers.items() if identity[0] == key])
        self._resolved[name] = section.replace(entries), layers
        return self._resolved[name]

    def _included(self, section: Section, chain: tuple[str, ...]) -> Iterable[str]:
        for name in parse_names(section.get("include_section", "")):
            origin = section.entries["include_section"].origin
            if len(chain) > MAX_INCLUDE_DEPTH:
                raise ConfigError(f"include_section nests deeper than the limit of {MAX_INCLUDE_DEPTH}", origin)
            if name.lower() in chain:
                links = [*chain[chain.index(name.lower()) :], name.lower()]
                cycle = " -> ".join(f"[{self._own[link].name}]" for link in links)
                self._report(ConfigError(f"include_section goes in a circle: {cycle}", origin))
            elif name.lower() not in self._own:
                hint = did_you_mean(name, (other.name for other in self._own.values() if other is not section))
                self._report(ConfigError(f"include_section: there is no section [{name}]{hint}", origin))
            else:
                yield name.lower()


def _included_from(section: Section, entry: Entry) -> Entry:
    return entry._replace(via=(section.name, *entry.via[-MAX_INCLUDE_DEPTH:]))
