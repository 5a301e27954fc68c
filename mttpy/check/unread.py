"""Keys, overrides and sections that nothing reads. In doubt, a thing counts as read."""

from __future__ import annotations

import functools
import re
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import TYPE_CHECKING

from mttpy.api import TEST_PHASES, TITLES, Origin, Override, did_you_mean, heading, parse_names
from mttpy.config.binding import describe
from mttpy.config.ini.document import CALL_BY_NAME
from mttpy.config.language.library import SITE_KEYS
from mttpy.extensions.entry_points import FEATURES
from mttpy.plan.project import Project

from . import retired
from .problem import Problem, typo_hint, warning
from .sections import SectionCheck

if TYPE_CHECKING:
    from .catalog import Catalog


class Unread:
    """`every_check` and `catalog` import modules that the run may not need, so they only confirm a suspicion."""

    def __init__(
        self,
        project: Project,
        checks: Sequence[SectionCheck],
        every_check: Callable[[], Sequence[SectionCheck]],
        catalog: Callable[[], Catalog],
    ) -> None:
        self._document = project.document
        self._checks = checks
        self._every_check = functools.cache(every_check)
        self._catalog = catalog
        self._features = [entry.word for entry in project.registry.group(FEATURES)]
        self._rehearsed = {pair for check in checks for pair in check.read}
        texts = {text for section in project.document.values() for text in section.values() if "&" in text}
        self._calls = "\n".join(re.findall(CALL_BY_NAME, "\n".join(texts).lower()))
        self._named = {*re.findall(r"[\w:.-]+", self._calls), "include_section", *SITE_KEYS}

    def _is_read(self, check: SectionCheck, key: str) -> bool:
        return (
            check.declarations.of(key) is not None
            or not self._named.isdisjoint((key, key.rpartition(":")[2]))
            or (check.scope.section, key) in self._rehearsed
            or key in check.references
        )

    def _is_read_anywhere(self, key: str, origin: Origin) -> bool:
        """A shared section may hold a key for only some of those that include it, and a plugin may read any."""
        sharers = [
            check for check in self._every_check() if key in check.scope.raw and check.scope.origin(key) == origin
        ]
        if any(self._is_read(check, key) for check in sharers):
            return True
        # Where `module` is computed or misspelt, the key may be for any module.
        undecided = any(not check.declarations.complete or check.is_computed("module") for check in sharers)
        return key in self._loose or (undecided and bool(self._catalog().owners(key.rpartition(":")[2])))

    @functools.cached_property
    def _loose(self) -> set[str]:
        return {info.name for keys in self._catalog().loose_classes() for info in describe(keys)}

    def _real_keys(self, check: SectionCheck) -> list[str]:
        return [*(name.lstrip(":") for name in check.declarations.names), *self._features, "include_section"]

    def keys(self, thorough: bool, users: Mapping[str, Iterable[str]]) -> Iterator[Problem]:
        """Retired keys and likely typos; if `thorough`, every other unread key too. `users` is as in `Usage`."""
        unread: dict[tuple[str, Origin], SectionCheck] = {}
        read = set()
        for check in self._checks:
            for key, entry in check.scope.raw.entries.items():
                if not entry.origin.line or self._is_read(check, key):
                    read.add((key, entry.origin))
                else:
                    unread.setdefault((key, entry.origin), check)
        for (key, origin), check in unread.items():
            if (key, origin) not in read and (message := self._about_key(check, key, thorough)):
                yield warning(origin, message)
                if self._could_pass_a_failure(check, key):
                    yield from (Problem(origin, message, user) for user in users.get(check.heading.section, ()))

    def _could_pass_a_failure(self, check: SectionCheck, key: str) -> bool:
        """Is it a slip for a key that judges tests or switches a feature on, and that the section lacks?"""
        group, colon, name = key.rpartition(":")
        deciding = [*self._features]
        if check.heading.kind in TEST_PHASES:
            deciding += [each for each in check.declarations.names if check.declarations.is_a_rule(each)]
        lacking = [each for each in deciding if not check.scope.has(group + colon + each)]
        return check.heading.kind != "mpi_details" and bool(typo_hint(name, lacking))

    def _about_key(self, check: SectionCheck, key: str, thorough: bool) -> str:
        name = key.rpartition(":")[2]  # of `simple_group:np`
        if check.heading.kind == "mpi_details":
            name = key.partition(":")[0]  # of `exec:variant`
        hint = typo_hint(name, self._real_keys(check))
        if advice := retired.advice(retired.KEYS, name):
            return f"{key} is retired; {advice}"
        if check.declarations.problems and not hint:
            return ""  # it is probably for the module that was reported
        if not (hint or thorough) or retired.advice(retired.WITHOUT_EFFECT, name):
            return ""
        if self._is_read_anywhere(key, check.scope.origin(key)):
            return ""
        # A name without a module's prefix, such as `hosts`, is as likely a variable of the user's.
        if "_" in name and not hint:
            owners = self._catalog().owners(name)
            if len(owners) == 1:
                hint = f" here; it is for {owners[0]}"
        return f"nothing reads the key '{key}'{hint}"

    def overrides(self) -> Iterator[Problem]:
        for override in self._document.overrides:
            if message := self._about_override(override):
                yield warning(override.origin, message)

    def _about_override(self, override: Override) -> str:
        key = override.key
        sections = self._document.values()
        if not any(map(override.matches, self._document)):
            target = override.origin.file.removeprefix("override ").lower()
            if any(target in section for section in sections):
                return f"its pattern matches no section; to set the key '{target}', write :{target}=VALUE"
            return "its pattern matches no section"
        if any(self._is_read(check, key) for check in self._checks if check.scope.origin(key) == override.origin):
            return ""
        if not any(key in section and section.entries[key].origin == override.origin for section in sections):
            return ""  # a later one took its place
        matched = [name for name in self._document if override.matches(name)]
        by_name = key in self._named or any((name, key) in self._rehearsed for name in matched)
        if by_name or self._is_read_anywhere(key, override.origin) or retired.advice(retired.WITHOUT_EFFECT, key):
            return ""
        known = {name for check in self._checks for name in (*self._real_keys(check), *check.scope.raw)}
        return f"nothing reads the key '{key}'{typo_hint(key, known) or did_you_mean(key, known - {key})}"

    def sections(self, thorough: bool) -> Iterator[Problem]:
        """Those that are of no kind, and that nothing includes or reads."""
        used = {
            name for each in self._document.values() for name in parse_names(each.get("include_section", "").lower())
        }
        used |= {section.lower() for section, _ in self._rehearsed}
        for section in self._document.values():
            name = section.name.lower()
            if heading(name).kind or name in used or re.search(rf"(?m)^\W*{re.escape(name)}\W*,", self._calls):
                continue
            module = section.get("module", "").strip().lower()
            if module in retired.MODULES:
                yield warning(section.origin, f"{section['module'].strip()} is retired; {retired.MODULES[module]}")
            elif title := _intended_kind(section.name, section):
                message = f"[{section.name}] is no kind of section; did you mean [{title}]?"
                yield Problem(section.origin, message, section.name, is_error=_hides_tests(section.name))
            elif thorough and name != "lock":  # Perl's samples all have an empty one
                yield warning(section.origin, f"nothing uses the section [{section.name}]")


def _hides_tests(section: str) -> bool:
    """Is it a slip for a kind that holds tests? One for any other kind is missed by the sections that name it."""
    kind, colon, _ = section.partition(":")
    return bool(colon and typo_hint(kind.strip(), [TITLES[phase].lower() for phase in TEST_PHASES]))


def _intended_kind(section: str, keys: Iterable[str]) -> str:
    kind, colon, name = section.partition(":")
    title = did_you_mean(kind.strip(), [*TITLES.values(), "MTT"], 0.75).partition("'")[2].rpartition("'")[0]
    if title in ("", "MTT"):
        return title
    if colon or "module" in keys:
        return f"{title}: {name.strip() or 'NAME'}"
    return ""
