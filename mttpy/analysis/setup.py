"""A run's own history: what was recorded of the same file, on the same machine and under the same overrides."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from functools import cached_property
from itertools import islice
from typing import overload

from mttpy.api import TEST_PHASES, Past, RunInfo, heading
from mttpy.store.history import DEPTH, History, Summary

from .lineage import is_same_file, is_same_machine
from .overrides import Overrides

_MOST_RECENT = 10 * DEPTH  # at some sites every run is partial


class Setup:
    def __init__(self, history: History, info: RunInfo) -> None:
        self.info = info
        self._history = history
        self._overrides = Overrides(info, self._under_any_overrides)
        self._tests = {section for section in info.config if heading(section).kind in TEST_PHASES}

    def newest_first(self) -> Iterator[Summary]:
        """The earlier runs, each without the results that are not comparable with this run's."""
        for run in self._history.newest_first(self.info.ini, before=self.info.id):
            if comparable := self.comparable(run):
                yield comparable

    def comparable(self, run: Summary) -> Summary | None:
        if not self._is_of_this_file_and_machine(run):
            return None
        unlike = self._overrides.unlike_sections(run.info)
        if not unlike:
            return run
        if self._tests <= unlike:
            return None
        return run.without(unlike)

    def _is_of_this_file_and_machine(self, run: Summary) -> bool:
        if run.info.against and not self.info.against:  # a pull request is no part of the nights' history
            return False
        return is_same_file(run.info, self.info) and is_same_machine(run.info, self.info)

    def _under_any_overrides(self) -> Sequence[Summary]:
        runs = self._history.newest_first(self.info.ini, before=self.info.id)
        return list(islice(filter(self._is_of_this_file_and_machine, runs), _MOST_RECENT))[::-1]

    @cached_property
    def recent(self) -> Sequence[Summary]:
        """Oldest first. Runs that chose only some of the work, as with `-k`, push no other out."""
        runs: list[Summary] = []
        whole = 0
        for run in islice(self.newest_first(), _MOST_RECENT):
            runs.append(run)
            whole += not run.info.partial
            if whole == DEPTH:
                break
        return runs[::-1]

    def past(self, test_id: str) -> Sequence[Past]:
        """All of the test's results, oldest first."""
        return _Pasts(test_id, [run for run in self._all if test_id in run.index])

    @cached_property
    def _all(self) -> Sequence[Summary]:
        return list(self.newest_first())[::-1]


class _Pasts(Sequence[Past]):
    """Years of figures, decoded only as far as they are read."""

    def __init__(self, test_id: str, runs: Sequence[Summary]) -> None:
        self._test_id = test_id
        self._runs = runs

    @overload
    def __getitem__(self, place: int) -> Past: ...
    @overload
    def __getitem__(self, place: slice) -> Sequence[Past]: ...
    def __getitem__(self, place: int | slice) -> Past | Sequence[Past]:
        if isinstance(place, slice):
            return _Pasts(self._test_id, self._runs[place])
        past = self._runs[place].past(self._test_id)
        assert past
        return past

    def __len__(self) -> int:
        return len(self._runs)
