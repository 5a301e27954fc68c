"""Which commit is the first bad one, and which to try next: a pure function of what has been seen.

A set of commits is an integer with one bit for each.
"""

import math
from collections.abc import Collection, Mapping, Sequence
from typing import NamedTuple

from mttpy.api import Rate

from .odds import Model, shares

DOUBT = 0.001  # a commit is tried until the chance that it is misjudged is less than this
_LISTED_CHANCE = 0.99  # where no one commit can be named, those that are listed hold this much


class Range:
    """The commits that are in the bad one and not in the good one."""

    def __init__(self, parents: Mapping[str, Sequence[str]]) -> None:
        """Each commit comes after its parents."""
        self.parents = parents
        self.held: dict[str, int] = {}  # each commit and its ancestors: it is bad if one of these is the culprit
        for place, commit in enumerate(parents):
            held = 1 << place
            for parent in parents[commit]:
                held |= self.held.get(parent, 0)
            self.held[commit] = held

    @property
    def newest(self) -> str:
        return list(self.parents)[-1]

    def before(self, commits: Sequence[str]) -> list[str]:
        """Their parents, other than themselves."""
        parents = dict.fromkeys(parent for commit in commits for parent in self.parents[commit])
        return [parent for parent in parents if parent not in commits]

    def names(self, commits: int) -> list[str]:
        return [commit for place, commit in enumerate(self.parents) if commits >> place & 1]


class _Group(NamedTuple):
    """Commits that nothing seen so far tells apart, and the results as they divide if one is the culprit."""

    commits: int
    on_bad: Rate = Rate()
    on_good: Rate = Rate()


class Belief:
    """The chance of each commit to be the culprit, from equal chances at the start."""

    def __init__(self, commits: Range, model: Model, seen: Mapping[str, Rate]) -> None:
        """A commit of `seen` that is outside the range is good."""
        self._range = commits
        groups = [_Group((1 << len(commits.held)) - 1)]
        for commit, rate in seen.items():
            held = commits.held.get(commit, 0)
            inside = [each._replace(commits=each.commits & held, on_bad=each.on_bad.plus(rate)) for each in groups]
            outside = [each._replace(commits=each.commits & ~held, on_good=each.on_good.plus(rate)) for each in groups]
            groups = [each for each in (*inside, *outside) if each.commits]
        weights = [math.log(each.commits.bit_count()) + model.fit(each.on_bad, each.on_good) for each in groups]
        self._chances = dict(zip((each.commits for each in groups), shares(weights), strict=True))

    def chance_bad(self, commit: str) -> float:
        held = self._range.held.get(commit, 0)
        return sum(chance * (group & held).bit_count() / group.bit_count() for group, chance in self._chances.items())

    def doubt(self, commit: str) -> float:
        chance = self.chance_bad(commit)
        return min(chance, 1 - chance)

    def most_doubtful(self, spent: Collection[str]) -> str | None:
        """The commit that best halves the suspects; None if all are judged or `spent`."""
        commit = max((each for each in self._range.held if each not in spent), key=self.doubt, default=None)
        if commit is None or self.doubt(commit) < DOUBT:
            return None
        return commit

    def suspects(self) -> tuple[list[str], float]:
        """The likeliest commits, oldest first, and the chance that the culprit is among them."""
        commits = 0
        total = 0.0
        for group in sorted(self._chances, key=self._chances.__getitem__, reverse=True):
            commits |= group
            total += self._chances[group]
            if total >= _LISTED_CHANCE:
                break
        return self._range.names(commits), total
