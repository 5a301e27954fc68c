import signal
import subprocess
import sys
import time

import pytest

from mttpy.api import Allocation
from mttpy.process.stop import Stop
from mttpy.run.deadline import deadline
from support import processes_in, statuses, suite, wait_for

AFTER = """
[Test run: later]
simple_all:tests = quick
[Step: tidy]
when = always
command = echo tidy >> &scratch_root()/order
[Reporter: text]
module = TextFile
"""
HOOKS = "on_kill = echo on_kill >> order\nafter_mtt_start_exec = echo after >> order"


def interruptible(mtt, settings=HOOKS, slow="touch began; sleep 300"):
    return suite(mtt, settings, "timeout = 0", quick="true", slow=slow, never="true") + AFTER


def check_interrupted(ran):
    assert [(test.name, test.status) for test in ran.tests] == [
        ("quick", "pass"),
        ("slow", "cancelled"),
        ("never", "cancelled"),
        ("quick", "cancelled"),
        ("tidy", "pass"),
    ]
    assert ran.view.state == "interrupted"
    assert (ran.scratch / "order").read_text().split() == ["tidy", "on_kill", "after"]


@pytest.mark.parametrize("signum", [signal.SIGTERM, signal.SIGINT, signal.SIGHUP])
def test_a_signal_cancels_cleans_up_and_reports(mtt, signum):
    process = mtt.start(interruptible(mtt))
    wait_for((mtt.folder / "began").exists)
    process.send_signal(signum)
    ran = mtt.wait(process)
    assert ran.status == 128 + signum
    check_interrupted(ran)
    assert ran.out.count("interrupted") >= 2  # the report, and the summary
    assert not processes_in(mtt.folder)


def test_signals_that_the_calling_script_ignores_still_count_and_tests_get_the_defaults(mtt):
    ini = mtt.write("test.ini", interruptible(mtt, slow="grep SigIgn /proc/self/status >began; sleep 300"))
    script = f"trap '' TERM INT HUP; exec {sys.executable} -m mttpy -f {ini} -s {mtt.scratch}"
    with subprocess.Popen(
        ["bash", "-c", script], env=mtt.env, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True
    ) as process:
        ignored = wait_for(lambda: (mtt.folder / "began").exists() and (mtt.folder / "began").read_text())
        process.terminate()
        ran = mtt.wait(process)
    assert ran.status == 143
    check_interrupted(ran)
    assert int(ignored.split()[1], 16) & 0x7FFF == 0


def test_a_second_ctrl_c_hurries(mtt):
    settings = "kill_grace = 300\non_kill = sleep 300"
    process = mtt.start(
        interruptible(mtt, settings, "trap 'touch termed' TERM; touch began; while :; do sleep .1; done")
    )
    wait_for((mtt.folder / "began").exists)
    process.send_signal(signal.SIGINT)
    wait_for((mtt.folder / "termed").exists)
    process.send_signal(signal.SIGINT)
    ran = mtt.wait(process, timeout=60)
    assert (ran.status, ran.result("slow").status, ran.view.state) == (130, "cancelled", "interrupted")
    assert not processes_in(mtt.folder)


def test_scancel_of_a_real_batch_job(mtt, slurm):
    ini = mtt.write("test.ini", interruptible(mtt, slow="exec srun -N2 -n2 sh -c 'touch began; sleep 300'"))
    job = mtt.write(
        "job", f"#!/bin/bash\ntrap '' TERM INT\n{sys.executable} -m mttpy -f {ini} -s {mtt.scratch}\necho $? >status"
    )
    env = mtt.env | slurm
    number = subprocess.check_output(["sbatch", "--parsable", "-N2", job], env=env, cwd=mtt.folder, text=True).strip()
    wait_for((mtt.folder / "began").exists, 60)
    subprocess.run(["scancel", number], env=env, check=True)
    assert wait_for(lambda: (mtt.folder / "status").exists() and (mtt.folder / "status").read_text()) == "143\n"
    check_interrupted(mtt.command("results", "-s", mtt.scratch))
    wait_for(lambda: not processes_in(mtt.folder))


def test_the_deadline_stops_in_time_to_report(mtt):
    ran = mtt.run(suite(mtt, run="timeout = 0", slow="sleep 300", never="true"), "--deadline", "0.5s")
    assert (ran.status, ran.view.state, statuses(ran.tests)) == (
        1,
        "stopped",
        {"slow": "cancelled", "never": "cancelled"},
    )
    assert "deadline" in ran.view.reason


def test_maxfail(mtt):
    ran = mtt.run(suite(mtt, a="false", b="true", c="false", d="true"), "--maxfail", "2")
    assert statuses(ran.tests) == {"a": "fail", "b": "pass", "c": "fail", "d": "cancelled"}


def test_a_stop_file_is_never_a_pass(mtt):
    ran = mtt.run(suite(mtt, stopper=f"touch {mtt.scratch}/mtt-stop", never="true"))
    assert (ran.status, statuses(ran.tests)) == (1, {"stopper": "pass", "never": "cancelled"})
    assert ran.result("never").reason == f"the stop file {mtt.scratch}/mtt-stop exists"


def test_a_pause_file_holds_the_next_test(mtt):
    process = mtt.start(suite(mtt, first=f"touch {mtt.scratch}/mtt-pause", second=f"test ! -e {mtt.scratch}/mtt-pause"))
    assert any("paused while" in line for line in process.stdout)
    (mtt.scratch / "mtt-pause").unlink()
    assert statuses(mtt.wait(process).tests) == {"first": "pass", "second": "pass"}


def test_the_deadline_covers_the_first_hook(mtt):
    ran = mtt.run(suite(mtt, "before_mtt_start_exec = sleep 300", never="true"), "--deadline", "0.3")
    assert (ran.status, ran.view.state, ran.result("before_mtt_start_exec").status) == (1, "stopped", "cancelled")


@pytest.mark.parametrize(
    ("limit", "suspended", "reason", "resumable"),
    [
        (None, 0, "the allocation is about to end", True),
        (5000, 0, "the allocation is about to end", True),
        (60, 0, "the deadline of 1 min 00 s passed", False),
        (5000, 100, "", False),
        (970, 100, "the deadline of 16 min 10 s passed", False),
    ],
)
def test_the_earlier_end_counts_and_a_suspension_puts_off_the_allocations(limit, suspended, reason, resumable):
    now = time.time()
    allocation = Allocation("SLURM", (), ends_at=now)  # which leaves 50 s for reporting
    stop = Stop()
    deadline(now - 1000, limit, allocation).enforce(stop, suspended)
    assert (stop.reason, stop.resumable) == (reason, resumable)
    assert deadline(now - 1000, 0, allocation) is None


def test_a_signal_before_the_run_begins(mtt):
    process = mtt.start(suite(mtt, 'description = &shell("touch began; sleep 300")', never="true"))
    wait_for((mtt.scratch / "began").exists)
    process.terminate()
    assert mtt.wait(process).status == 143


def test_a_daemon_that_a_rank_left_is_ended(mtt, slurm):
    ini = mtt.write(
        "test.ini",
        suite(mtt, a="srun -n2 sh -c 'setsid -f sleep 300 >&- 2>&-'") + "[MPI Details: d]\nexec = env srun=yes ./a\n",
    )
    command = ["salloc", "-n2", sys.executable, "-m", "mttpy", "-f", ini, "-s", mtt.scratch]
    subprocess.run(command, env=mtt.env | slurm, cwd=mtt.folder, check=True, capture_output=True)
    assert not processes_in(mtt.folder)
