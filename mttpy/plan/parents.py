"""Sections whose parent is not there. Perl MTT warned and went on, so its files often hold such dormant ones."""

from __future__ import annotations

import functools
import os
from collections.abc import Iterator

from mttpy.api import TITLES, ConfigError, Heading, Scope, did_you_mean, heading, parse_names

from .sections import Selection

# By kind of section, the key that names its parents. The key is also their kind.
PARENT_KEYS = {"mpi_install": "mpi_get", "test_build": "test_get", "test_run": "test_build"}


class Parents:
    """Tells a parent that was taken out of the file from a mistake. `scope` may be at any section."""

    def __init__(self, scope: Scope, selection: Selection) -> None:
        self._scope = scope.replace(dry=True)
        self._selection = selection

    def why_dormant(self, found: Heading) -> str:
        """Why the section has no parent at all, and so does not run; or nothing."""
        key = PARENT_KEYS.get(found.kind)
        if key is None:
            return ""
        scope = self._scope.at(found.section)
        names = _written_names(scope, key)
        if names is None:
            return ""
        if names and all(self.was_removed(scope, key, name) for name in names):
            return f"has no parent: there is no section [{TITLES[key]}: {names[0]}]"
        if names or not self._is_lenient(key):
            return ""
        if scope.has(key):
            return f"has an empty {key}"
        if any(is_one_slip(each, key) for each in scope.keys()):  # noqa: SIM118 (not a dict)
            return ""
        if found.kind == "test_run" and not self._is_template(found):  # it runs programs beside the INI
            return ""
        return f"has no {key}"

    def was_removed(self, scope: Scope, kind: str, name: str) -> bool:
        """May the key `kind` name this section although it is not there?"""
        if self._is_there(kind, name) or not self._is_lenient(kind) or _written_names(scope, kind) is None:
            return False
        lacks_commas = any(self._is_there(kind, word) for word in name.split())
        return not lacks_commas and not any(_may_be_meant(each, kind, name) for each in self._headings)

    def absences(self, found: Heading) -> Iterator[ConfigError]:
        """Every parent that the section lacks, whether that is allowed or not."""
        scope = self._scope.at(found.section)
        if reason := self.why_dormant(found):
            yield ConfigError(f"[{found.section}] does not run: it {reason}", scope.origin(PARENT_KEYS[found.kind]))
            return
        kinds = [PARENT_KEYS[found.kind]]
        if found.kind != "mpi_install":
            kinds.append("mpi_install")
        for kind in kinds:
            for name in _written_names(scope, kind) or ():
                if not self._is_there(kind, name):
                    yield self.no_section(scope, kind, kind, name)

    def no_section(self, scope: Scope, key: str, kind: str, name: str) -> ConfigError:
        hint = did_you_mean(name, [found.name for found in self._headings if found.kind == kind])
        return ConfigError(f"{key}: there is no section [{TITLES[kind]}: {name}]{hint}", scope.origin(key))

    @functools.cached_property
    def _headings(self) -> list[Heading]:
        return list(map(heading, self._scope.sections()))

    @functools.cached_property
    def _names(self) -> set[tuple[str, str]]:
        return {(found.kind, found.name.lower()) for found in self._headings}

    @functools.cached_property
    def _own_kinds(self) -> set[str]:
        return {found.kind for found in self._headings if found.section not in self._selection.borrowed}

    def _is_there(self, kind: str, name: str) -> bool:
        return name.lower() in ("all", "none") or (kind, name.lower()) in self._names

    def _is_lenient(self, kind: str) -> bool:
        """Not where the parent may be an earlier run's that got lost, nor in a file that Perl MTT could not run."""
        builds_on_others = kind not in self._own_kinds or self._scope.at("MTT").has("restart_file")
        return not builds_on_others and "step" not in self._own_kinds

    def _is_template(self, found: Heading) -> bool:
        """Is it included by a section that has a build?"""
        return found.section.lower() in self._templates

    @functools.cached_property
    def _templates(self) -> set[str]:
        scopes = [self._scope.at(found.section) for found in self._headings if found.kind == "test_run"]
        lists = [scope.get("include_section") for scope in scopes if scope.has("test_build")]
        return set(parse_names(",".join(lists).lower()))


def _written_names(scope: Scope, key: str) -> tuple[str, ...] | None:
    """None if only a run can tell them, or if the value is wrong, which its own check reports."""
    try:
        variants = scope.replace(dry=True).variants(key)
    except ConfigError:
        return None
    if any(variant.volatile for variant in variants):
        return None
    return parse_names(",".join(variant.text for variant in variants))


def _may_be_meant(found: Heading, kind: str, name: str) -> bool:
    """The slip may be in the name, or in the title of the section that was to have it."""
    if found.kind == kind:
        return is_one_slip(name, found.name)
    if found.kind:
        return False
    has_the_name = found.section.partition(":")[2].strip().lower() == name.lower()
    return has_the_name or is_one_slip(found.section, f"{TITLES[kind]}: {name}")


def is_one_slip(written: str, meant: str) -> bool:
    """At most one letter is wrong, missing, extra or swapped with the next. Case does not count."""
    written = written.lower()
    meant = meant.lower()
    start = len(os.path.commonprefix([written, meant]))  # noqa: RUF071 (they are not paths)
    rest = written[start:]
    wanted = meant[start:]
    swapped = rest[1:2] + rest[:1] + rest[2:]
    return wanted in (rest[1:], swapped) or wanted[1:] in (rest, rest[1:])
