"""Tests of one section that come after others, or set up and clean up for them. They know each other by name."""

from __future__ import annotations

import graphlib
from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from functools import partial

from mttpy.api import FAILURES, Case, MttError, Result

from .jobs import Launch


def with_predecessors(chosen: Sequence[Launch], offered: Sequence[Launch]) -> list[Launch]:
    """With the tests that they come after. One that is tried again must find what those left."""
    return _closure(chosen, offered, lambda case: case.after)


def with_their_fixtures(chosen: Sequence[Launch], offered: Sequence[Launch]) -> list[Launch]:
    """With the tests that set up and clean up for them, and for those in turn."""
    return _closure(chosen, offered, lambda case: (*case.setups, *case.cleanups))


def _closure(
    chosen: Sequence[Launch], offered: Sequence[Launch], names_of: Callable[[Case], Sequence[str]]
) -> list[Launch]:
    by_name = _by_name(offered)
    ids = {launch.job.id for launch in chosen}
    pending = list(chosen)
    while pending:
        for name in names_of(pending.pop().case):
            added = by_name.pop(name, [])
            ids.update(launch.job.id for launch in added)
            pending += added
    return [launch for launch in offered if launch.job.id in ids]


def awaited_tests(launches: Sequence[Launch]) -> dict[str, list[str]]:
    """By id, for each test that waits or is waited for, the ids of those that it waits for. Those come first.

    A test waits for every variant of those that it names. One that is not among the launches holds nothing back.
    """
    by_name = _by_name(launches)
    awaited = {}
    for launch in launches:
        if names := [name for name in (*launch.case.after, *launch.case.setups) if name in by_name]:
            awaited[launch.job.name] = names
    found = {}
    for name in _sorted(awaited):
        ids = [other.job.id for each in awaited.get(name, ()) for other in by_name[each]]
        found.update({launch.job.id: ids for launch in by_name[name]})
    return found


def with_setups_checked(launch: Launch, awaited: Sequence[Result]) -> Launch:
    """With an obstacle, if a test that sets up for it has failed."""
    for result in awaited:
        if result.status in FAILURES and result.name in launch.case.setups:
            obstacle = partial(str, f"its set-up {result.name} failed")
            return launch._replace(case=launch.case._replace(obstacle=obstacle))
    return launch


def _sorted(awaited: Mapping[str, Sequence[str]]) -> list[str]:
    try:
        return list(graphlib.TopologicalSorter(awaited).static_order())
    except graphlib.CycleError as error:
        raise MttError(f"these tests wait for each other: {' -> '.join(error.args[1])}") from None


def _by_name(launches: Sequence[Launch]) -> dict[str, list[Launch]]:
    found = defaultdict(list)
    for launch in launches:
        found[launch.job.name].append(launch)
    return dict(found)
