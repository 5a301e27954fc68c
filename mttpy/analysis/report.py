"""A run together with its history: what reporters and the terminal are told."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

from mttpy.api import (
    BLAME_WORDS,
    FAILURES,
    Cause,
    Comparison,
    EarlierRun,
    Gate,
    Launcher,
    Past,
    Result,
    RunView,
    Status,
    plain,
)
from mttpy.store.history import DEPTH, History, Summary, full_label

from .setup import Setup

if TYPE_CHECKING:
    from .signature import Signature

_SHOWN_CAUSES = 8


class RunReport:
    """Implements `Report`. The history may or may not hold this run already."""

    def __init__(self, run: RunView, history: History, launchers: Sequence[Launcher] = ()) -> None:
        self.run = run
        self.target: Path | None = None
        self._launchers = launchers
        self._setup = Setup(history, run.info)

    @cached_property
    def causes(self) -> Sequence[Cause]:
        if not any(result.status in FAILURES for result in self.run.results):
            return ()
        from .triage import triage

        gate = Gate.of(self.run)
        if gate is None:
            return triage(self.run, self._signatures)
        others = [result for result in self.run.results if result.status not in FAILURES]
        causes = []
        for blame, results in gate.groups().items():
            failures = [result for result in results if result.status in FAILURES]
            for cause in triage(self.run._replace(results=[*others, *failures]), self._signatures):
                causes.append(cause._replace(summary=f"{BLAME_WORDS[blame]}: {cause.summary}", blame=blame))
        return causes

    @cached_property
    def failure_kinds(self) -> Mapping[str, str]:
        """For the history, in which a later gate may look them up."""
        if not any(result.status in FAILURES for result in self.run.results):
            return {}
        from .failure_kinds import failure_kinds

        return failure_kinds(self.run, self._signatures)

    @cached_property
    def news(self) -> Comparison | None:
        if self.run.info.against or not self._summaries:
            return None
        from .compare import compare

        news = compare(self._setup.recent, self._now)
        if self.run.ended is None or self.run.info.partial:
            return news._replace(missing=())
        return news

    @cached_property
    def earlier(self) -> Sequence[EarlierRun]:
        return [
            EarlierRun(id=run.info.id, started=run.info.started, verdict=run.verdict, counts=run.counts)
            for run in self._summaries
        ]

    def statuses(self, test_id: str) -> tuple[Status | None, ...]:
        if not self._summaries:
            return ()
        return self._statuses[test_id]

    def past(self, test_id: str, runs: int) -> Sequence[Past]:
        return [past for run in self._summaries[-runs:] if (past := run.past(test_id))]

    def label(self, test_id: str) -> str:
        if test_id in self._results:
            return full_label(self._results[test_id])
        return next((run.label(test_id) for run in reversed(self._summaries) if test_id in run.index), test_id)

    def error_line(self, test_id: str) -> str:
        result = self._results[test_id]
        if result.status in FAILURES:
            return self._signatures[test_id].line
        return result.reason

    def summary_lines(self) -> Sequence[str]:
        lines = [cause.summary for cause in self.causes[:_SHOWN_CAUSES]]
        if rest := self.causes[_SHOWN_CAUSES:]:
            lines.append(f"and {sum(len(cause.ids) for cause in rest)} more: see `mttpy triage`")
        if self.news:
            from .compare import describe

            lines += describe(self.news)
        if gate := Gate.of(self.run):
            lines += [gate.sentence(), *_gate_details(gate)]
        return [plain(line) for line in lines]

    @cached_property
    def _now(self) -> Summary:
        return Summary.of(self.run)

    @cached_property
    def _summaries(self) -> Sequence[Summary]:
        return self._setup.recent[-DEPTH:]

    @cached_property
    def _results(self) -> Mapping[str, Result]:
        return {result.id: result for result in self.run.results}

    @cached_property
    def _statuses(self) -> Mapping[str, tuple[Status | None, ...]]:
        columns = [run.statuses(self._now.index) for run in self._summaries]
        return dict(zip(self._now.index, zip(*columns, strict=True), strict=True))

    @cached_property
    def _signatures(self) -> Mapping[str, Signature]:
        from .signature import signatures

        return signatures(self.run, self._launchers)


def _gate_details(gate: Gate) -> list[str]:
    """What the gate saw of all that needs attention."""
    lines = []
    for result in (*gate.branch, *gate.undecided, *gate.unmeasured):
        if result.blame:
            lines.append(f"  {full_label(result)}: {result.info['gate']}")
    lines += [f"  removed: {name}" for name in gate.removed.values()]
    if rest := lines[_SHOWN_CAUSES:]:
        return [*lines[:_SHOWN_CAUSES], f"  and {len(rest)} more: see the report"]
    return lines
