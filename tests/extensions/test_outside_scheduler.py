"""A package from outside adds a scheduler and a command, by `pip install` alone."""

import shutil
from pathlib import Path

import pytest

from support import pip_install

INI = """
[MTT]
description = on &env_max_procs() slots
[Test run: where]
simple_all:tests = echo
argv = &env_name() &env_hosts(3) &env_max_hosts() job-&getenv(SPOOL_JOB)
"""


@pytest.fixture(scope="module")
def installed(tmp_path_factory):
    folder = tmp_path_factory.mktemp("spool")
    shutil.copytree(Path(__file__).with_name("spool"), folder / "project")
    return pip_install(folder / "project", folder / "site")


@pytest.fixture
def submit(mtt, installed):
    (mtt.folder / "spool").mkdir()
    mtt.env |= {**installed, "SPOOL": str(mtt.folder / "spool")}
    return lambda ini, *words: mtt.command("submit", "-f", mtt.write("test.ini", ini), "-s", mtt.scratch, *words)


def test_a_job_is_submitted_followed_and_given_its_hosts(mtt, submit):
    first = submit(INI, "--slots=64", "--wait")
    assert (first.status, first.err) == (0, "")
    assert "Passed: 1 test" in first.out
    (test,) = first.tests
    assert (test.np, test.argv) == (64, "Spool left:32,right:32 2 job-9001")
    assert (first.view.info.allocation, first.view.info.description) == ("Spool", "on 64 slots")
    (again,) = submit(INI, "--slots=64", "--wait").tests
    assert (again.id, again.argv[-4:]) == (test.id, "9002")
    assert "#SPOOL --slots=64" in mtt.command("repro", test.id, "-s", mtt.scratch).out


def test_shards_and_a_failure(submit):
    ini = "[Test run: x]\nsimple_all:tests = test\nnp = 1\nargv = &step(1, 4) -lt 4\n"
    ran = submit(ini, "--slots=2", "--shards=2", "--wait")
    assert ran.status == 1
    assert sorted(test.status for test in ran.tests) == ["fail", "pass", "pass", "pass"]
    assert "[shard 2] " in ran.out


def test_the_scheduler_can_be_chosen(submit):
    assert "#SBATCH --nodes=2" in submit(INI, "--scheduler", "slurm", "-N2", "--dry-run").out
    assert "#SBATCH" not in submit(INI, "--dry-run").out
    wrong = submit(INI, "--scheduler", "spoll")
    assert (wrong.status, "did you mean 'spool'" in wrong.err) == (2, True)


def test_its_command_is_listed_run_and_suggested(mtt, submit):
    submit(INI, "--slots=2", "--wait")
    assert "queue       list the spooled jobs" in mtt.command("--help").out
    assert mtt.command("queue", "--ended")[:2] == (0, "9001\n")
    assert "did you mean 'queue'" in mtt.command("qeue").err
    assert "Spool" in mtt.command("doctor").out
