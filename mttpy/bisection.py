"""Finding the commit that broke a test. git chooses the candidates, and the INI builds and tests each."""

from __future__ import annotations

import os
import re
import tempfile
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Literal, NamedTuple

from mttpy import engine
from mttpy.api import FAILURES, PASSES, Cancelled, ConfigError, MttError, Result, RunView, call_tool
from mttpy.process.secrets import MASK
from mttpy.store.history import History

Verdict = Literal["good", "bad", "skip"]
_EVERY_RUN = 1_000_000
_PIN_BEATER = r"(?i)MTT_OPT_.*__scm_rev"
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
        self._stages = [result.node]
        for stage in self._stages:
            self._stages += [
                each for each in run.stages[stage].parents if each in run.stages and each not in self._stages
            ]
        self._repositories: dict[str, str] = {}

    def culprit(self, good: str | None = None, source: str | None = None) -> Culprit:
        """`good` is a commit to start from in place of the last good run's, and `source` the get to look at."""
        sources = self._sources(good)
        suspects = [
            each for each in sources if each.good != each.bad and (source or "").lower() in each.section.lower()
        ]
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
        run, test_id = self._run, self._result.id
        earlier = History(Path(run.info.history)).runs(run.info.ini, before=run.info.id, limit=_EVERY_RUN)
        last_good = next((each for each in reversed(earlier) if each.status(test_id) in PASSES), None)
        if last_good is None and not good:
            raise ConfigError("the history holds no run in which this test passed; name a good commit with --good")
        products = last_good.products if last_good else {}
        gets = [each for each in run.results if each.id in self._stages and "repository" in each.info]
        before = {
            each.id: products.get(each.id, {}).get("info", {}).get("commit", each.info["commit"]) for each in gets
        }
        return [Suspect(each.id, each.section, good or before[each.id], each.info["commit"]) for each in gets]

    def _search(self, suspect: Suspect, commits: Mapping[Suspect, str]) -> Culprit:
        with tempfile.TemporaryDirectory() as clone:
            env = {name: value for name, value in os.environ.items() if not name.startswith("GIT_")} | {"LC_ALL": "C"}

            def git(*words: str) -> str:
                return call_tool("git", "-C", clone, *words, env=env, timeout=_GIT_TIMEOUT).strip()

            git("clone", "--quiet", "--mirror", "--shared", "--", self._repositories[suspect.id], ".")
            bad, goods, skipped = suspect.bad, [git("rev-parse", f"{suspect.good}^{{commit}}")], set[str]()
            while True:
                # Best candidates first; the last is `bad` itself.
                left = [line.split()[0] for line in git("rev-list", "--bisect-all", bad, "--not", *goods).splitlines()]
                untried = [commit for commit in left if commit != bad and commit not in skipped]
                if not untried:
                    return Culprit(suspect.section, [git("log", "-1", "--format=%H %s", each) for each in left])
                title = git("log", "-1", "--format=%h %s", untried[0])
                verdict = self._try({**commits, suspect: untried[0]}, f"{title} ({len(untried)} left)")
                if verdict == "bad":
                    bad = untried[0]
                elif verdict == "good":
                    goods.append(untried[0])
                else:
                    skipped.add(untried[0])

    def _try(self, commits: Mapping[Suspect, str], what: str) -> Verdict:
        info, result = self._run.info, self._result
        pins = [f"{_pattern(each.section)}:scm_rev={commit}" for each, commit in commits.items()]
        options = engine.Options(
            overrides=[*self._overrides, *pins, *(f"{_pattern(each.section)}:scm_shallow=0" for each in commits)],
            scratch=self._run.folder.parents[1] / "bisect",
            settings={"checkpoint_file": (), "logfile": None, "retries": 0, "force": False},
            sections=[_pattern(self._run.stages[stage].section) for stage in self._stages],
            ids=frozenset([result.parent or result.id]),
            reporters=False,
            resume=False,
            remember=False,
            cwd=Path(info.cwd),
            env={name: value for name, value in os.environ.items() if not re.fullmatch(_PIN_BEATER, name)},
        )
        tried = engine.run(info.ini, options, stop=self._stop).run
        if tried.state != "finished":
            raise Cancelled(tried.reason)
        self._repositories |= {each.id: each.info["repository"] for each in tried.results if "repository" in each.info}
        outcome = next((each for each in tried.results if each.id == result.id and each.started), None)
        verdict: Verdict = "skip"
        if outcome and outcome.status in (*PASSES, "fail", "timeout", result.status):
            verdict = "good" if outcome.status in PASSES else "bad"
        obstacles = [f": [{each.section}] {each.reason}" for each in tried.results if each.status in FAILURES]
        self._say(f"{verdict:<5} {what}{''.join(obstacles[:1]) if verdict == 'skip' else ''}")
        return verdict


def _pattern(section: str) -> str:
    """Patterns on the command line cannot hold spaces, colons, commas or backslashes."""
    return f"^{re.sub(r'[^A-Za-z0-9_-]', '.', section)}$"
