"""Finding conditions on axes under which tests fail more often than chance allows.

A set of tests is an integer with one bit for each, so that trying a rule costs an AND and a count.
"""

import itertools
import math
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from functools import cached_property
from typing import NamedTuple

Condition = tuple[str, str]  # axis and value

_FALSE_CLAIMS = math.log(0.004)  # the chance allowed, over all rules of one length, of a rule in random failures
# The chance allowed that random failures can be split from the passes exactly, by the number of conditions used.
_CHANCE_SPLITS = {1: math.inf, 2: 0.6}
_CHANCE_OF_LONGER_SPLITS = 0.05
_MOST_CONDITIONS = 3
_WIDTH = 24  # how many of the best rules of one length are made longer


class Rule(NamedTuple):
    when: tuple[Condition, ...]
    matched: int  # the tests that meet the conditions
    hit: int  # those of them that fail
    chance: float  # the logarithm of the chance that so many do, if failures fall at random

    @property
    def exact(self) -> bool:
        return self.matched == self.hit


class Search:
    """The rules for the `failing` tests among `tests`. Of conditions that select the same tests, the first is used."""

    def __init__(self, conditions: Mapping[Condition, int], tests: int, failing: int) -> None:
        self._conditions = conditions
        self._tests = tests
        self._failing = failing
        self._size = tests.bit_count()
        self._failures = failing.bit_count()
        self._rules: list[Rule] = []
        if 2 <= self._failures < self._size:
            self._rules = list(self._candidates())

    def best(self, least_rate: float) -> Rule | None:
        """The best rule that the data supports. One that holds for only some of its tests needs `least_rate`."""
        if whole := self._whole_explanation():
            return whole
        supported = [rule for rule in self._rules if self._significant(rule) and self._each_condition_counts(rule)]
        if exact := [rule for rule in supported if rule.exact]:
            return min(exact, key=_breadth)
        marked = [rule for rule in supported if self._marked(rule, least_rate)]
        return min(marked, key=lambda rule: rule.chance + self._log_choices(len(rule.when)), default=None)

    def plain(self) -> list[Rule]:
        """Every supported exact rule of one condition, the broadest first."""
        found = (rule for rule in self._rules if len(rule.when) == 1 and rule.exact and self._significant(rule))
        return sorted(found, key=_breadth)

    def _whole_explanation(self) -> Rule | None:
        """The first of up to three exact rules that leave no failure over.

        In a small run no rule is significant alone, but a short list that splits passes from failures exactly is.
        """
        exact = [rule for rule in self._rules if rule.exact]
        chosen: list[Rule] = []
        left = self._failing
        while left and exact and len(chosen) < 3:
            chosen.append(min(exact, key=lambda rule: _breadth(rule._replace(hit=rule.hit & left))))
            left &= ~chosen[-1].hit
        if left or not chosen:
            return None
        lengths = [len(rule.when) for rule in chosen]
        lists = math.prod(math.comb(self._choices[length], count) for length, count in Counter(lengths).items())
        chance = math.log(max(1, lists)) - _log_binomial(self._size, self._failures)
        allowed = _CHANCE_SPLITS.get(sum(lengths), _CHANCE_OF_LONGER_SPLITS)
        if chance > math.log(allowed):
            return None
        return chosen[0]

    def _candidates(self) -> Iterator[Rule]:
        singles = [
            self._rule((condition,), tests & self._tests)
            for condition, tests in self._conditions.items()
            if (tests & self._failing).bit_count() >= 2 and tests & self._tests != self._tests
        ]
        yield from singles
        promising = {rule.when for order in (_breadth, _surprise) for rule in sorted(singles, key=order)[:_WIDTH]}
        parts = [rule for rule in singles if rule.when in promising and not rule.exact]
        rules = parts
        seen = {rule.matched for rule in singles}
        for length in range(2, _MOST_CONDITIONS + 1):
            longer = []
            for rule, part in itertools.product(rules, parts):
                if (rule.hit & part.hit).bit_count() < length:
                    continue
                matched = rule.matched & part.matched
                if matched not in seen:
                    seen.add(matched)
                    longer.append(self._rule(rule.when + part.when, matched))
            yield from longer
            rules = sorted((rule for rule in longer if not rule.exact), key=_surprise)[: _WIDTH // 4]

    def _rule(self, when: tuple[Condition, ...], matched: int) -> Rule:
        hit = matched & self._failing
        chance = log_tail(self._size, self._failures, matched.bit_count(), hit.bit_count())
        return Rule(when=when, matched=matched, hit=hit, chance=chance)

    def _significant(self, rule: Rule) -> bool:
        return rule.chance + self._log_choices(len(rule.when)) <= _FALSE_CLAIMS

    def _each_condition_counts(self, rule: Rule) -> bool:
        """Whether each condition matters among the tests that meet the others."""
        if len(rule.when) == 1:
            return True
        for dropped in rule.when:
            wider = self._tests
            for condition in rule.when:
                if condition != dropped:
                    wider &= self._conditions[condition]
            failures = (wider & self._failing).bit_count()
            chance = log_tail(wider.bit_count(), failures, rule.matched.bit_count(), rule.hit.bit_count())
            if chance + self._log_choices(1) > math.log(0.02):
                return False
        return True

    def _marked(self, rule: Rule, least_rate: float) -> bool:
        """Whether the rule's tests fail so much more than the rest that it is worth saying."""
        matched = rule.matched.bit_count()
        hit = rule.hit.bit_count()
        return hit / matched >= max(least_rate, 3 * (self._failures - hit) / (self._size - matched))

    def _log_choices(self, length: int) -> float:
        return math.log(max(1, self._choices[length]))

    @cached_property
    def _choices(self) -> Sequence[int]:
        """How many rules there are of each length: one value from each of so many axes."""
        counts = [1] + [0] * _MOST_CONDITIONS
        for values in Counter(axis for axis, _ in self._conditions).values():
            for length in range(_MOST_CONDITIONS, 0, -1):
                counts[length] += counts[length - 1] * values
        return counts


def _breadth(rule: Rule) -> tuple[int, int]:
    return -rule.hit.bit_count(), len(rule.when)


def _surprise(rule: Rule) -> float:
    return rule.chance


def _log_binomial(n: int, k: int) -> float:
    return math.lgamma(n + 1) - math.lgamma(k + 1) - math.lgamma(n - k + 1)


def log_tail(size: int, failures: int, drawn: int, hit: int) -> float:
    """Fisher's test: the logarithm of the chance of `hit` or more failures among `drawn` tests picked at random."""
    if hit * size <= drawn * failures:
        return 0.0
    total = term = 1.0
    for count in range(hit, min(drawn, failures)):
        term *= (failures - count) * (drawn - count) / ((count + 1) * (size - failures - drawn + count + 1))
        total += term
        if term < 1e-3:
            break
    first = _log_binomial(failures, hit) + _log_binomial(size - failures, drawn - hit) - _log_binomial(size, drawn)
    return first + math.log(total)
