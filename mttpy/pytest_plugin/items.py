"""An INI file as a tree of pytest items. Collecting builds it; the chosen items then run as one mttpy run."""

from __future__ import annotations

import signal
from collections import Counter
from collections.abc import Generator, Iterator
from pathlib import Path
from typing import Any

import pytest

from mttpy import engine
from mttpy.api import FAILURES, Job, MttError, Result, plain, tail
from mttpy.loading import find_ini
from mttpy.plan.sections import JOB_PHASES, PHASES

from .background import BackgroundRun


class IniFiles:
    def __init__(self, config: pytest.Config) -> None:
        cwd = config.invocation_params.dir
        if config.getoption("numprocesses", None):
            raise pytest.UsageError("--mtt places its tests itself: use --mtt-set jobs=auto in place of -n")
        try:
            self._paths = [find_ini(name, cwd) for name in config.getoption("mtt")]
        except MttError as error:
            raise pytest.UsageError(str(error)) from None
        self._options = engine.Options(
            config.getoption("mtt_set"), config.getoption("mtt_scratch"), resume=False, cwd=cwd
        )
        self._files: list[IniFile] = []
        given = config.args if config.args_source == config.ArgsSource.ARGS else []
        named = {(cwd / argument.partition("::")[0]).resolve() for argument in given}
        config.args = [*given, *(str(path) for path in self._paths if path.resolve() not in named)]

    def pytest_collect_file(self, file_path: Path, parent: pytest.Collector) -> IniFile | None:
        if file_path not in self._paths:
            return None
        inside = file_path.is_relative_to(parent.config.rootpath)
        named: dict[str, Any] = {} if inside else {"nodeid": file_path.name}
        self._files.append(IniFile.from_parent(parent, path=file_path, options=self._options, **named))
        return self._files[-1]

    @pytest.hookimpl(wrapper=True)
    def pytest_runtest_makereport(self, item: pytest.Item) -> Generator[None, pytest.TestReport, pytest.TestReport]:
        report = yield
        if isinstance(item, MttItem) and item.result and report.when == "call":
            report.duration = item.result.duration
            if item.result.status == "xpass":
                report.wasxfail = item.result.reason
        return report

    def pytest_sessionfinish(self, session: pytest.Session) -> None:
        for run in filter(None, (file.run for file in self._files)):
            if session.exitstatus == pytest.ExitCode.INTERRUPTED and not session.shouldfail:
                run.stop.interrupt(signal.SIGINT)
            run.join()
            if not session.exitstatus and (run.end is None or run.end.exit_status):  # such as a failed reporter
                session.exitstatus = pytest.ExitCode.TESTS_FAILED

    def pytest_terminal_summary(self, terminalreporter: pytest.TerminalReporter) -> None:
        for run in filter(None, (file.run for file in self._files)):
            lines = [f"warning: {text}" for text in run.warnings]
            lines += [*run.end.summary, *(f"Report: {path}" for path in run.end.reports)] if run.end else []
            for line in lines:
                terminalreporter.write_line(plain(line))


class IniFile(pytest.File):
    def __init__(self, *, options: engine.Options, **arguments: Any) -> None:
        super().__init__(**arguments)
        self.run: BackgroundRun | None = None
        self._options = options

    def collect(self) -> Iterator[MttItem]:
        try:
            stages = engine.plan(self.path, self._options)
            if any(stage.phase not in JOB_PHASES for stage in stages):  # a build says which tests there are
                engine.run(self.path, self._options._replace(phases=PHASES[:4], reporters=False, remember=False))
                stages = engine.plan(self.path, self._options)
            document = engine.load(self.path, self._options)
        except MttError as error:
            raise self.CollectError(str(error)) from None
        seen = Counter[str]()
        for stage in (stage for stage in stages if stage.phase in JOB_PHASES):
            title = stage.section.partition(":")[2].strip()
            several_mpis = len({each.mpi for each in stages if each.section == stage.section}) > 1
            tests = [] if stage.deferred else [(job.id, _name(job, stage.phase)) for job, _ in stage.jobs]
            for test_id, name in tests or [(stage.id, "")]:
                name = "/".join(filter(None, (stage.mpi * several_mpis, title, name)))
                seen[name] += 1
                line = document[stage.section].origin.line
                unique = name if seen[name] == 1 else f"{name}-{seen[name]}"
                yield MttItem.from_parent(self, name=unique, ids=(test_id, stage.id), line=line)

    def result(self, item: MttItem) -> Result:
        if self.run is None:
            ids = frozenset(
                each.ids[0] for each in self.session.items if isinstance(each, MttItem) and each.parent is self
            )
            maxfail = self.config.getoption("maxfail")
            settings = {"shuffle_tests": frozenset[str]()} | ({"maxfail": maxfail} if maxfail else {})
            self.run = BackgroundRun(self.path, self._options._replace(ids=ids, settings=settings))
        return self.run.result(*item.ids)

    def teardown(self) -> None:
        """The next file may need the same scratch."""
        if self.run and not self.session.shouldstop and self.session.exitstatus != pytest.ExitCode.INTERRUPTED:
            self.run.join()


class MttItem(pytest.Item):
    def __init__(self, *, ids: tuple[str, str], line: int, **arguments: Any) -> None:
        super().__init__(**arguments)
        self.ids = ids  # its own, and its stage's, which has the result if the section could not start
        self.result: Result | None = None
        self._line = line

    def runtest(self) -> None:
        assert isinstance(self.parent, IniFile)
        try:
            self.result = result = self.parent.result(self)
        except MttError as error:
            pytest.fail(plain(str(error)), pytrace=False)
        self.user_properties.append(("mttpy_id", result.id))
        reason = plain(result.reason)
        self.add_report_section("call", "stdout", plain(tail(result.log)))
        blocked = result.status == "skip" and reason.startswith("not run: ") and reason.endswith("failed")
        if result.status in FAILURES or blocked or (result.status == "cancelled" and not reason.startswith("maxfail")):
            details = filter(None, (reason, plain(result.command), result.log and f"log: {result.log}"))
            pytest.fail(f"{result.status}: " + "\n".join(details), pytrace=False)
        if result.status == "xfail":
            pytest.xfail(reason)
        if result.status in ("skip", "cancelled"):
            pytest.skip(reason)

    def reportinfo(self) -> tuple[Path, int, str]:
        return self.path, max(self._line - 1, 0), self.name


def _name(job: Job, phase: str) -> str:
    """Such as `put[np2-mmap]`: pytest's `-k` cannot match an `=`."""
    values = [] if phase == "step" else [f"np{job.np}"]
    values += [job.argv] if job.argv and not any(axis.startswith("argv") for axis in job.params) else []
    values += [value or "none" for axis, value in job.params.items() if axis != "np"]
    cell = plain("-".join(values)).replace("::", ":").replace("\n", " ")
    return ("" if phase == "step" else plain(job.name)) + (f"[{cell}]" if cell else "")
