"""What a section's name says, and which sections the command line selects."""

from __future__ import annotations

import functools
import re
from collections.abc import Sequence
from typing import NamedTuple

from mttpy.api import ConfigError, Phase

PHASES: tuple[Phase, ...] = ("mpi_get", "mpi_install", "test_get", "test_build", "test_run")
JOB_PHASES = ("test_run", "step")

# The hook that `module` must implement, by the kind of section.
MODULE_HOOKS = {
    "mpi_get": "mtt_mpi_get",
    "mpi_install": "mtt_mpi_install",
    "test_get": "mtt_test_get",
    "test_build": "mtt_test_build",
    "mpi_details": "mtt_test_run",
    "reporter": "mtt_report",
    "wrapper": "mtt_wrap",
    "service": "mtt_service",
}
TITLES = {
    "mpi_get": "MPI get",
    "mpi_install": "MPI install",
    "test_get": "Test get",
    "test_build": "Test build",
    "test_run": "Test run",
    "step": "Step",
    "mpi_details": "MPI Details",
    "reporter": "Reporter",
    "wrapper": "Wrapper",
    "service": "Service",
}
_KINDS = "|".join(kind.replace("_", r"\s+") for kind in TITLES)
_HEADING = re.compile(rf"([^:]*?)\s*(?<![a-z0-9])({_KINDS})\s*:(.*)", re.IGNORECASE)


class Heading(NamedTuple):
    section: str  # the whole name as written
    kind: str  # a key of TITLES, `mtt`, or empty for a section that only holds values
    name: str
    disabled: bool = False  # by a prefix, as in `[SKIP Test build: x]`


@functools.lru_cache(maxsize=16384)
def heading(section: str) -> Heading:
    if match := _HEADING.fullmatch(section):
        return Heading(section, "_".join(match[2].lower().split()), match[3].strip(), bool(match[1]))
    return Heading(section, "mtt" if section.lower() == "mtt" else "", section)


def find_section(sections: Sequence[str], kind: str, name: str) -> str | None:
    """The section of a kind with a short name."""
    found = (each for each in map(heading, sections) if each.kind == kind and not each.disabled)
    return next((each.section for each in found if each.name.lower() == name.strip().lower()), None)


class Selection(NamedTuple):
    """`--section`, `--no-section` and the phase switches."""

    only: Sequence[str] = ()
    without: Sequence[str] = ()
    phases: Sequence[str] = PHASES
    borrowed: frozenset[str] = frozenset()  # sections of an earlier run that this INI builds on
    awaits_restart: bool = False  # in a dry run: they are unknown, because the restart_file is not there yet

    def leaves_out(self, found: Heading) -> str:
        """Why the section does not run, or nothing."""
        phase = "test_run" if found.kind == "step" else found.kind
        if found.disabled:
            return "is disabled by its prefix"
        if found.section in self.borrowed:
            return "belongs to an earlier run"
        if phase in PHASES and phase not in self.phases:
            return "is in a phase that is switched off"
        if self.only:
            return "" if _matches(self.only, found.section) else "is left out by --section"
        return "is left out by --no-section" if _matches(self.without, found.section) else ""


def _matches(patterns: Sequence[str], section: str) -> bool:
    """Whitespace means or, `;` means and."""
    alternatives = (alternative.split(";") for pattern in patterns for alternative in pattern.split())
    try:
        return any(all(re.search(part, section, re.IGNORECASE) for part in parts) for parts in alternatives)
    except re.error as error:
        raise ConfigError(f"the section pattern '{error.pattern!s}' is not a regular expression: {error}") from None
