import re
import signal
import subprocess
import sys
from collections import Counter

import pytest

from support import wait_for

INI = """
[MTT]
kill_grace = 0.2
[MPI Details: launch]
module = Flux
[Test get: suite]
module = Copytree
copytree_directory = suite
[Test build: suite]
module = Shell
test_get = suite
shell_build_command = echo built >> $NOTES/builds
[Test run: suite]
test_build = suite
mpi_details = launch
simple_all:tests = note
np = 1
argv = &step(1, 4)
timeout = 2m
"""
NOTE = """\
#!/bin/sh
echo "$MTTPY_FLUX_TASK" >> "${NOTES:?}/tests"
if [ -n "$HANG" ]; then exec sleep 600; fi
[ "$1" != "$FAILING" ]
"""


@pytest.fixture
def words(mtt, flux):
    """Inside an instance, Flux is the scheduler even if Slurm is installed too."""
    mtt.write("suite/note", NOTE)
    mtt.env["NOTES"] = str(mtt.folder)
    return ("submit", "-f", mtt.write("night.ini", INI), "-s", mtt.scratch)


@pytest.fixture
def submit(mtt, words):
    return lambda *more, **env: mtt.command(*words, *more, env=env)


def test_waiting_shows_the_output_and_gives_the_status(submit):
    ran = submit("--wait", "-N2", "-j", "auto", FAILING="3")
    assert ran.status == 1, ran.err
    assert Counter(test.status for test in ran.tests) == {"pass": 3, "fail": 1}
    info = ran.view.info
    assert (info.allocation, sum(info.hosts.values())) == ("Flux", 4)
    assert f"Submitted batch job {info.job_id} " in ran.out
    assert re.search(r"^fail .* note", ran.out, re.MULTILINE)


def test_shards_make_one_run(submit, mtt):
    ran = submit("--wait", "--shards", "2")
    assert (ran.status, sorted(test.argv for test in ran.tests)) == (0, list("1234")), ran.out + ran.err
    assert (mtt.folder / "builds").read_text() == "built\n"
    assert sorted((mtt.folder / "tests").read_text().split()) == list("1122")
    assert "[shard 2] pass" in ran.out


def test_a_build_job_that_fails_cancels_the_rest(submit, flux):
    ran = submit("--wait", "--shards", "2", "deadline=0.001", "shell_build_command='sleep 30'")
    assert (ran.status, ran.view.verdict, flux("jobs", "--no-header")) == (1, "failed", "")


def test_the_run_stops_in_time_to_report(submit):
    ran = submit("--wait", "-t", "25s", HANG="yes")
    assert (ran.status != 0, ran.view.reason) == (True, "the allocation is about to end")
    assert "TIMEOUT" not in ran.err


@pytest.mark.parametrize(
    ("more", "status", "message"),
    [
        (["--job-name", "two\nlines"], 2, "not an option"),
        (["-t", "soon"], 1, "duration"),
        (["-N", "9", "--wait"], 1, "unsatisfiable"),
    ],
)
def test_a_mistake_leaves_nothing_in_the_queue(submit, flux, more, status, message):
    ran = submit(*more)
    assert (ran.status, message in ran.err) == (status, True), ran.err
    assert flux("jobs", "--no-header") == ""


def test_a_second_job_on_a_scratch_waits_for_the_first(submit, flux, mtt):
    mtt.write("scratch/flux/last-job", "f2")  # of another instance
    first = re.search(r"Submitted batch job (\w+)", submit("--flux=--urgency=hold").out)[1]
    second = re.search(r"Submitted batch job (\w+)", submit().out)[1]
    assert flux("jobs", "--no-header", "--format={dependencies}", second).endswith(first[1:])


def test_waiting_says_why_and_cancels_every_job_on_sigterm(mtt, words, flux):
    argv = [sys.executable, "-m", "mttpy", *words, "--wait", "--shards", "2", "--flux=--urgency=hold"]
    with subprocess.Popen(argv, env=mtt.env, cwd=mtt.folder, stdout=subprocess.PIPE, text=True) as waiting:
        assert any("is pending (held)" in line for line in waiting.stdout)
        waiting.terminate()
        waiting.communicate()
    assert (waiting.returncode, flux("jobs", "--no-header")) == (128 + signal.SIGTERM, "")


def test_a_cancelled_job_records_why_it_stopped(submit, flux, mtt):
    ran = submit(HANG="yes")
    wait_for((mtt.folder / "tests").exists, seconds=60)
    flux("cancel", re.search(r"Submitted batch job (\w+)", ran.out)[1])
    flux("queue", "idle")
    assert (ran.view.state, {test.status for test in ran.tests}) == ("interrupted", {"cancelled"})


def test_a_repro_script_is_a_batch_script(submit, flux, mtt):
    (test,) = submit("--wait", "-k", "argv=1").tests
    mtt.command("repro", "-s", mtt.scratch, test.id, "-o", "repro.sh")
    flux("job", "status", flux("batch", f"--cwd={mtt.folder}", f"--env=NOTES={mtt.folder}", mtt.folder / "repro.sh"))
    assert (mtt.folder / "tests").read_text() == "\n\n"
