import os
import re
import signal
import time
from collections import Counter
from pathlib import Path

import psutil
import pytest

# Each test notes its shard, and waits while a file named after that shard exists.
INI = """
[MTT]
kill_grace = 0.2
[Test get: suite]
module = Copytree
copytree_directory = suite
[Test build: suite]
module = Shell
test_get = suite
shell_build_command = echo built >> $NOTES/builds
[Test run: suite]
test_build = suite
simple_all:tests = note
np = 1
argv = &step(1, 6)
timeout = 2m
"""
NOTE = """\
#!/bin/sh
echo "$SLURM_ARRAY_TASK_ID $1 $$" >> "$NOTES/tests"
while [ "$(grep -c "^$SLURM_ARRAY_TASK_ID " "$NOTES/tests")" -gt 1 ] && [ -e "$NOTES/hold$SLURM_ARRAY_TASK_ID" ]; do
    sleep 0.1
done
[ "$1" != "$FAILING" ]
"""


@pytest.fixture
def submit(mtt, ask):
    mtt.write("suite/note", NOTE)
    mtt.env["NOTES"] = str(mtt.folder)
    words = ("submit", "-f", mtt.write("night.ini", INI), "-s", mtt.scratch, "-N", "1", "-p", "debug")
    return lambda *more, **env: mtt.command(*words, *more, env=env)


def notes(mtt):
    path = mtt.folder / "tests"
    return [line.split(" ") for line in path.read_text().splitlines()] if path.exists() else []


def until(condition):
    deadline = time.monotonic() + 90
    while not (value := condition()):
        assert time.monotonic() < deadline
        time.sleep(0.1)
    return value


def test_waiting_shows_the_output_and_gives_the_status(submit):
    ran = submit("--wait", "-k", "not argv=1", FAILING="3")
    assert ran.status == 1, ran.err
    assert Counter(test.status for test in ran.tests) == {"pass": 4, "fail": 1}
    assert (ran.view.info.allocation, sum(ran.view.info.hosts.values())) == ("SLURM", 4)
    assert re.search(r"^fail .* note", ran.out, re.MULTILINE)


def test_a_secret_argument_is_in_no_file(submit, mtt):
    ran = submit("--wait", "password=opensesame", "pass='&eq(@password@, open . sesame)'", "-k", "argv=1")
    assert (ran.status, len(ran.tests)) == (0, 1), ran.out + ran.err
    files = [path for path in mtt.scratch.rglob("*") if path.is_file()]
    assert mtt.scratch / "slurm/run.sbatch" in files
    assert not [path for path in files if b"opensesame" in path.read_bytes()]


@pytest.mark.parametrize(
    ("words", "status", "message"),
    [
        (["timeout=soon"], 2, "expected a duration"),
        (["--retires", "2"], 2, "--retires"),
        (["-J", "two\nlines"], 2, "not an option"),
        (["-p", "nowhere"], 1, "invalid partition"),
        (["--shards", "99999"], 1, "array"),
    ],
)
def test_a_mistake_leaves_nothing_in_the_queue(submit, ask, words, status, message):
    ran = submit("--sbatch=--hold", *words)
    assert (ran.status, message in ran.err) == (status, True), ran.err
    assert ask("squeue", "-h", "-t", "pending") == ""


def test_a_second_job_on_a_scratch_waits_for_the_first(submit, ask):
    first = re.search(r"job (\d+)", submit("--sbatch=--hold").out)[1]
    second = re.search(r"Submitted batch job (\d+)", submit().out)[1]
    assert ask("squeue", "-h", "-j", second, "-o", "%E").startswith(f"afterany:{first}")


def test_a_build_job_that_fails_cancels_the_rest(submit):
    ran = submit("--wait", "--shards", "2", "deadline=0.001", "shell_build_command='sleep 30'")
    assert (ran.status, ran.view.verdict) == (1, "failed")


def test_killed_and_requeued_shards_resume_and_a_lost_one_shows(submit, mtt, ask):
    holds = [mtt.write(f"hold{shard}", "") for shard in (1, 2, 3)]
    ran = submit("--shards", "3")
    array = re.search(r"job (\d+) \(shard\)", ran.out)[1]
    until(lambda: len(notes(mtt)) == 6)  # each shard has finished one test, and is held in its second
    held = {shard: (test, int(pid)) for shard, test, pid in notes(mtt)}

    shard_1 = [each for each in psutil.Process(held["1"][1]).parents() if "--shard" in each.cmdline()]
    os.kill(shard_1[0].pid, signal.SIGKILL)
    ask("scontrol", "requeue", f"{array}_2")
    ask("scancel", "--full", "--signal=KILL", f"{array}_3")
    until(lambda: not any(Path(f"/proc/{pid}").exists() for _, pid in held.values()))
    for hold in holds:
        hold.unlink()
    until(lambda: ask("squeue", "-h", "-j", f"{array}_2", "-t", "pending"))
    time.sleep(2)  # Slurm refuses to start a job again in the second in which it ended
    ask("scontrol", "update", f"JobId={array}_2", "StartTime=now")  # Slurm would hold it for two minutes
    until(lambda: not ask("squeue", "-h"))

    assert (mtt.folder / "builds").read_text() == "built\n"
    assert len(list((mtt.scratch / "runs").iterdir())) == 1
    assert (ran.view.verdict, sorted(test.argv for test in ran.tests)) == ("failed", list("123456"))
    (lost,) = [test for test in ran.tests if test.status != "pass"]
    assert (lost.argv, lost.status, "shard 3 was lost" in lost.reason) == (held["3"][0], "error", True)
    again = {test for test, count in Counter(test for _, test, _ in notes(mtt)).items() if count > 1}
    assert again == {held["1"][0], held["2"][0]}
