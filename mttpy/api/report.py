"""What a reporter is handed."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple, Protocol

from .products import EMPTY
from .results import Past, RunView, Status

__all__ = ["Cause", "Change", "Comparison", "EarlierRun", "Report"]


class Cause(NamedTuple):
    """Failures that have one explanation. Each failure of a run is in exactly one."""

    summary: str  # the whole sentence: `claim`, then `line`
    ids: tuple[str, ...]
    when: Mapping[str, str] = EMPTY  # axis to value; empty if the failures share only an error, or nothing
    claim: str = ""  # such as "all 72 tests with UCX_TLS=rc fail"
    line: str = ""  # the telling line of their output

    def as_json(self) -> dict[str, Any]:
        return {"summary": self.summary, "count": len(self.ids), "when": dict(self.when), "ids": list(self.ids)}


class Change(NamedTuple):
    """One difference between the inputs of two runs. A side on which it did not exist is None."""

    kind: str  # commits, configuration or hosts
    what: str
    before: str | None
    after: str | None

    def __str__(self) -> str:
        sides = ("(not set)" if side is None else " ".join(side.split()) for side in (self.before, self.after))
        before, after = (side if len(side) <= 100 else side[:99] + "…" for side in sides)
        return f"{self.what}: {before} → {after}"


class Comparison(NamedTuple):
    """Two runs, as lists of ids."""

    before: str
    after: str
    new_failures: tuple[str, ...] = ()
    fixed: tuple[str, ...] = ()
    still_failing: tuple[str, ...] = ()
    added: tuple[str, ...] = ()
    missing: tuple[str, ...] = ()
    changes: tuple[Change, ...] = ()

    def tally(self) -> str:
        """Such as `2 new failures, 1 fixed`; empty if there is nothing to count."""
        words = ("new failure" + "s" * (len(self.new_failures) != 1), "fixed", "still failing", "added", "missing")
        lists = (self.new_failures, self.fixed, self.still_failing, self.added, self.missing)
        return ", ".join(f"{len(ids)} {word}" for ids, word in zip(lists, words, strict=True) if ids)

    def as_json(self) -> dict[str, Any]:
        record = {name: list(value) if isinstance(value, tuple) else value for name, value in self._asdict().items()}
        return {**record, "changes": [change._asdict() for change in self.changes]}


class EarlierRun(NamedTuple):
    id: str
    started: float
    verdict: str
    counts: Mapping[Status, int]


class Report(Protocol):
    """A run with what mttpy concludes from it. Each conclusion is worked out when first asked for."""

    @property
    def run(self) -> RunView: ...

    @property
    def target(self) -> Path | None:
        """The file that `mttpy report` was asked to write, which beats the reporter's keys."""

    @property
    def causes(self) -> Sequence[Cause]:
        """Why things failed: failed gets and builds first, then the largest group of tests."""

    @property
    def news(self) -> Comparison | None:
        """The run against the one before it, if there is one. A test that did not run then is judged against the last
        time that it did."""

    @property
    def earlier(self) -> Sequence[EarlierRun]:
        """The last runs of the same INI, oldest first."""

    def statuses(self, test_id: str) -> Sequence[Status | None]:
        """The test's status in each of `earlier`. Much cheaper than `past`."""

    def past(self, test_id: str) -> Sequence[Past]:
        """The test's results in those of `earlier` that had it."""

    def label(self, test_id: str) -> str:
        """The full name of a result of this run or an earlier one."""

    def error_line(self, test_id: str) -> str:
        """The line of a failure's output that says most; without one, its reason."""

    def summary_lines(self) -> Sequence[str]:
        """The causes and the news in a few lines of harmless text."""
