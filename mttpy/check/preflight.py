"""Finding an INI file's mistakes: before a run, in what it would use, and for `mttpy check`, in all of it."""

from __future__ import annotations

import contextlib
import functools
from collections.abc import Iterable, Iterator, Sequence
from typing import TYPE_CHECKING

from mttpy.api import ConfigError, Heading, MttError, heading, parse_words
from mttpy.config.binding import EmptyKey, MissingKey
from mttpy.config.ini.document import PREDEFINED
from mttpy.config.language.library import SITE_KEYS
from mttpy.config.language.scope import IniScope
from mttpy.plan.parents import PARENT_KEYS
from mttpy.plan.project import Project
from mttpy.plan.sections import PHASES

from .launch_count import too_many_launches
from .problem import Problem, warning
from .rehearsal import StaticEvaluator
from .scripts import ScriptChecker
from .sections import Names, SectionCheck
from .unread import Unread
from .usage import Usage

if TYPE_CHECKING:
    from .catalog import Catalog

_SKIPPED = " (in a section that is skipped now)"


def preflight(project: Project) -> Sequence[Problem]:
    """The mistakes in the sections that a run would use, and warnings of likely typos. Nothing is changed."""
    return _Check(project, thorough=False).problems()


def check(project: Project) -> Sequence[Problem]:
    """The same for every section that is not filtered out or disabled, with the keys that nothing reads."""
    return _Check(project, thorough=True).problems()


