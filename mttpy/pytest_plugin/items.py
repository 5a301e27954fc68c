"""An INI file as a tree of pytest nodes: file, section, test."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import pytest

from mttpy.api import FAILURES, MttError, Result, plain, tail

from .background import BackgroundRun
from .suite import Entry, Suite

_MOST_PARTS_SHOWN = 20


class IniFile(pytest.File):
    def __init__(self, *, suite: Suite, **arguments: Any) -> None:
        super().__init__(**arguments)
        self._suite = suite

    def collect(self) -> Iterator[Section]:
        try:
            sections = self._suite.sections
        except (MttError, OSError) as error:
            raise self.CollectError(plain(str(error))) from None
        for name, entries in sections.items():
            yield Section.from_parent(self, name=name, suite=self._suite, entries=entries)

    def teardown(self) -> None:
        """The next file may need the same scratch."""
        if run := self._suite.run:
            if reason := self.session.shouldfail or self.session.shouldstop:
                run.stop.request(f"pytest: {reason}", now=True)
            run.join()


class Section(pytest.Collector):
    def __init__(self, *, suite: Suite, entries: Sequence[Entry], **arguments: Any) -> None:
        super().__init__(**arguments)
        self._suite = suite
        self._entries = entries

    def collect(self) -> Iterator[MttItem]:
        for entry in self._entries:
            nodeid = f"{self.nodeid}::{entry.name}"  # left to itself, pytest 9.2 makes one that `--lf` cannot match
            yield MttItem.from_parent(self, name=entry.name, nodeid=nodeid, suite=self._suite, entry=entry)


class MttItem(pytest.Item):
    def __init__(self, *, suite: Suite, entry: Entry, **arguments: Any) -> None:
        super().__init__(**arguments)
        self.suite = suite
        self.entry = entry
        self.result: Result | None = None

    def runtest(self) -> None:
        run = self.suite.run or self._start()
        try:
            self.result = result = run.result(self.entry.id, self.entry.stage)
        except (MttError, OSError) as error:
            raise pytest.fail.Exception(plain(str(error)), pytrace=False) from None
        self.user_properties += [("mttpy_id", result.id), ("mttpy_status", result.status)]
        # pytest takes a skip for good news, so a test that a failure kept from running fails with it.
        if result.cause == "dependency" and (culprits := run.failures(("MTT", *self.entry.ancestors))):
            self.add_report_section("call", "stdout", plain(tail(culprits[0].log)))
            pytest.fail(plain(f"{result.reason}\n{_explanation(culprits[0], [])}"), pytrace=False)
        self.add_report_section("call", "stdout", plain(tail(result.log)))
        if result.status in FAILURES or (result.status == "cancelled" and result.cause != "maxfail"):
            pytest.fail(plain(_explanation(result, run.failed_parts(result))), pytrace=False)
        if result.status == "xfail":
            pytest.xfail(plain(result.reason))
        if result.status in ("skip", "cancelled"):
            pytest.skip(plain(result.reason))

    def reportinfo(self) -> tuple[Path, int, str]:
        return self.path, max(self.entry.line - 1, 0), f"{self.name} of {self.nodeid.split('::')[1]}"

    def _start(self) -> BackgroundRun:
        """All the file's chosen items are one mttpy run, with one journal and one report."""
        items = (item for item in self.session.items if isinstance(item, MttItem) and item.suite is self.suite)
        chosen = {item.entry.id for item in items if not item.get_closest_marker("skip")}
        maxfail = self.config.getoption("maxfail")
        return self.suite.start(chosen, maxfail and maxfail - self.session.testsfailed)


def _explanation(result: Result, failed_parts: Sequence[Result]) -> str:
    parts = (f"  {part.name}: {part.reason or part.status}" for part in failed_parts[:_MOST_PARTS_SHOWN])
    lines = (f"{result.status}: {result.reason}", *parts, result.command, result.log and f"log: {result.log}")
    return "\n".join(filter(None, lines))
