"""pytest's hooks for a session with `--mtt`."""

from __future__ import annotations

import os
import signal
from collections.abc import Generator
from pathlib import Path

import pytest

from mttpy import engine
from mttpy.api import MttError, plain
from mttpy.loading import find_ini

from .items import IniFile, MttItem
from .suite import Suite


class IniSession:
    def __init__(self, config: pytest.Config) -> None:
        cwd = config.invocation_params.dir
        if config.getoption("numprocesses", None):
            raise pytest.UsageError("--mtt places its tests itself: use --mtt-set jobs=auto in place of -n")
        try:
            self._paths = {name: find_ini(name, cwd) for name in config.getoption("mtt")}
        except MttError as error:
            raise pytest.UsageError(str(error)) from None
        for name, path in self._paths.items():
            if not path.is_file():
                raise pytest.UsageError(f"--mtt {name}: there is no such file")
        options = engine.Options(
            overrides=config.getoption("mtt_set"),
            scratch=config.getoption("mtt_scratch"),
            settings={"shuffle_tests": frozenset()},  # pytest shows results in its own order
            resume=False,
            cwd=cwd,
            env=dict(os.environ),  # before tests and pytest itself change it
        )
        self._suites = {path: Suite(path, options) for path in self._paths.values()}
        self._entered: set[Path] = set()
        given = config.args if config.args_source == config.ArgsSource.ARGS else []
        config.args = self._arguments(given, cwd)

    def _arguments(self, given: list[str], cwd: Path) -> list[str]:
        """The INI files join the given paths, unless those pick tests or INI files, as an editor's do."""
        arguments = []
        picks = False
        unreached = list(self._suites)
        for argument in given:
            name, colons, rest = argument.partition("::")
            path = self._paths.get(name) or Path(os.path.abspath(cwd / name))
            if path in self._suites:
                argument = f"{path}{colons}{rest}"
            arguments.append(argument)
            if colons or path in self._suites:
                picks = True
            # Given a folder and a file in it, pytest 8 would drop the folder.
            unreached = [ini for ini in unreached if not ini.is_relative_to(path)]
        if not picks:
            arguments += map(str, unreached)
        return arguments

    @pytest.hookimpl(wrapper=True)
    def pytest_ignore_collect(self, collection_path: Path) -> Generator[None, bool | None, bool | None]:
        """An ignored folder, such as `build` or `.venv`, is entered for an INI file and for nothing else."""
        ignored = yield
        if not ignored and collection_path.parent not in self._entered:
            return None
        if any(path.is_relative_to(collection_path) for path in self._suites):
            self._entered.add(collection_path)
            return False
        return True

    def pytest_collect_file(self, file_path: Path, parent: pytest.Collector) -> IniFile | None:
        if file_path not in self._suites:
            return None
        root = parent.config.rootpath  # `--lf` finds a file by joining this and its node id
        nodeid = str(file_path)
        if file_path.is_relative_to(root):
            nodeid = str(file_path.relative_to(root))
        return IniFile.from_parent(parent, path=file_path, nodeid=nodeid, suite=self._suites[file_path])

    @pytest.hookimpl(wrapper=True)
    def pytest_runtest_makereport(self, item: pytest.Item) -> Generator[None, pytest.TestReport, pytest.TestReport]:
        report = yield
        if isinstance(item, MttItem) and item.result and report.when == "call":
            report.duration = item.result.duration
            if item.result.status == "xpass":
                report.wasxfail = plain(item.result.reason)
            if isinstance(report.longrepr, tuple):  # a skip is shown at its section, not in this package
                report.longrepr = (str(item.path), item.entry.line, report.longrepr[2])
        return report

    def pytest_keyboard_interrupt(self) -> None:
        for suite in self._suites.values():
            if suite.run and not suite.run.stop.signal:
                suite.run.stop.interrupt(signal.SIGINT)

    @pytest.hookimpl(tryfirst=True)
    def pytest_sessionfinish(self, session: pytest.Session) -> None:
        for suite in self._suites.values():
            if suite.run:
                suite.run.stop.request("pytest has ended", now=True)
                suite.run.join()
            session.exitstatus = session.exitstatus or suite.exit_code()

    def pytest_terminal_summary(self, terminalreporter: pytest.TerminalReporter) -> None:
        for suite in self._suites.values():
            if lines := suite.summary():
                terminalreporter.section(f"mttpy: {plain(suite.path.name)}", sep="-")
                terminalreporter.write_line(plain("\n".join(lines)))
