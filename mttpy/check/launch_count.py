"""Whether the lists that an INI spells out already make more launches than a section may have."""

from __future__ import annotations

from collections.abc import Iterator

from mttpy.plan.jobs import MAX_LAUNCHES, TOO_MANY_LAUNCHES

from .problem import Problem
from .sections import SectionCheck


def too_many_launches(run: SectionCheck, details: SectionCheck | None) -> Iterator[Problem]:
    """What only a run can tell counts as one value."""
    raw = run.scope.raw
    commands = 1
    if details and not raw.get("mpi_details_exec"):
        commands = max(count for key, count in {"": 1, **details.counts}.items() if ":" not in key)
    groups = [key.removesuffix("tests") for key in raw if key.endswith(":tests")]
    total = commands * sum(_for_each_command(run, prefix) for prefix in groups or [""])
    if total > MAX_LAUNCHES:
        yield Problem(run.scope.origin(), f"[{raw.name}] {TOO_MANY_LAUNCHES}", raw.name)


def _for_each_command(run: SectionCheck, prefix: str) -> int:
    raw = run.scope.raw

    def own(key: str) -> str:
        if prefix + key in raw:
            return prefix + key
        return key

    if own("np_ok") in raw or prefix + "do_not_run" in raw:  # they may leave few
        return 0
    count = run.counts.get(own("np"), 1) * run.counts.get(own("argv"), 1)
    if not run.is_computed(prefix + "tests"):
        count *= len(raw.get(prefix + "tests", "").split()) or 1
    repeat = raw.get(own("repeat"), "").strip()
    if repeat.isdecimal():
        count *= int(repeat[:9])
    return count
