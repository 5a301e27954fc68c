"""From a failed result to the commit that is to blame."""

from collections.abc import Sequence
from typing import NamedTuple

from mttpy.analysis.repeats import repeats_of
from mttpy.api import FAILURES, TEST_PHASES, ConfigError, MttError, Result, RunView, did_you_mean
from mttpy.store.history import Summary

from . import odds
from .bench import IniBench
from .ends import better_runs, find_ends
from .inquiry import Finding, Inquiry, Point


class Request(NamedTuple):
    run: RunView
    result: Result
    most_repeats: int
    good: str | None = None  # a commit to start from, in place of the history's
    source: str | None = None  # a part of the name of the only gets to look at


class Culprit(NamedTuple):
    section: str
    finding: Finding  # its commits are hashes with their titles


def failed_repeat(run: RunView, result: Result) -> Result:
    """The result, or another repeat of the same test, that failed."""
    ids = repeats_of(Summary.of(run), result.id)
    for each in (result, *run.results):
        if each.id in ids and each.status in (*FAILURES, "flaky"):
            return each
    raise ConfigError(
        f"{result.id} did not fail in run {run.info.id}: its status is {result.status}; name another run with --from"
    )


def find_culprit(request: Request, bench: IniBench) -> Culprit:
    result = request.result
    suspects = _suspects(bench.sources, request.source)
    candidates = [] if request.good else _from_history(request, bench, suspects)
    if result.phase in TEST_PHASES:
        inquiry = Inquiry(bench, odds.FAILING, request.most_repeats)
    else:
        inquiry = Inquiry(bench, odds.CERTAIN, most_repeats=1)
    causes = {each.cause for each in result.tries} | {result.cause}
    inquiry.reproduce(bench.failing, for_performance="performance" in causes)
    if request.good:  # the name is looked up in the repositories, which have only now been fetched
        candidates = [_named(request.good, bench, suspects)]
    ends = find_ends(inquiry, candidates, bench.failing)
    get = bench.sources[ends.source]
    repository = bench.repositories[get.id]
    good = ends.good[ends.source]
    commits = repository.between(good, ends.bad[ends.source])
    if not commits.parents:
        raise MttError(f"[{get.section}] went back: its good commit {good[:12]} comes after the one that fails")
    finding = inquiry.search(commits, ends.at, good)
    return Culprit(get.section, finding._replace(commits=[repository.describe(each) for each in finding.commits]))


def _suspects(sources: Sequence[Result], name: str | None) -> list[Result]:
    if not sources:
        raise MttError("it has no git source behind it")
    suspects = [get for get in sources if (name or "").lower() in get.section.lower()]
    if not suspects:
        hint = did_you_mean(name or "", [get.name for get in sources])
        raise ConfigError(f"--source {name}: it has no git source of that name behind it{hint}")
    return suspects


def _from_history(request: Request, bench: IniBench, suspects: Sequence[Result]) -> list[Point]:
    points = better_runs(request.run, request.result.id, bench.sources)
    if not points:
        raise ConfigError("the history holds no run in which this test passed; name a good commit with --good")
    candidates = []
    for point in points:
        commits = {get.id: commit for get, commit in zip(bench.sources, point, strict=True) if get in suspects}
        candidates.append(tuple(commits.get(get.id, get.info["commit"]) for get in bench.sources))
    candidates = [point for point in dict.fromkeys(candidates) if point != bench.failing]
    if not candidates:
        raise MttError("no git source of this test has changed since it passed; see `mttpy compare`")
    return candidates


def _named(good: str, bench: IniBench, suspects: Sequence[Result]) -> Point:
    """The name stands for a commit in each source that knows it."""
    commits = {get.id: bench.repositories[get.id].commit(good) for get in suspects}
    point = tuple(commits.get(get.id) or get.info["commit"] for get in bench.sources)
    if point == bench.failing:
        raise ConfigError(f"--good {good}: no source has such a commit, other than the one that fails")
    return point
