"""A night in three files and three commands."""

from pathlib import Path
from xml.etree import ElementTree

import pytest

from mttpy import engine
from plugins.get.sites import OPEN_MPI_ENV, STAND_IN_OPEN_MPI, STATUS_C, commit, holders, publish_snapshot, serve
from plugins.report.standin import ResultsServer

NIGHT = Path(__file__).with_name("night")
# pymtt's verdicts for these files, as the results server's codes. It calls `slow` a plain failure, because
# mpirun exits with 1 when it is told that time is up.
PYMTT = {"fine": 1, "good": 0, "bad": 0, "unwanted": 2, "absent": 2, "abort": 1, "final": 1, "slow": 3}


@pytest.fixture
def server(mtt, require):
    require("mpirun", "mpicc")
    commit(mtt.folder / "tests.git", {"suite/status.c": STATUS_C, "suite/Makefile": (NIGHT / "Makefile").read_text()})
    mtt.write("password", "s3cret\n")
    with serve() as snapshots, serve() as site:
        server = ResultsServer(site)
        server.snapshots = snapshots
        url = publish_snapshot(snapshots, "main-1", STAND_IN_OPEN_MPI)
        mtt.env |= OPEN_MPI_ENV | {"no_proxy": "*", "NIGHT": str(mtt.folder), "SNAPSHOTS": url, "SERVER": server.url}
        yield server


def night(mtt, configure):
    files = ("build.ini", "run.ini", "report.ini")
    return [mtt.command("--verbose", NIGHT / name, env={"CONFIGURE": configure}) for name in files]


def test_three_commands_give_pymtts_verdicts_and_a_failed_night_reports_no_old_ones(mtt, server):
    built, ran, _ = night(mtt, "--enable-debug")
    assert (built.status, ran.status) == (0, 1), built.err + ran.err
    assert {row["test_name"]: row["test_result"] for row in server.of("test_run")} == PYMTT
    (install,) = server.of("mpi_install")
    assert (install["mpi_name"], install["mpi_version"]) == ("ompi-nightly-main", "main-1")
    assert [server.parent(row) for row in server.of("test_build")] == [install]
    cases = ElementTree.parse(mtt.folder / "run_scratch/results.xml").iter("testcase")
    assert {case.get("name").split()[0] for case in cases} >= set(PYMTT)
    assert "bad" in (mtt.folder / "run_scratch/results.txt").read_text()
    assert not holders("s3cret", mtt.folder / "run_scratch")

    mtt.command(NIGHT / "report.ini")
    assert len(server.rows) == len(PYMTT) + 2

    publish_snapshot(server.snapshots, "main-2", STAND_IN_OPEN_MPI)
    built, ran, _ = night(mtt, "--fail")
    assert (built.status, ran.status) == (1, 1)
    assert [(row["table"], row["test_result"]) for row in server.rows[len(PYMTT) + 2 :]] == [("mpi_install", 0)]
    assert "bad" not in (mtt.folder / "run_scratch/results.txt").read_text()
    assert not [result for result in engine.results(mtt.folder / "run_scratch").results if result.np]
