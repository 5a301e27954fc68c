"""The tries of one failed test on both sides: which side to try next, and whose failure it is. It runs nothing."""

from __future__ import annotations

from collections import Counter
from typing import Literal, NamedTuple

from mttpy.analysis.repeats import is_higher
from mttpy.api import Blame, Rate

MOST_TRIES = 20  # on each side
_BASE_TRIES_FOR_EACH = 3  # of the branch's, so that a rare failure in many repeats can show there too

# `alike` is a failure of the kind that the branch's run had, and `otherwise` any other.
Seen = Literal["passed", "alike", "otherwise"]


class Finding(NamedTuple):
    blame: Blame
    why: str


class Evidence:
    """`enough` failures in a row on the branch show that a test is not merely flaky. Each repeat is a try."""

    def __init__(self, failures: int, passes: int = 0, enough: int = 1) -> None:
        self.branch = Counter[Seen]({"alike": failures, "passed": passes})
        self.base = Counter[Seen]()
        self.enough = enough
        self.varies = False  # the branch's own failures are of several kinds
        self._most_on_base = max(MOST_TRIES, _BASE_TRIES_FOR_EACH * self.branch.total())

    def wants_base(self) -> bool:
        """Until it shows the failure, for as long as it might."""
        if self.base["alike"]:
            return False
        if self.branch["passed"]:
            return self.base.total() < self._most_on_base
        if self.base["otherwise"]:  # a race may end in several ways
            return self.base.total() < self.enough
        return not self.base

    def wants_branch(self) -> bool:
        """Until it passes once, unless the base always fails alike."""
        if self.branch["passed"] or not self.base or self._always_alike_on_base():
            return False
        if self.base["alike"]:
            return self.branch.total() < MOST_TRIES and not self._is_worse_than_chance()
        return self.branch.total() < self.enough

    def finding(self) -> Finding:
        here = f"fails {_rate(self.branch.total() - self.branch['passed'], self.branch)} here"
        alike = self.base["alike"]
        if self._always_alike_on_base():
            return Finding("base", "it fails in the same way on the base")
        if alike and self._is_worse_than_chance():
            return Finding("branch", f"it {here}, and only {_rate(alike, self.base)} on the base")
        if alike:
            return Finding("base", f"it is flaky: it {here}, and {_rate(alike, self.base)} on the base")
        if self.base["otherwise"] and self.varies and not self.base["passed"]:
            return Finding("undecided", "it fails on the base too, and each try fails in other words")
        if self.base["otherwise"]:
            return Finding("branch", "it fails on the base too, but in another way")
        if self.branch["passed"]:
            return Finding("branch", f"it {here}, and {_rate(0, self.base)} on the base")
        return Finding("branch", "it passes on the base")

    def _always_alike_on_base(self) -> bool:
        """Other failures beside that one leave nothing that the branch could have broken."""
        return bool(self.base["alike"]) and not self.base["passed"]

    def _is_worse_than_chance(self) -> bool:
        return is_higher(_failures(self.branch), _failures(self.base))


def _failures(tries: Counter[Seen]) -> Rate:
    return Rate(failed=tries.total() - tries["passed"], tries=tries.total())


def _rate(failures: int, tries: Counter[Seen]) -> str:
    return f"{failures} of {tries.total()} tries"
