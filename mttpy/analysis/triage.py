"""Sorting a run's failures into a few causes: conditions on axes first, then errors that they share."""

from __future__ import annotations

import re
from collections import Counter, defaultdict
from collections.abc import Hashable, Iterable, Iterator, Mapping, Sequence
from functools import cached_property
from itertools import takewhile
from typing import TypeVar

from mttpy.api import FAILURES, PASSES, TEST_PHASES, Cause, Result, RunView
from mttpy.store.history import full_label

from .repeats import REPEAT, without_repeat
from .rules import Condition, Rule, Search
from .signature import Signature, common_line

T = TypeVar("T", bound=Hashable)

_MOST_RULES = 24
_SIGNATURES_TRIED = 6
# Where two axes select the same tests, the one named is the earlier; the INI's own lists come in place of None.
_PREFERENCE = ("mpi", "executable", "section", None, "np", "argv", "node")


def triage(run: RunView, signatures: Mapping[str, Signature]) -> list[Cause]:
    """Causes that hold each failure of the run once. Skips, cancelled tests and known failures are no evidence."""
    tests = [r for r in run.results if r.phase in TEST_PHASES and (r.status in FAILURES or r.status in PASSES)]
    broken = [r for r in run.results if r.phase not in TEST_PHASES and r.status in FAILURES]
    causes = [_lone(result, signatures[result.id].line) for result in broken]
    causes += _Triage(tests, signatures).causes()
    return causes


class _Triage:
    def __init__(self, tests: Sequence[Result], signatures: Mapping[str, Signature]) -> None:
        # Failures take the low bits, which keeps their sets short; the ids make the outcome independent of run order.
        self._tests = sorted(tests, key=lambda test: (test.status not in FAILURES, test.id))
        self._signatures = [signatures[test.id] for test in self._tests if test.status in FAILURES]
        self._by_error = _sets([signature.key] for signature in self._signatures)
        self._unexplained = (1 << len(self._signatures)) - 1
        self._left = (1 << len(tests)) - 1  # the passes and the unexplained failures
        conditions = sorted(_sets(map(_conditions, self._tests)).items(), key=lambda item: _rank(item[0]))
        self._conditions = {condition: members for condition, members in conditions if members != self._left}

    def causes(self) -> Iterator[Cause]:
        for _ in range(_MOST_RULES):
            rule = self._next_rule()
            if rule is None:
                break
            yield self._explain(rule)
        else:  # a long tail, such as hundreds of broken programs, is taken in one sweep
            for rule in Search(self._conditions, self._left, self._unexplained).plain():
                hit = rule.hit & self._unexplained
                if hit.bit_count() >= 2:
                    yield self._explain(rule._replace(matched=hit, hit=hit))
        for members in self._errors():
            yield self._group(members)
            self._unexplained &= ~members
        for place in _members(self._unexplained):
            cause = _lone(self._tests[place], self._signatures[place].line)
            yield _worded(self._rate_claim([place]) or cause.claim, cause.line, cause.ids)

    def _errors(self) -> list[int]:
        """The groups of unexplained failures that share a signature, the largest first."""
        groups = (members & self._unexplained for members in self._by_error.values())
        return sorted((group for group in groups if group.bit_count() > 1), key=int.bit_count, reverse=True)

    def _next_rule(self) -> Rule | None:
        general = Search(self._conditions, self._left, self._unexplained).best(least_rate=0)
        errors = [members for members in self._errors()[:_SIGNATURES_TRIED] if members != self._unexplained]
        found = (Search(self._conditions, self._left, members).best(least_rate=0.5) for members in errors)
        specific = [rule for rule in found if rule]
        if general and not any(_splits(rule, general) for rule in specific):
            specific.insert(0, general)
        return max(specific, key=lambda rule: (rule.exact, rule.hit.bit_count(), rule.hit in errors), default=None)

    def _explain(self, rule: Rule) -> Cause:
        """The rule in words. Its failures are taken out of further searches."""
        self._unexplained &= ~rule.hit
        self._left &= ~rule.hit
        everywhere = -1
        for condition in rule.when:
            everywhere &= self._conditions[condition]
        hit = rule.hit.bit_count()
        share = _all(hit) if rule.exact else f"{hit} of {rule.matched.bit_count()}"
        tests = "tests" if everywhere == rule.matched else "other tests"
        when = sorted(rule.when, key=_rank)
        claim = f"{share} {tests} with {' and '.join(map(self._phrase, when))} {self._verb(rule.hit)}"
        return self._cause(rule.hit, claim)._replace(when=dict(when))

    def _group(self, members: int) -> Cause:
        count = members.bit_count()
        if members == self._left:
            tests = "tests" if count == len(self._tests) else "other tests"
            return self._cause(members, f"{_all(count)} {tests} {self._verb(members)}")
        names = sorted({self._tests[place].name for place in _members(members)})
        shown = ", ".join(names[:3])
        if len(names) > 3:
            shown += ", …"
        return self._cause(members, f"{count} tests ({shown}) {self._verb(members)} with no clear pattern")

    def _cause(self, members: int, claim: str) -> Cause:
        places = _members(members)
        key, count = Counter(self._signatures[place].key for place in places).most_common(1)[0]
        line = common_line([self._signatures[place].line for place in places if self._signatures[place].key == key])
        if count < len(places):
            line += f" ({len(places) - count} with another error)"
        return _worded(self._rate_claim(places) or claim, line, tuple(self._tests[place].id for place in places))

    def _rate_claim(self, places: Sequence[int]) -> str:
        """Nothing, unless these failures are repeats of one test."""
        tests = [self._tests[place] for place in places]
        if any(REPEAT not in test.params for test in tests) or len(set(map(_repeated, tests))) > 1:
            return ""
        executable, name = _repeated(tests[0])
        return f"{name} {_verb(tests[:1])} {len(tests)} of {self._repeat_counts[executable, name]} times"

    @cached_property
    def _repeat_counts(self) -> Counter[tuple[str, str]]:
        return Counter(_repeated(test) for test in self._tests if REPEAT in test.params)

    def _verb(self, members: int) -> str:
        return _verb([self._tests[place] for place in _members(members)])

    def _phrase(self, condition: Condition) -> str:
        """`axis=value`; for a list of options, only the options that set this item apart."""
        axis, value = condition
        if not value:
            return f"an empty `{axis}`"
        if axis not in _PREFERENCE:
            for text in (self._distinct_words(axis, value), value):
                if text.startswith("-") and not text[1:2].isdigit():
                    if text.count(" ") == 1:
                        text = text.removeprefix("-x ")
                    return f"`{text}`"
        return f"`{axis}={value}`"

    def _distinct_words(self, axis: str, value: str) -> str:
        """The value without the words with which every value of its axis starts."""
        siblings = [other.split() for name, other in self._conditions if name == axis]
        shared = list(takewhile(lambda words: len(set(words)) == 1, zip(*siblings, strict=False)))
        return " ".join(value.split()[len(shared) :])


