"""Finding a good end to start from, and the one source to blame."""

from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from mttpy.analysis.repeats import rate_in, repeats_of
from mttpy.analysis.setup import Setup
from mttpy.api import MttError, Result, RunView
from mttpy.store.history import History, Summary

from .inquiry import Inquiry, Point


class Ends(NamedTuple):
    """Two points that differ in one source."""

    good: Point
    bad: Point
    source: int  # its place in a point

    def at(self, commit: str) -> Point:
        return _with_commit(self.bad, self.source, commit)


def better_runs(run: RunView, test_id: str, sources: Sequence[Result]) -> list[Point]:
    """The commits of the earlier runs in which the test passed, or failed fewer of its repeats. Newest first."""
    now = Summary.of(run)
    earlier = list(Setup(History(Path(run.info.history)), run.info).newest_first())
    ids = repeats_of(now, test_id)
    worst = rate_in(now, ids)
    points = []
    for each in earlier:
        rate = rate_in(each, ids)
        if rate.tries and (not rate.failed or rate.failed * worst.tries < worst.failed * rate.tries):
            points.append(tuple(_commit_in(each, get) for get in sources))
    return points


def find_ends(inquiry: Inquiry, candidates: Sequence[Point], bad: Point) -> Ends:
    """A flaky test may have passed by luck, and a slow one by a hair, so this goes back in ever longer strides."""
    for point in _strides(candidates):
        if inquiry.is_better(point, bad):
            return _one_source(inquiry, point, bad)
    raise MttError(
        "it does no better with the earlier commits, so the cause is older or not in the sources;"
        " name an older commit with --good"
    )


def _strides(points: Sequence[Point]) -> list[Point]:
    """The first, second, fourth, eighth and so on, and the last."""
    places = [2**power - 1 for power in range(len(points).bit_length())]
    return [points[place] for place in sorted({*places, len(points) - 1})]


def _one_source(inquiry: Inquiry, good: Point, bad: Point) -> Ends:
    """The sources that changed are taken back one after another, until the test is better."""
    changed = [source for source in range(len(bad)) if good[source] != bad[source]]
    for source in changed:
        point = _with_commit(bad, source, good[source])
        if len(changed) == 1 or inquiry.is_better(point, bad):
            return Ends(good=point, bad=bad, source=source)
        bad = point
    raise MttError("several sources have changed, and no one of them stands out; name one with --source")


def _commit_in(run: Summary, get: Result) -> str:
    return str(run.products.get(get.id, {}).get("info", {}).get("commit", get.info["commit"]))


def _with_commit(point: Point, source: int, commit: str) -> Point:
    return (*point[:source], commit, *point[source + 1 :])
