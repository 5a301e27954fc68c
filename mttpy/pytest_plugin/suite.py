"""One INI file under pytest: a run that builds, so that its tests can be listed, and a run of those chosen."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

import pytest

from mttpy import engine
from mttpy.api import FAILURES, TEST_PHASES, MttError, heading, plain
from mttpy.plan.sections import PRODUCT_PHASES

from .background import BackgroundRun


class Entry(NamedTuple):
    """What becomes an item. Where a section's tests cannot be listed yet, one entry has the id of its stage."""

    program: str
    values: Sequence[str]
    id: str
    stage: str
    ancestors: Sequence[str]  # stage ids
    line: int

    @property
    def name(self) -> str:
        """Such as `put[np2-mmap]`: pytest's `-k` cannot match an `=`."""
        cell = "-".join(" ".join(plain(value).split()) or "none" for value in self.values)
        if not cell:
            return _clean(self.program)
        return f"{_clean(self.program)}[{cell}]"


class Suite:
    def __init__(self, path: Path, options: engine.Options) -> None:
        self.path = path
        self.build: BackgroundRun | None = None
        self.run: BackgroundRun | None = None
        self._options = options
        self._open_ended: dict[str, set[str]] = {}  # the tests of stages that earlier jobs may give more

    @cached_property
    def sections(self) -> dict[str, list[Entry]]:
        """The tests, by the name of their section. This fetches and builds."""
        stages = engine.plan(self.path, self._options)
        ancestors = _ancestors(stages)
        jobs = {stage.id for stage in stages if stage.phase in TEST_PHASES}
        builds = [stage for stage in stages if stage.id not in jobs]
        late = {stage.id: stage.section for stage in builds if jobs.intersection(ancestors[stage.id])}
        if len(builds) > len(late):  # a build that needs a step or a test has to wait for the real run
            self._build(without=list(late.values()))
            stages = engine.plan(self.path, self._options)
        document = engine.load(self.path, self._options)
        several_mpis = len({stage.mpi for stage in stages if stage.mpi}) > 1
        sections: dict[str, list[Entry]] = defaultdict(list)
        for stage in stages:
            if stage.phase not in TEST_PHASES:
                continue
            section = document[stage.section]
            known = not stage.deferred and late.keys().isdisjoint(ancestors[stage.id])
            if stage.phase == "test_run" and jobs.intersection(ancestors[stage.id]):
                known = known and not _uses_variables(section)
                self._open_ended[stage.id] = {job.id for job, _ in stage.jobs} if known else {stage.id}
            title = heading(stage.section).name
            if several_mpis and stage.mpi:
                title += f"@{stage.mpi}"
            for program, values, test_id in _tests(stage, known):
                entry = Entry(
                    program=program,
                    values=values,
                    id=test_id,
                    stage=stage.id,
                    ancestors=ancestors[stage.id],
                    line=section.origin.line,
                )
                sections[_clean(title)].append(entry)
        if not sections:
            raise MttError(f"{self.path} has no test to run")
        return {title: _told_apart(entries) for title, entries in sections.items()}

    def start(self, chosen: set[str], maxfail: int) -> BackgroundRun:
        ids = frozenset(chosen).union(stage for stage, tests in self._open_ended.items() if tests and tests <= chosen)
        settings = dict(self._options.settings)
        if maxfail:
            settings["maxfail"] = maxfail
        self.run = BackgroundRun(self.path, self._options._replace(ids=ids, settings=settings))
        return self.run

    def exit_code(self) -> pytest.ExitCode:
        """Covers what no item shows: a failed hook or reporter, a failed build of deselected tests, only skips."""
        if not self.run and not self._build_failed():
            return pytest.ExitCode.OK
        if not self.run or not self.run.end or self.run.end.exit_status:
            return pytest.ExitCode.TESTS_FAILED
        if any(each.phase in TEST_PHASES and each.status != "skip" for each in self.run.end.run.results):
            return pytest.ExitCode.OK
        return pytest.ExitCode.NO_TESTS_COLLECTED

    def summary(self) -> list[str]:
        run = self.run or self.build
        if not run or not (self.run or self._build_failed()):
            return []
        lines = [f"warning: {text}" for text in run.warnings]
        if run.end:
            lines += [*run.end.summary, *(f"Report: {path}" for path in run.end.reports)]
            if run.end.run.reason:
                lines.append(f"Stopped: {run.end.run.reason}")
        code = self.exit_code()
        if code == pytest.ExitCode.NO_TESTS_COLLECTED:
            lines.append(f"{self.path.name} did not pass: every test was skipped")
        elif code and run.error:
            lines.append(f"{self.path.name} did not pass: {run.error}")
        elif code:
            lines.append(f"{self.path.name} did not pass")
        return lines

    def _build(self, without: Sequence[str]) -> None:
        patterns = [re.sub(r"\\\s|;", ".", f"^{re.escape(section)}$") for section in without]
        options = self._options._replace(phases=PRODUCT_PHASES, no_sections=patterns, reporters=False, remember=False)
        self.build = BackgroundRun(self.path, options)
        self.build.join()
        if self.build.error:
            raise self.build.error

    def _build_failed(self) -> bool:
        if not (self.build and self.build.end):
            return False
        results = self.build.end.run.results
        return any(result.status in FAILURES and result.cause != "no_tests" for result in results)


def _ancestors(stages: Sequence[engine.PlannedStage]) -> dict[str, list[str]]:
    found: dict[str, list[str]] = {}
    for stage in stages:
        lines = (each for parent in stage.after for each in (*found.get(parent, ()), parent))
        found[stage.id] = list(dict.fromkeys(lines))
    return found


def _uses_variables(section: Mapping[str, str]) -> bool:
    """An `@name@` that is no key of the section gets its value from an earlier job."""
    return any(name.lower() not in section for text in section.values() for name in re.findall(r"@(\w+)@", text))


def _tests(stage: engine.PlannedStage, known: bool) -> Iterator[tuple[str, Sequence[str], str]]:
    if not (known and stage.jobs):
        yield "all", list(stage.params.values()), stage.id
        return
    for job, _ in stage.jobs:
        values = []
        if stage.phase != "step":
            values.append(f"np{job.np}")
        if job.argv:
            values.append(job.argv)
        shown = {job.argv, *job.argv.split()} - {""}
        values += [value for axis, value in job.params.items() if axis != "np" and value not in shown]
        yield job.name, values, job.id


def _clean(name: str) -> str:
    """Without what pytest reads as structure in a node id."""
    return re.sub(r"[][\s:]+", "_", plain(name)) or "_"


def _told_apart(entries: list[Entry]) -> list[Entry]:
    counts = Counter(entry.name for entry in entries)
    return [each if counts[each.name] == 1 else each._replace(values=(*each.values, each.id)) for each in entries]