def _splits(specific: Rule, general: Rule) -> bool:
    """Whether a rule for one error takes a part of a rule for several, at no cost in conditions."""
    inside = specific.hit != general.hit and specific.hit & general.hit == specific.hit
    return specific.exact and inside and len(specific.when) <= len(general.when)


def _verb(results: Sequence[Result]) -> str:
    statuses = {result.status for result in results}
    if statuses == {"error"}:
        if all(result.exit_code == 0 for result in results):
            return "could not be judged"
        return "could not run"
    if len(results) == 1:
        return "fails"
    if statuses == {"timeout"}:
        return "time out"
    return "fail"


def _lone(result: Result, line: str) -> Cause:
    if result.section == "MTT":  # outside the sections, such as `nothing ran`
        return _worded(result.name, line, (result.id,))
    return _worded(f"{full_label(result)} {_verb([result])}", line, (result.id,))


def _all(count: int) -> str:
    return "both" if count == 2 else f"all {count}"


def _worded(claim: str, line: str, ids: tuple[str, ...]) -> Cause:
    summary = f"{claim}: {line}" if line else claim
    return Cause(summary=summary, ids=ids, claim=claim, line=line)


def _conditions(test: Result) -> list[Condition]:
    axes = {"mpi": test.mpi_title, "executable": test.full_name, "argv": test.argv, "section": test.section}
    if test.np is not None:
        axes["np"] = str(test.np)
    axes.update(test.params)
    if axes.get(REPEAT, "1") != "1":  # only the first repeat differs from the others, by its cold start
        del axes[REPEAT]
    nodes = [("node", host) for host in test.hosts]
    return [*axes.items(), *nodes]


def _repeated(test: Result) -> tuple[str, str]:
    """The same for all repeats of a test."""
    return test.executable, without_repeat(full_label(test))


def _rank(condition: Condition) -> tuple[int, Condition]:
    axis, _ = condition
    if axis in _PREFERENCE:
        return _PREFERENCE.index(axis), condition
    return _PREFERENCE.index(None), condition


def _sets(properties: Iterable[Iterable[T]]) -> dict[T, int]:
    """For each property that several items have, the set of those items."""
    places = defaultdict(list)
    for place, own in enumerate(properties):
        for name in own:
            places[name].append(place)
    sets = {}
    for name, members in places.items():
        if len(members) > 1:
            bits = bytearray(members[-1] // 8 + 1)
            for place in members:
                bits[place >> 3] |= 1 << (place & 7)
            sets[name] = int.from_bytes(bits, "little")
    return sets


def _members(members: int) -> list[int]:
    digits = f"{members:b}"[::-1]
    return [match.start() for match in re.finditer("1", digits)]