class _Check:
    def __init__(self, project: Project, thorough: bool) -> None:
        self._project = project
        self._thorough = thorough
        self._evaluator = StaticEvaluator(project.document, project.funclets)
        if isinstance(project.scope, IniScope):
            self._evaluator.share(project.scope.evaluator)
        self._root = self._evaluator.scope("MTT", project.scope.context)
        self._headings = list(map(heading, project.document))
        self._checks: dict[str, SectionCheck] = {}
        shell: tuple[str, ...] = ()
        with contextlib.suppress(ConfigError, ValueError):  # the check of [MTT] reports it
            shell = parse_words(self._root.get("shell"))
        self._scripts = ScriptChecker(project.scope.context.runner, shell)

    @functools.cached_property
    def _usage(self) -> Usage:
        return Usage(self._project)

    @functools.cached_property
    def _names(self) -> Names:
        return Names(self._project.document, self._usage.parents)

    @functools.cached_property
    def _catalog(self) -> Catalog:
        from .catalog import Catalog

        return Catalog(self._project.registry)

    def problems(self) -> list[Problem]:
        if missing := self._project.document.missing:  # other mistakes may only follow from this
            return [Problem.of(error, self._root.origin()) for error in missing]
        try:
            self._evaluator.site_funclets(self._root)
        except ConfigError as error:  # without the site's funclets, each use of one would be reported too
            return [Problem.of(error, self._root.origin())]
        try:
            self._project.hooks.launchers()
            self._project.hooks.schedulers()
        except MttError as error:
            return [Problem.of(error, self._root.origin())]
        if self._thorough:
            self._catalog  # noqa: B018 (any plugin may declare keys for [MTT])
        enabled = [found for found in self._headings if found.kind and not found.disabled]
        # [MTT] comes last, because the other sections' modules may declare keys for it.
        chosen = sorted(filter(self._is_chosen, enabled), key=lambda found: found.kind == "mtt")
        found = [problem for each in chosen for problem in self._of_section(each)]
        checks = list(self._checks.values())
        found += self._of_launch_counts()
        found += self._of_absent_parents(enabled)
        unread = Unread(self._project, checks, lambda: list(map(self._check_of, enabled)), lambda: self._catalog)
        if self._thorough:
            found += self._of_unused_values(checks)
        # Planning meets a section's mistakes again, or what follows from them.
        broken = {problem.section for problem in found if problem.is_error}
        found += [problem for problem in self._usage.problems if problem.section not in broken]
        return _in_order(
            [
                *found,
                *unread.keys(self._thorough, self._usage.users),
                *unread.overrides(),
                *unread.sections(self._thorough),
            ]
        )

    def _is_chosen(self, found: Heading) -> bool:
        if found.section in self._usage.users:
            return found.section not in self._project.selection.borrowed
        return self._thorough and not self._project.selection.leaves_out(found)

    def _check_of(self, found: Heading) -> SectionCheck:
        if found.section not in self._checks:
            scope = self._root.at(found.section)
            self._checks[found.section] = SectionCheck(found, scope, self._project.registry, self._names)
        return self._checks[found.section]

    def _of_section(self, found: Heading) -> Iterator[Problem]:
        section = self._check_of(found)
        users = self._usage.users.get(found.section)
        skipped = users is None and found.kind in (*PHASES, "step", "reporter")
        doubtful = not self._thorough and self._usage.uncertain.issuperset(users or ())
        for problem in section.problems(self._scripts, self._unused_variants(section)):
            if not problem.is_error or doubtful:
                yield problem._replace(is_error=False)
            elif not skipped:
                yield from (problem._replace(section=user) for user in users or [found.section])
            elif problem.kind is not EmptyKey:  # that is often why it is skipped
                yield problem._replace(is_error=False, in_skipped_section=True)

    def _of_absent_parents(self, enabled: Sequence[Heading]) -> Iterator[Problem]:
        """Also in what a later call will run, if a job takes its phases or sections one at a time.

        Those that stop this run are errors too, which take the place of these warnings.
        """
        selection = self._project.selection
        if selection.awaits_restart:
            return
        document = self._project.document
        in_any_call = selection._replace(phases=PHASES, only=())
        for found in enabled:
            if found.kind not in PARENT_KEYS or in_any_call.leaves_out(found) or document[found.section].errors:
                continue
            absences = list(self._usage.parents.absences(found))
            if absences and not self._usage.is_skipped(self._root.at(found.section)):
                yield from (Problem.of(each, self._root.origin())._replace(is_error=False) for each in absences)

    def _unused_variants(self, section: SectionCheck) -> list[str]:
        """Each `exec:X` that no run section asks for."""
        if self._thorough or section.heading.kind != "mpi_details":
            return []
        used = {suffix for details, suffix in self._usage.suffixes if details == section.heading.section}
        return [
            key
            for key in section.scope.raw
            if key.partition(":")[2] not in used and (":" in key or section.is_pasted(key))
        ]

    def _of_launch_counts(self) -> Iterator[Problem]:
        for run, details in self._usage.details.items():
            if run in self._checks:
                yield from too_many_launches(self._checks[run], self._checks.get(details))

    def _of_unused_values(self, checks: Sequence[SectionCheck]) -> Iterator[Problem]:
        """A run never evaluates them, so a wrong one is only a warning."""
        document = self._project.document
        seen = {(key, self._root.at(name).origin(key)) for check in checks for name, key in check.read}
        included = {name for section in document.values() for entry in section.entries.values() for name in entry.via}
        in_use = [check.heading for check in checks if check.heading.section in self._usage.users]
        of_no_kind = [each for each in self._headings if not each.kind and each.section not in included]
        for found in (*in_use, *of_no_kind):
            section = SectionCheck(found, self._root.at(found.section), self._project.registry, self._names)
            for key, entry in document[found.section].entries.items():
                if (key, entry.origin) not in seen and entry.origin is not PREDEFINED and key not in SITE_KEYS:
                    seen.add((key, entry.origin))
                    yield from (each._replace(is_error=False) for each in section.rehearse(key, None)[1])


def _in_order(problems: Iterable[Problem]) -> list[Problem]:
    """Each once, by file and line. A warning gives way to an error that says the same."""
    problems = list(problems)
    errors = dict.fromkeys(problem for problem in problems if problem.is_error)
    said = {(problem.origin, problem.message) for problem in errors}
    explained = {problem.origin for problem in errors if problem.kind is MissingKey}  # it names the misspelt one
    warnings: dict[Problem, None] = {}
    for problem in problems:
        if not problem.is_error and (problem.origin, problem.message) not in said and problem.origin not in explained:
            suffix = _SKIPPED if problem.in_skipped_section else ""
            warnings[warning(problem.origin, problem.message + suffix)] = None
    return sorted([*errors, *warnings], key=lambda problem: problem.origin)
