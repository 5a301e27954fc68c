"""A pytest plugin that makes each rank say what became of each test. It runs in the suite's Python, without mttpy."""

from __future__ import annotations

import os
import sys
from collections.abc import Generator
from pathlib import Path
from urllib.parse import unquote

import pytest

_RANK_VARIABLES = ("OMPI_COMM_WORLD_RANK", "PMIX_RANK", "PMI_RANK", "PALS_RANKID", "FLUX_TASK_RANK", "SLURM_PROCID")
_RANK = next((os.environ[name] for name in _RANK_VARIABLES if name in os.environ), "0")
_STDOUT = os.dup(1)  # pytest has not begun to capture it yet
_LONGEST_REASON = 300


def pytest_addoption(parser: pytest.Parser) -> None:
    parser.addoption("--mttpy-only", action="append", type=unquote, default=[], help="a file or node id, as in a URL")


def pytest_configure(config: pytest.Config) -> None:
    config.option.continue_on_collection_errors = True
    if config.option.collectonly:
        config.option.maxfail = 0
    config.pluginmanager.register(Teller(config))


class Teller:
    def __init__(self, config: pytest.Config) -> None:
        self._config = config
        self._outcome: tuple[str, str] | None = None  # of the running test, with its reason
        self._files: dict[str, Path] = {}  # by node id; that of an installed package's test does not tell its file

    def pytest_sessionstart(self) -> None:
        _say("started", "")

    def pytest_collectreport(self, report: pytest.CollectReport) -> None:
        """A file that is skipped whole, or cannot be imported, stands for its tests."""
        if report.passed:
            return
        if self._config.option.collectonly:
            self._tell("listed", report.nodeid)
        else:
            self._tell("skip" if report.skipped else "error", report.nodeid, _reason(report))

    @pytest.hookimpl(trylast=True)
    def pytest_collection_modifyitems(self, items: list[pytest.Item]) -> None:
        self._files = {item.nodeid: item.path for item in items}
        if starts := tuple(name + end for name in self._config.option.mttpy_only for end in ("::", "[")):
            items[:] = [item for item in items if f"{self._name(item.nodeid)}::".startswith(starts)]

    def pytest_collection_finish(self, session: pytest.Session) -> None:
        for item in session.items:
            self._tell("listed", item.nodeid)

    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        """Called for the set-up, each subtest, the test and the teardown. The first failure counts."""
        if self._outcome and self._outcome[0] in ("fail", "error"):
            return
        if report.failed:
            self._outcome = ("fail" if report.when == "call" else "error", _reason(report))
        elif hasattr(report, "wasxfail"):
            self._outcome = ("xfail" if report.skipped else "xpass", report.wasxfail)
        elif report.skipped:
            self._outcome = ("skip", _reason(report))
        elif report.when == "call":
            self._outcome = ("pass", "")

    def pytest_runtest_logfinish(self, nodeid: str) -> None:
        if _is_alone():
            _say("alone", "")
        if self._outcome:
            self._tell(self._outcome[0], nodeid, self._outcome[1])
        self._outcome = None

    @pytest.hookimpl(hookwrapper=True)
    def pytest_sessionfinish(self, session: pytest.Session) -> Generator[None, None, None]:
        """What has been said already must not read as a failure of the command."""
        yield
        _say("ended", "")
        has_listed = self._config.option.collectonly and session.exitstatus == pytest.ExitCode.TESTS_FAILED
        if has_listed or session.exitstatus == pytest.ExitCode.NO_TESTS_COLLECTED:
            session.exitstatus = pytest.ExitCode.OK

    def _tell(self, outcome: str, nodeid: str, reason: str = "") -> None:
        _say(outcome, self._name(nodeid), reason)

    def _name(self, nodeid: str) -> str:
        """The one that chooses it from the working folder, which need not be pytest's root."""
        file, colons, rest = str(nodeid).partition("::")
        path = self._files.get(nodeid, self._config.rootpath / file)
        return os.path.relpath(path, self._config.invocation_params.dir) + colons + rest


def _reason(report: pytest.TestReport | pytest.CollectReport) -> str:
    if isinstance(report.longrepr, tuple):
        return report.longrepr[2]
    crash = getattr(report.longrepr, "reprcrash", None)
    if crash:
        return str(crash.message).partition("\n")[0]
    return report.longreprtext.rpartition("\n")[2]


def _is_alone() -> bool:
    """Under the launcher of another MPI than mpi4py's, each rank believes that it is the only one."""
    mpi = sys.modules.get("mpi4py.MPI")
    if _RANK == "0" or mpi is None or not mpi.Is_initialized() or mpi.Is_finalized():
        return False
    return bool(mpi.COMM_WORLD.Get_size() == 1)


def _say(outcome: str, nodeid: str, reason: str = "") -> None:
    """Twice: a launcher forwards output in blocks, and another rank's block may cut one of the lines in two."""
    reason = " ".join(reason.split())
    if len(reason) > _LONGEST_REASON:
        reason = reason[:_LONGEST_REASON] + "…"
    line = f"mttpy: rank {_RANK} {outcome}\t{nodeid}\t{reason}\t.\n"
    os.write(_STDOUT, f"\n{line}{line}".encode(errors="backslashreplace"))
