"""The results of `repeat = N` as one test with a rate.

They are told by their labels and ids alone, which is all that every release's history holds of them.
"""

from __future__ import annotations

import itertools
import math
import re
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from typing import Literal, NamedTuple

from mttpy.api import FAILURES, Rate, digest
from mttpy.store.history import NOT_RUN, Summary

from .rules import log_tail

News = Literal["", "new_failures", "still_failing", "fixed"]

REPEAT = "repeat"  # the key, and the axis that it adds
_LAST_AXIS = r"(?s)(?P<name>.*) repeat=(?P<number>\d+)(?P<mpi>(?: on .*)?)"
_BY_CHANCE = math.log(0.01)  # a difference between two rates is news if chance gives it less often


class RepeatedTest(NamedTuple):
    name: str
    ids: Sequence[str]  # in the order of the repeats


class Trend(NamedTuple):
    """What a test's runs so far say of its rate."""

    level: Rate = Rate()  # pooled from the run in which the rate last changed to the last that had a failure
    passes: int = 0  # since then

    @classmethod
    def of(cls, rates: Iterable[Rate]) -> Trend:
        """`rates` has one for each run, oldest first."""
        trend = cls()
        for rate in rates:
            trend = trend.after(rate)
        return trend

    @property
    def pooled(self) -> Rate:
        return self.level.plus(Rate(tries=self.passes))

    def news(self, rate: Rate) -> News:
        """What one more run means. A flaky test that passes for a night is not fixed."""
        level = self.level
        if rate.failed and (not level.failed or is_higher(rate, self.pooled)):
            return "new_failures"
        if rate.failed:
            return "still_failing"
        if not rate.tries or not level.failed:
            return ""
        if level.failed == level.tries or is_higher(level, Rate(tries=self.passes + rate.tries)):
            return "fixed"
        return ""

    def after(self, rate: Rate) -> Trend:
        news = self.news(rate)
        if news == "fixed":
            return Trend(passes=self.passes + rate.tries)
        if not rate.failed:
            return self._replace(passes=self.passes + rate.tries)
        if news == "new_failures" or is_higher(self.pooled, rate):
            return Trend(level=rate)
        return Trend(level=self.pooled.plus(rate))


def repeated_tests(runs: Sequence[Summary]) -> list[RepeatedTest]:
    """The tests that any of the runs repeated. `runs` is oldest first."""
    labels = _labels_of_repeats(runs)
    tests = []
    taken: set[str] = set()
    by_name = defaultdict(list)
    for test_id in sorted(labels, key=lambda each: int(labels[each]["number"])):
        name = labels[test_id].expand(r"\g<name>\g<mpi>")
        # Namesakes in different folders have the same label, but each repeat's id comes from that of the first.
        later_ids = (digest(test_id, number) for number in itertools.count(2))
        if later := list(itertools.takewhile(labels.__contains__, later_ids)):
            tests.append(RepeatedTest(name, [test_id, *later]))
            taken.update(later)
        else:  # a sub-result, or a run took only some of the repeats
            by_name[name].append(test_id)
    for name, ids in by_name.items():
        if rest := [test_id for test_id in ids if test_id not in taken]:
            tests.append(RepeatedTest(name, rest))
    return tests


def repeats_of(run: Summary, test_id: str) -> Sequence[str]:
    """All of the test's ids, given one."""
    return next((test.ids for test in repeated_tests([run]) if test_id in test.ids), [test_id])


def without_repeat(label: str) -> str:
    return re.sub(_LAST_AXIS, r"\g<name>\g<mpi>", label)


def rate_in(run: Summary, ids: Iterable[str]) -> Rate:
    statuses = [status for status in map(run.status, ids) if status not in NOT_RUN]
    return Rate(failed=sum(status in FAILURES for status in statuses), tries=len(statuses))


def telling_repeat(run: Summary, ids: Sequence[str]) -> str:
    """The repeat that stands for them all: the first that failed, else the first that says most."""

    def dullness(test_id: str) -> tuple[bool, ...]:
        status = run.status(test_id)
        return status not in FAILURES, status is None, status in NOT_RUN, status == "pass"

    return min(ids, key=dullness)


def _labels_of_repeats(runs: Sequence[Summary]) -> Mapping[str, re.Match[str]]:
    """Labels are costly to read, so a run is asked only if its INI repeats anything and it has other tests."""
    labels: dict[str, re.Match[str]] = {}
    last_read: Mapping[str, int] = {}
    for run in reversed(runs):
        keys = (key for section in run.info.config.values() for key in section)
        if not any(key.rpartition(":")[2] == REPEAT for key in keys) or run.index == last_read:
            continue
        last_read = run.index
        for test_id in sorted(run.index.keys() - labels.keys()):
            if match := re.fullmatch(_LAST_AXIS, run.label(test_id)):
                labels[test_id] = match
    return labels


def is_higher(rate: Rate, other: Rate) -> bool:
    """By Fisher's exact test."""
    both = rate.plus(other)
    return log_tail(both.tries, both.failed, rate.tries, rate.failed) < _BY_CHANCE
