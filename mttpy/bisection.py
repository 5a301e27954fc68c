"""Finding the commit that broke a test. git chooses the candidates, and the INI builds and tests each."""

import os
import re
import tempfile
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Literal, NamedTuple

from mttpy import engine
from mttpy.analysis.setup import Setup
from mttpy.api import FAILURES, PASSES, Cancelled, ConfigError, MttError, Result, RunView, call_tool
from mttpy.process.secrets import MASK
from mttpy.store.history import History

Verdict = Literal["good", "bad", "skip"]
_REVISION_VARIABLE = r"(?i)MTT_OPT_.*__scm_rev"  # would override the commit that is being tried
_GIT_TIMEOUT = 600


class Suspect(NamedTuple):
    """A git source behind the test."""

    id: str
    section: str
    good: str
    bad: str


class Culprit(NamedTuple):
    section: str
    commits: Sequence[str]  # hash and title; several if those next to the first bad one could not be tested


class Bisection:
    def __init__(
        self, run: RunView, result: Result, overrides: Sequence[str], say: Callable[[str], None], stop: engine.Stop
    ) -> None:
        if result.status not in FAILURES:
            raise ConfigError(f"{result.id} did not fail in run {run.info.id}: its status is {result.status}")
        self._run = run
        self._result = result
        self._say = say
        self._stop = stop
        self._overrides = [*(each for each in run.info.overrides if MASK not in each), *overrides]
        self._stages = _with_ancestors(run, result.node)
        self._repositories: dict[str, str] = {}

    def culprit(self, good: str | None = None, source: str | None = None) -> Culprit:
        """`good` is a commit to start from in place of the last good run's, and `source` the get to look at."""
        sources = self._sources(good)
        suspects = [each for each in sources if each.good != each.bad]
        if source:
            suspects = [each for each in suspects if source.lower() in each.section.lower()]
        if not suspects:
            raise MttError("no git source of this test has changed since its last good run; see `mttpy compare`")
        commits = {each: each.bad for each in sources}
        if self._try(commits, "the failing run's commits") != "bad":
            raise MttError("the test does not fail again with the same commits, so there is nothing to bisect")
        for suspect in suspects:  # taken back one after another, until the test passes
            if self._try({**commits, suspect: suspect.good}, f"[{suspect.section}] at {suspect.good[:12]}") == "good":
                return self._search(suspect, commits)
            commits[suspect] = suspect.good
        raise MttError("the test does not pass with the last good commits either: the cause is not in the sources")

    def _sources(self, good: str | None) -> list[Suspect]:
        run = self._run
        earlier = Setup(History(Path(run.info.history)), run.info).newest_first()
        last_good = next((each for each in earlier if each.status(self._result.id) in PASSES), None)
        if last_good is None and not good:
            raise ConfigError("the history holds no run in which this test passed; name a good commit with --good")
        products = last_good.products if last_good else {}
        sources = []
        for get in run.results:
            if get.id in self._stages and "repository" in get.info:
                bad = get.info["commit"]
                before = products.get(get.id, {}).get("info", {}).get("commit", bad)
                sources.append(Suspect(id=get.id, section=get.section, good=good or before, bad=bad))
        return sources

    def _search(self, suspect: Suspect, commits: Mapping[Suspect, str]) -> Culprit:
        with tempfile.TemporaryDirectory() as clone:
            env = {name: value for name, value in os.environ.items() if not name.startswith("GIT_")} | {"LC_ALL": "C"}

            def git(*words: str) -> str:
                return call_tool("git", "-C", clone, *words, env=env, timeout=_GIT_TIMEOUT).strip()

            git("clone", "--quiet", "--mirror", "--shared", "--", self._repositories[suspect.id], ".")
            bad = suspect.bad
            goods = [git("rev-parse", f"{suspect.good}^{{commit}}")]
            skipped: set[str] = set()
            while True:
                # Best candidates first; the last is `bad` itself.
                left = [line.split()[0] for line in git("rev-list", "--bisect-all", bad, "--not", *goods).splitlines()]
                untried = [commit for commit in left if commit != bad and commit not in skipped]
                if not untried:
                    return Culprit(suspect.section, [git("log", "-1", "--format=%H %s", each) for each in left])
                candidate = untried[0]
                title = git("log", "-1", "--format=%h %s", candidate)
                verdict = self._try({**commits, suspect: candidate}, f"{title} ({len(untried)} left)")
                if verdict == "bad":
                    bad = candidate
                elif verdict == "good":
                    goods.append(candidate)
                else:
                    skipped.add(candidate)

    def _try(self, commits: Mapping[Suspect, str], what: str) -> Verdict:
        info = self._run.info
        result = self._result
        pins = [f"{_pattern(each.section)}:scm_rev={commit}" for each, commit in commits.items()]
        full_clones = [f"{_pattern(each.section)}:scm_shallow=0" for each in commits]
        options = engine.Options(
            overrides=[*self._overrides, *pins, *full_clones],
            scratch=self._run.folder.parents[1] / "bisect",
            settings={"checkpoint_file": (), "logfile": None, "retries": 0, "force": False},
            sections=[_pattern(self._run.stages[stage].section) for stage in self._stages],
            ids=frozenset([result.parent or result.id]),
            reporters=False,
            resume=False,
            remember=False,
            cwd=Path(info.cwd),
            env={name: value for name, value in os.environ.items() if not re.fullmatch(_REVISION_VARIABLE, name)},
        )
        tried = engine.run(info.ini, options, stop=self._stop).run
        if tried.state != "finished":
            raise Cancelled(tried.reason)
        self._repositories |= {each.id: each.info["repository"] for each in tried.results if "repository" in each.info}
        verdict = self._verdict(tried)
        failures = [each for each in tried.results if each.status in FAILURES]
        if verdict == "skip" and failures:
            what += f": [{failures[0].section}] {failures[0].reason}"
        self._say(f"{verdict:<5} {what}")
        return verdict

    def _verdict(self, tried: RunView) -> Verdict:
        outcome = next((each for each in tried.results if each.id == self._result.id and each.started), None)
        if outcome is None:
            return "skip"
        if outcome.status in PASSES:
            return "good"
        if outcome.status in ("fail", "timeout", self._result.status):
            return "bad"
        return "skip"


def _with_ancestors(run: RunView, stage_id: str) -> list[str]:
    """The ids of a stage and of all that it depends on."""
    stages = [stage_id]
    for stage in stages:  # grows as it is walked
        for parent in run.stages[stage].parents:
            if parent in run.stages and parent not in stages:
                stages.append(parent)
    return stages


def _pattern(section: str) -> str:
    """Patterns on the command line cannot hold spaces, colons, commas or backslashes."""
    return f"^{re.sub(r'[^A-Za-z0-9_-]', '.', section)}$"
