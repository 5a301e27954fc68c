"""The kinds of sections, and which sections the command line selects."""

import re
from collections.abc import Sequence
from typing import NamedTuple

from mttpy.api import ConfigError, Heading, Phase

PHASES: tuple[Phase, ...] = ("mpi_get", "mpi_install", "test_get", "test_build", "test_run")
PRODUCT_PHASES = PHASES[:4]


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
        if self.only and not _matches(self.only, found.section):
            return "is left out by --section"
        if not self.only and _matches(self.without, found.section):
            return "is left out by --no-section"
        return ""


def _matches(patterns: Sequence[str], section: str) -> bool:
    """Whitespace means or, `;` means and."""
    alternatives = (alternative.split(";") for pattern in patterns for alternative in pattern.split())
    try:
        return any(all(re.search(part, section, re.IGNORECASE) for part in parts) for parts in alternatives)
    except re.error as error:
        raise ConfigError(f"the section pattern '{error.pattern!s}' is not a regular expression: {error}") from None
