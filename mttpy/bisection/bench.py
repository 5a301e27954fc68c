"""Trying a test with chosen commits: the INI fetches and builds them in a scratch of their own."""

import os
import re
from collections.abc import Callable, Mapping, Sequence
from contextlib import AbstractContextManager
from pathlib import Path
from typing import NamedTuple

from mttpy import engine, rerun
from mttpy.analysis.failure_kinds import failure_kinds
from mttpy.analysis.signature import signatures
from mttpy.api import FAILURES, PASSES, TEST_PHASES, Cancelled, MttError, Result, RunView, call_tool
from mttpy.store import retention

from .inquiry import Point
from .search import Range

_REVISION_VARIABLE = r"(?i)MTT_OPT_.*__scm_rev"  # would override the commit that is being tried
_GIT_TIMEOUT = 600
_KEPT_RUNS = 30
_KEPT_BUILDS = 3

# Gives a new `Stop` for each run, since `fail_fast` and the like use it up.
Stops = Callable[[], AbstractContextManager[engine.Stop]]


class Interrupted(Cancelled):
    def __init__(self, stop: engine.Stop) -> None:
        super().__init__(stop.reason)
        self.signal = stop.signal


class Repository(NamedTuple):
    path: str

    def commit(self, name: str) -> str | None:
        """The hash of a branch, tag or commit, if it has one of that name."""
        for spelling in (f"origin/{name}", name):
            try:
                return self._git("rev-parse", "--verify", "--end-of-options", f"{spelling}^{{commit}}")
            except MttError:
                continue
        return None

    def between(self, good: str, bad: str) -> Range:
        lines = self._git("rev-list", "--parents", "--topo-order", "--reverse", bad, "--not", good, "--").splitlines()
        return Range({commit: parents for commit, *parents in map(str.split, lines)})

    def describe(self, commit: str) -> str:
        return self._git("log", "-1", "--no-show-signature", "--format=%H %s", commit, "--")

    def _git(self, *words: str) -> str:
        env = {name: value for name, value in os.environ.items() if not name.startswith("GIT_")} | {"LC_ALL": "C"}
        return call_tool("git", "-C", self.path, *words, env=env, timeout=_GIT_TIMEOUT).strip()


class IniBench:
    """Implements `Bench`. A point has one commit for each of `sources`."""

    def __init__(
        self, run: RunView, result: Result, overrides: Sequence[str], say: Callable[[str], None], stops: Stops
    ) -> None:
        stages = rerun.stages_behind(run, result.node)
        self.sources = [get for get in run.results if get.id in stages and "repository" in get.info]
        self.failing: Point = tuple(get.info["commit"] for get in self.sources)
        self.repositories: dict[str, Repository] = {}  # by the get's id, once it has been fetched
        self._run = run
        self._result = result
        self._overrides = overrides
        self._say = say
        self._stops = stops
        self._scratch = run.folder.parents[1] / "bisect"
        self._built: Point | None = None  # the point whose builds are on record in the scratch
        self._titles: dict[str, str] = {}
        self._obstacles: dict[Point, str] = {}
        self._kinds: set[str] = set()  # of the failures with the failed run's commits

    def run(self, point: Point) -> Result | None:
        """A failure of another kind says nothing of this one, unless this one takes several forms itself."""
        outcome = self._try(point)
        if outcome is None or outcome.status not in FAILURES:
            return outcome
        alone = self._run._replace(results=[outcome])
        found = signatures(alone, launchers=())
        kind = failure_kinds(alone, found)[outcome.id]
        if point == self.failing:
            self._kinds.add(kind)
        elif len(self._kinds) == 1 and kind not in self._kinds:
            self._obstacles[point] = f"it fails in another way: {found[outcome.id].line}"
            return None
        return outcome

    def _try(self, point: Point) -> Result | None:
        """A repeat fetches and builds nothing, unless the test has spoilt its build."""
        if point == self._built and (outcome := self._outcome(self._run_ini(point, with_builds=False))):
            return outcome
        tried = self._run_ini(point, with_builds=True)
        for get in tried.results:
            if "repository" in get.info:
                self.repositories[get.id] = Repository(get.info["repository"])
                self._titles[get.info["commit"]] = get.info.get("title", "")
        outcome = self._outcome(tried)
        self._built = None
        if outcome is None:
            self._obstacles[point] = _obstacle(tried)
        elif outcome.phase in TEST_PHASES:
            self._built = point
        return outcome

    def tell(self, point: Point, verdict: str, evidence: str) -> None:
        changed = [commit for commit in point if commit not in self.failing]
        what = ", ".join(f"{commit[:10]} {self._titles.get(commit, '')}".strip() for commit in changed)
        if verdict == "skip":
            evidence = self._obstacles.get(point, "it gave no figures")
        self._say(f"{verdict:<5} {what or 'the commits of the failed run'}: {evidence}")

    def tidy(self) -> None:
        """Every build is kept during the search, which may come back to it."""
        retention.delete(self._scratch, retention.expired(self._scratch, _KEPT_RUNS, _KEPT_BUILDS))

    def _run_ini(self, point: Point, *, with_builds: bool) -> RunView:
        options = rerun.options_for(self._run, self._result, with_builds=with_builds)
        overrides = [*options.overrides, *self._overrides]
        for get, commit in zip(self.sources, point, strict=True):
            overrides.append(rerun.override(get.section, "scm_rev", commit))
            overrides.append(rerun.override(get.section, "scm_shallow", "0"))
        options = options._replace(
            overrides=overrides,
            scratch=self._scratch,
            # An empty history, so that `perf_regression` fails nothing.
            settings={**options.settings, "history": self._scratch / "history"},
            env=_without_revisions(options.env or {}),
        )
        with self._stops() as stop:
            tried = engine.run(Path(self._run.info.ini), options, stop=stop).run
        if stop.signal or (stop.reason and not any(each.status in FAILURES for each in tried.results)):
            raise Interrupted(stop)
        return tried

    def _outcome(self, tried: RunView) -> Result | None:
        """None if it was not run or not judged, unless that is how it failed."""
        for result in tried.results:
            if result.id == self._result.id and result.status in (*PASSES, "fail", "timeout", self._result.status):
                return result
        return None


def _obstacle(tried: RunView) -> str:
    for result in tried.results:
        if result.status not in PASSES:
            return f"[{result.section}] {result.reason}"
    return "it has no such test"


def _without_revisions(env: Mapping[str, str]) -> dict[str, str]:
    return {name: value for name, value in env.items() if not re.fullmatch(_REVISION_VARIABLE, name)}
