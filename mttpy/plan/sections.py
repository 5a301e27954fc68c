"""The kinds of sections, and which sections the command line selects."""

from __future__ import annotations

import re
from collections.abc import Sequence
from typing import NamedTuple

from mttpy.api import ConfigError, Heading, Phase

PHASES: tuple[Phase, ...] = ("mpi_get", "mpi_install", "test_get", "test_build", "test_run")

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
