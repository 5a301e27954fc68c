"""The tries of one failed test on both sides: which side to try next, and whose failure it is. It runs nothing."""

from __future__ import annotations

import math
from collections import Counter
from typing import Literal, NamedTuple

from mttpy.api import Blame

MOST_TRIES = 20  # on each side
_BY_CHANCE = 0.01

# `alike` is a failure of the kind that the branch's run had, and `otherwise` any other.
Seen = Literal["passed", "alike", "otherwise"]


class Finding(NamedTuple):
    blame: Blame
    why: str


class Evidence:
    """`enough` failures in a row on the branch show that a test is not merely flaky."""

    def __init__(self, failures: int, enough: int) -> None:
        self.branch = Counter[Seen]({"alike": failures})
        self.base = Counter[Seen]()
        self.enough = enough

    def wants_base(self) -> bool:
        """Until it shows the failure, for as long as it might."""
        if self.base["alike"]:
            return False
        if self.branch["passed"]:
            return self.base.total() < MOST_TRIES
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
        if alike and not self.branch["passed"] and self._is_worse_than_chance():
            return Finding("branch", f"it {here}, and only {_rate(alike, self.base)} on the base")
        if alike:
            return Finding("base", f"it is flaky: it {here}, and {_rate(alike, self.base)} on the base")
        if self.base["otherwise"]:
            return Finding("branch", "it fails on the base too, but in another way")
        if self.branch["passed"]:
            return Finding("branch", f"it {here}, and {_rate(0, self.base)} on the base")
        return Finding("branch", "it passes on the base")

    def _always_alike_on_base(self) -> bool:
        """Other failures beside that one leave nothing that the branch could have broken."""
        return bool(self.base["alike"]) and not self.base["passed"]

    def _is_worse_than_chance(self) -> bool:
        """Fisher's exact test, for a branch that has never passed."""
        tries = self.branch.total()
        all_tries = tries + self.base.total()
        return math.comb(all_tries - self.base["passed"], tries) / math.comb(all_tries, tries) < _BY_CHANCE


def _rate(failures: int, tries: Counter[Seen]) -> str:
    return f"{failures} of {tries.total()} tries"
