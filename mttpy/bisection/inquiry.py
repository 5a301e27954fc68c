"""Repeating a test on chosen commits until the evidence is enough. It knows nothing of git or of INI files."""

from __future__ import annotations

import math
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import NamedTuple, Protocol

from mttpy.api import FAILURES, MttError, Rate, Result

from . import odds
from .search import DOUBT, Belief, Range
from .yardstick import Yardstick, costs

Point = tuple[str, ...]  # a commit of each git source behind the test

MOST_REPEATS = 200
_TURN = 4  # two points are compared in turns of so many runs, so that a busy spell hits both
_TURNS_FOR_A_YARDSTICK = 3
_DOUBT_OF_A_PAIR = 0.001
_MOST_REFUTATIONS = 3
_MOST_LEFT_OPEN = 3  # after so many commits that their repeats could not judge, more builds will not help


class Bench(Protocol):
    def run(self, point: Point) -> Result | None:
        """One try; None if it could not be made or judged."""

    def tell(self, point: Point, verdict: str, evidence: str) -> None:
        """What is believed of a point that has been tried."""


class Finding(NamedTuple):
    commits: Sequence[str]  # several if those that would tell them apart could not be judged
    confidence: float
    evidence: str  # the test after them, against the test before


class Inquiry:
    def __init__(self, bench: Bench, model: odds.Model, most_repeats: int = MOST_REPEATS) -> None:
        self._bench = bench
        self._model = model
        self._most_repeats = most_repeats
        self._yardstick: Yardstick | None = None
        self._results: dict[Point, list[Result]] = defaultdict(list)
        self._tries = Counter[Point]()  # also those that gave no result
        self._rates: dict[Point, Rate] = defaultdict(Rate)

    def reproduce(self, bad: Point, *, for_performance: bool) -> None:
        """See the failure again before anything else is built, and choose how to judge it.

        A test that was slower than its history passes here, where it has none. Its figures are compared instead.
        """
        self._try(bad)
        if not self._results[bad]:
            self._bench.tell(bad, "skip", "")
            raise MttError("it cannot be tried with the commits of the run in which it failed")
        if for_performance and not self._rates[bad].failed and costs(self._results[bad][0].metrics):
            self._model = odds.SLOW
            return
        while not self._rates[bad].failed and not self._is_spent(bad):
            self._try(bad)
        if not self._rates[bad].failed:
            raise MttError(f"it does not fail again with the same commits ({self._in_words(bad)})")

    def is_better(self, point: Point, bad: Point) -> bool:
        """Whether `point` will do as the good end. If figures are compared, the two also set the yardstick."""
        if self._model is odds.SLOW:
            self._set_yardstick(point, bad)
            if self._yardstick is None:
                self._bench.tell(point, "bad" if self._results[point] else "skip", "no faster")
                return False
        is_better = self._are_apart(point, bad)
        if self._results[point]:
            self._bench.tell(bad, "bad", self._in_words(bad))
            self._bench.tell(point, "good" if is_better else "bad", self._in_words(point))
        else:
            self._bench.tell(point, "skip", "")
        return is_better

    def search(self, commits: Range, point_of: Callable[[str], Point], good: str) -> Finding:
        """Suspects are named only once new runs have shown the test to be worse after them than before."""
        points = {commit: point_of(commit) for commit in (good, *commits.parents)}
        confirmed = []
        refutations = 0
        while True:
            suspects, confidence = self._narrow(commits, points).suspects()
            before = self._testable(map(point_of, commits.before(suspects))) or [points[good]]
            after = (self._testable(map(point_of, suspects)) or [points[commits.newest]])[-1]
            if suspects in confirmed:
                return Finding(suspects, confidence, self._contrast(before[0], after))
            if refutations == _MOST_REFUTATIONS:
                raise MttError(
                    "no commit stands out: the change may be gradual or older, the machine too noisy,"
                    " or --max-repeats too low"
                )
            if all(self._are_apart(point, after, afresh=True) for point in before):
                confirmed.append(suspects)
            else:
                refutations += 1

    def _narrow(self, commits: Range, points: Mapping[str, Point]) -> Belief:
        """A build costs more than many repeats, so a commit is kept until it is judged. Later results may reopen it."""
        seen = {commit: self._rates[point] for commit, point in points.items() if self._tries[point]}
        belief = Belief(commits, self._model, seen)
        left_open = 0
        while left_open < _MOST_LEFT_OPEN:
            commit = belief.most_doubtful(spent={each for each in seen if self._is_spent(points[each])})
            if commit is None:
                break
            point = points[commit]
            while belief.doubt(commit) >= DOUBT and not self._is_spent(point):
                self._try(point)
                seen[commit] = self._rates[point]
                belief = Belief(commits, self._model, seen)
            if not self._results[point]:
                self._bench.tell(point, "skip", "")
            elif belief.doubt(commit) >= DOUBT:
                self._bench.tell(point, "open", self._in_words(point))
                left_open += 1
            else:
                self._bench.tell(point, "bad" if belief.chance_bad(commit) > 0.5 else "good", self._in_words(point))
        return belief

    def _are_apart(self, good: Point, bad: Point, *, afresh: bool = False) -> bool:
        """Try both until it is clear whether the second fails more. With `afresh`, earlier results do not count."""
        rates = {point: Rate() if afresh else self._rates[point] for point in (good, bad)}
        chance = self._model.chance_apart(bad=rates[bad], good=rates[good])
        while _DOUBT_OF_A_PAIR < chance < 1 - _DOUBT_OF_A_PAIR or not rates[good].tries:
            point = min(rates, key=lambda each: rates[each].tries)
            turn = self._turn(point, self._most_repeats - rates[point].tries)
            if not turn.tries:
                return False
            rates[point] = rates[point].plus(turn)
            chance = self._model.chance_apart(bad=rates[bad], good=rates[good])
        return chance > 0.5

    def _set_yardstick(self, fast: Point, slow: Point) -> None:
        """The runs that choose it would flatter it, so they count for nothing else."""
        self._forget()
        for point in (fast, slow) * _TURNS_FOR_A_YARDSTICK:
            self._turn(point, _TURN)
            if not self._results[point]:
                return
        if yardstick := Yardstick.between(self._results[fast], self._results[slow]):
            self._forget()
            self._yardstick = yardstick

    def _forget(self) -> None:
        self._yardstick = None
        self._results.clear()
        self._tries.clear()
        self._rates.clear()

    def _turn(self, point: Point, most: int) -> Rate:
        rate = Rate()
        for _ in range(min(_TURN, most)):
            rate = rate.plus(self._try(point))
            if not self._results[point]:
                break
        return rate

    def _try(self, point: Point) -> Rate:
        """What one more try adds."""
        self._tries[point] += 1
        result = self._bench.run(point)
        if result is None or not self._can_judge(result):
            return Rate()
        if self._yardstick:
            failed = self._yardstick.is_slow(result)
        else:
            failed = result.status in (*FAILURES, "flaky")
        rate = Rate(failed=int(failed), tries=1)
        self._results[point].append(result)
        self._rates[point] = self._rates[point].plus(rate)
        return rate

    def _can_judge(self, result: Result) -> bool:
        """Where figures are compared, a run without them says nothing."""
        if self._yardstick:
            return self._yardstick.fits(result)
        return self._model is not odds.SLOW or bool(costs(result.metrics))

    def _is_spent(self, point: Point) -> bool:
        return self._tries[point] >= self._most_repeats or not self._testable([point])

    def _testable(self, points: Iterable[Point]) -> list[Point]:
        """Without those whose first try gave no result."""
        return [point for point in points if self._results[point] or not self._tries[point]]

    def _in_words(self, point: Point) -> str:
        return f"{self._rates[point]} {'slow' if self._yardstick else 'failed'}"

    def _contrast(self, before: Point, after: Point) -> str:
        old = self._rates[before]
        new = self._rates[after]
        if self._yardstick is None:
            return f"{old} tries failed before, and {new} after"
        change = self._yardstick.level(self._results[after]) - self._yardstick.level(self._results[before])
        names = ", ".join(dict.fromkeys(name for name, _ in self._yardstick.figures))
        return f"{names} got {math.expm1(change):.0%} worse, by the medians of {old.tries} and {new.tries} runs"
