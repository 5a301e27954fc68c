"""What a section's name says."""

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
        prefix, title, name = match.groups()
        kind = "_".join(title.lower().split())
        return Heading(section=section, kind=kind, name=name.strip(), disabled=bool(prefix))
    if section.lower() == "mtt":
        return Heading(section, kind="mtt", name=section)
    return Heading(section, kind="", name=section)


def find_section(sections: Sequence[str], kind: str, name: str) -> str | None:
    """The section of a kind with a short name."""
    wanted = name.strip().lower()
    for each in map(heading, sections):
        if each.kind == kind and not each.disabled and each.name.lower() == wanted:
            return each.section
    return None
