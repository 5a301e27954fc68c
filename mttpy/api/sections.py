"""What a section's name says."""

from __future__ import annotations

import functools
import re
from collections.abc import Sequence
from typing import NamedTuple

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
