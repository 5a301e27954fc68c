"""What a reporter is handed."""

import json
import time
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple, Protocol

from .errors import MttError
from .files import file_name, write_atomically
from .products import EMPTY
from .results import FAILURES, Blame, Past, Result, RunView, Status
from .step import Step
from .text import one_line

OUTBOX = "outbox"  # in the scratch
STDOUT = Path("-")  # as a `target`
BLAME_WORDS: Mapping[Blame, str] = {
    "branch": "broken by the branch",
    "undecided": "undecided",
    "base": "failing on the base too",
    "unmeasured": "not judged for speed",
}


class Cause(NamedTuple):
    """Failures that have one explanation. Each failure of a run is in exactly one."""

    summary: str  # the whole sentence: `claim`, then `line`
    ids: tuple[str, ...]
    when: Mapping[str, str] = EMPTY  # axis to value; empty if the failures share only an error, or nothing
    claim: str = ""  # such as "all 72 tests with UCX_TLS=rc fail"
    line: str = ""  # the telling line of their output
    blame: Blame = ""  # in a gate; `summary` then starts with the words for it

    def as_json(self) -> dict[str, Any]:
        record = {"summary": self.summary, "count": len(self.ids), "when": dict(self.when), "ids": list(self.ids)}
        if self.blame:
            record["blame"] = self.blame
        return record


class Change(NamedTuple):
    """One difference between the inputs of two runs. A side on which it did not exist is None."""

    kind: str  # commits, configuration, environment or hosts
    what: str
    before: str | None
    after: str | None

    def __str__(self) -> str:
        return f"{self.what}: {_side(self.before)} → {_side(self.after)}"


def _side(value: str | None) -> str:
    if value is None:
        return "(not set)"
    return one_line(value, 100)


class Rate(NamedTuple):
    """How often a test failed."""

    failed: int = 0
    tries: int = 0

    def __str__(self) -> str:
        return f"{self.failed} of {self.tries}"

    def plus(self, other: "Rate") -> "Rate":
        return Rate(failed=self.failed + other.failed, tries=self.tries + other.tries)


class RateChange(NamedTuple):
    """A repeated test that fails, or did. `before` pools the earlier runs since its rate last changed."""

    id: str
    name: str
    before: Rate
    after: Rate

    def __str__(self) -> str:
        text = f"{one_line(self.name)} fails {self.after} times"
        if self.before.tries:
            text += f"; before, {self.before}"
        return text

    def as_json(self) -> dict[str, Any]:
        return {**self._asdict(), "before": self.before._asdict(), "after": self.after._asdict()}


class Comparison(NamedTuple):
    """Two runs, as lists of ids. A repeated test is listed once: as its first repeat that failed, if any did."""

    before: str
    after: str
    new_failures: tuple[str, ...] = ()
    fixed: tuple[str, ...] = ()
    still_failing: tuple[str, ...] = ()
    added: tuple[str, ...] = ()
    missing: tuple[str, ...] = ()
    changes: tuple[Change, ...] = ()
    rates: tuple[RateChange, ...] = ()

    def tally(self) -> str:
        """Such as `2 new failures, 1 fixed`; empty if there is nothing to count."""
        new_failures = "new failure" if len(self.new_failures) == 1 else "new failures"
        groups = {
            new_failures: self.new_failures,
            "fixed": self.fixed,
            "still failing": self.still_failing,
            "added": self.added,
            "missing": self.missing,
        }
        return ", ".join(f"{len(ids)} {words}" for words, ids in groups.items() if ids)

    def as_json(self) -> dict[str, Any]:
        record = {name: list(value) if isinstance(value, tuple) else value for name, value in self._asdict().items()}
        record["changes"] = [change._asdict() for change in self.changes]
        record["rates"] = [rate.as_json() for rate in self.rates]
        return record


class Gate(NamedTuple):
    """The results of a run with `--against`, by whose trouble they are."""

    against: str  # the overrides that make the base
    commits: str  # the base's
    branch: Sequence[Result]
    undecided: Sequence[Result]  # also the failures that the gate did not get to
    base: Sequence[Result]
    unmeasured: Sequence[Result]
    removed: Mapping[str, str]  # the tests that only the base has, as id to name

    @classmethod
    def of(cls, run: RunView) -> "Gate | None":
        info = run.info
        if not info.against:
            return None
        groups: dict[str, list[Result]] = {blame: [] for blame in BLAME_WORDS}
        for result in run.results:
            if result.blame or result.status in FAILURES:
                groups[result.blame or "undecided"].append(result)
        return cls(against=info.against, commits=info.base, removed=info.removed, **groups)

    def groups(self) -> dict[Blame, Sequence[Result]]:
        """Those that are not empty, the gravest first."""
        return {blame: getattr(self, blame) for blame in BLAME_WORDS if getattr(self, blame)}

    def tally(self) -> str:
        """Such as `1 broken by the branch, 2 failing on the base too`."""
        parts = [f"{len(results):,} {BLAME_WORDS[blame]}" for blame, results in self.groups().items()]
        if self.removed:
            parts.append(f"{len(self.removed):,} removed")
        return ", ".join(parts) or "no failures"

    def sentence(self) -> str:
        base = self.against
        if self.commits:
            base += f" ({self.commits})"
        return f"Against {one_line(base, 300)}: {self.tally()}"

    def as_json(self) -> dict[str, Any]:
        ids = {blame: [result.id for result in getattr(self, blame)] for blame in BLAME_WORDS}
        return {"against": self.against, "commits": self.commits, "removed": dict(self.removed)} | ids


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
        """Why things failed: failed gets and builds first, then the largest group of tests. In a gate, the branch's
        come before all others."""

    @property
    def news(self) -> Comparison | None:
        """The run against the one before it, if there is one. A test that did not run then is judged against the last
        time that it did. A gate has none: the run before it may be of another branch."""

    @property
    def earlier(self) -> Sequence[EarlierRun]:
        """The last runs of the same set-up, oldest first."""

    def statuses(self, test_id: str) -> tuple[Status | None, ...]:
        """The status of a result of this run in each of `earlier`. Much cheaper than `past`."""

    def past(self, test_id: str, runs: int) -> Sequence[Past]:
        """The test's results in the last so many of `earlier`."""

    def label(self, test_id: str) -> str:
        """The full name of a result of this run or an earlier one."""

    def error_line(self, test_id: str) -> str:
        """The line of a failure's output that says most; without one, its reason."""

    def summary_lines(self) -> Sequence[str]:
        """The causes and the news in a few lines of harmless text."""


def keep_unsent(step: Step, report: Report, payload: Any, problem: str) -> MttError:
    """Save what a reporter could not send, and return the error for it to raise.

    `mttpy report --resend` reads the section's keys from the INI again and passes `payload` to the reporter's
    `mtt_resend`. So the payload, which is any JSON value, needs no password or secret URL and must hold none. If
    that hook raises, the payload is saved again, so the hook should remove from it whatever it did send.
    """
    info = report.run.info
    section = step.scope.section
    header = {"format": 1, "ini": info.ini, "run": info.id, "overrides": info.overrides, "section": section}
    path = step.context.scratch / OUTBOX / f"{file_name(info.id)}-{file_name(section)}-{time.time_ns()}.json"
    write_atomically(path, json.dumps({**header, "payload": payload}), mode=0o600)
    return MttError(
        f"{step.context.runner.redact(problem)}; kept for `mttpy report -s {step.context.scratch} --resend`"
    )
