import os
import re
import shutil
import signal
import subprocess
import sys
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


def wrap(mtt, program, script):
    """Put a script before one of Slurm's programs. It calls that as `real`."""
    real = shutil.which(program, path=mtt.env["PATH"])
    mtt.write(f"bin/{program}", f'#!/bin/bash\nreal() {{ {real} "$@"; }}\n{script}\n')
    return f"{mtt.folder}/bin:{mtt.env['PATH']}"


def waiting(mtt, *words, **options):
    """`submit --wait` in the background."""
    argv = [sys.executable, "-m", "mttpy", "submit", "-f", "night.ini", "-s", mtt.scratch, "-N1", "--wait", *words]
    options = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE, **options}
    return subprocess.Popen(argv, cwd=mtt.folder, env=mtt.env, text=True, **options)


@pytest.mark.parametrize(
    ("words", "failing", "status"),
    [([], "", 0), ([], "3", 1), (["--shards=2"], "", 0), (["--shards=2", "deadline=0.001"], "", 1)],
)
def test_the_status_outlasts_a_job_that_slurm_forgets(submit, mtt, words, failing, status):
    path = wrap(mtt, "scontrol", "echo 'slurm_load_jobs error: Invalid job id specified' >&2; exit 1")
    ran = submit("--wait", *words, PATH=path, FAILING=failing)
    assert (ran.status, "no exit status" in ran.err) == (status, False), ran.err
    assert not list(mtt.scratch.glob("slurm/*.status"))


def test_a_forgotten_job_that_never_ran_has_not_passed(submit, mtt):
    assert submit("--wait").status == 0
    wrap(mtt, "sbatch", 'id=$(real --hold "$@") && scancel "$id" && echo "$id"')
    ran = submit("--wait", PATH=wrap(mtt, "scontrol", "exit 1"))
    assert (ran.status, "left no exit status" in ran.err) == (1, True)


@pytest.mark.parametrize("signum", [signal.SIGTERM, signal.SIGINT])
def test_a_ci_systems_signal_cancels_the_job_which_still_reports(submit, mtt, ask, signum):
    mtt.write("hold", "")
    mtt.env |= {"SCANCEL_STATE": "PENDING", "SQUEUE_STATES": "PENDING"}
    process = waiting(mtt, preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL))
    until(lambda: len(notes(mtt)) == 2)
    process.send_signal(signum)
    ran = mtt.wait(process)
    assert (ran.status, ran.view.state, "interrupted" in ran.out.lower()) == (128 + signum, "interrupted", True)
    assert ask("squeue", "-h", "-t", "pending,running") == ""


def test_the_first_jobs_reason_is_shown_and_all_are_cancelled(submit, mtt, ask):
    process = waiting(mtt, "--shards=2", "--sbatch=--begin=now+1hour")
    lines = [process.stdout.readline() for _ in range(4)]
    assert lines[3] == f"Job {lines[0].split()[3]} is pending (BeginTime)\n"
    process.terminate()
    assert (mtt.wait(process).status, ask("squeue", "-h", "-t", "pending")) == (143, "")


def test_ctrl_c_at_a_terminal_leaves_the_job(submit, mtt, ask):
    keyboard, terminal = os.openpty()
    process = waiting(
        mtt, "--sbatch=--hold", stdin=terminal, preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL)
    )
    job = process.stdout.readline().split()[3]
    process.send_signal(signal.SIGINT)
    ran = mtt.wait(process)
    os.close(keyboard)
    os.close(terminal)
    assert (ran.status, f"scancel {job}" in ran.err) == (130, True)
    assert ask("squeue", "-h", "-j", job, "-o", "%T") == "PENDING\n"


def test_every_call_names_the_cluster_that_sbatch_chose(submit, mtt):
    """`--clusters` needs an accounting database, so these scripts take the option off again."""
    record = 'echo "${0##*/} $*" >>"$NOTES/calls"; kept=(); for w; do [[ $w == --clusters=* ]] || kept+=("$w"); done'
    for program in ("squeue", "scontrol"):
        wrap(mtt, program, f'{record}; [[ -n $SLURM_JOB_ID || $1 == --clusters=far ]] && real "${{kept[@]}}"')
    path = wrap(mtt, "sbatch", f'{record}; unset SLURM_CLUSTERS; echo "$(real "${{kept[@]}}");far"')
    ran = submit("--wait", "--shards=2", PATH=path, SLURM_CLUSTERS="near,far")
    assert (ran.status, len(ran.tests)) == (0, 6), ran.err
    calls = (mtt.folder / "calls").read_text().splitlines()
    submitted = [re.findall(r"--clusters=(\S+)", call) for call in calls if call.startswith("sbatch")]
    assert submitted == [[], ["far"], ["far"]]
    assert re.search(r"Submitted batch job \d+@far \(merge\)", ran.out)
    assert any(call.startswith("scontrol --clusters=far show job") for call in calls)


def test_a_job_does_not_wait_for_its_namesake_on_another_cluster(submit, mtt, ask):
    namesake = re.search(r"job (\d+)", submit("--sbatch=--hold").out)[1]
    mtt.write("scratch/slurm/last-job", f"{namesake}@far")
    ran = submit(PATH=wrap(mtt, "squeue", 'shift; real "$@"'))
    assert (ran.status, "on another cluster" in ran.err) == (1, True)
    assert ask("squeue", "-h", "-t", "pending", "-o", "%i").split() == [namesake]


def test_an_outer_jobs_variables_do_not_reach_the_new_one(mtt, ask):
    ini = mtt.write("inner.ini", "[Step: ranks]\ncommand = srun -N2 -n8 true && env\n")
    submit = [sys.executable, "-m", "mttpy", "submit", "-f", ini, "-s", mtt.scratch, "-N2", "--mem=100", "--wait"]
    mtt.env |= {"SLURM_TIME_FORMAT": "relative", "PMIX_MCA_gds": "hash"}
    ask("srun", "--mpi=pmi2", "-n1", "-c2", "--mem-per-cpu=1", "--export=ALL", *submit)
    result = mtt.command("results", "-s", mtt.scratch).result("ranks")
    seen = set(re.findall(r"^(\w+)=", Path(result.log).read_text(), re.MULTILINE))
    assert {"SLURM_CONF", "SLURM_TIME_FORMAT", "PMIX_MCA_gds"} <= seen
    assert not seen & {"SLURM_MEM_PER_CPU", "SLURM_CPUS_PER_TASK", "SLURM_STEP_NODELIST", "PMI_RANK"}


@pytest.mark.parametrize("inside", [True, False], ids=["sbatch", "salloc"])
def test_scontrol_suspend_costs_a_test_no_time(mtt, ask, allocate, inside):
    mtt.write("held", f"#!/bin/sh\ncd {mtt.folder}; touch began; until [ -e go ]; do sleep 0.1; done\n")
    ini = mtt.write("night.ini", f"[Step: held]\ncommand = srun -n1 {mtt.folder}/held\ntimeout = 8\n")
    if inside:
        process = waiting(mtt)
        job = process.stdout.readline().split()[3]
    else:
        job = allocate("-N1")
        process = mtt.start(ini)
    until((mtt.folder / "began").exists)
    ask("scontrol", "suspend", job)
    time.sleep(12)
    ask("scontrol", "resume", job)
    time.sleep(1)
    (mtt.folder / "go").touch()
    ran = mtt.wait(process)
    assert (ran.status, ran.result("held").status) == (0, "pass"), ran.out


def test_a_hung_test_outside_the_suspended_job_still_times_out(mtt, ask, allocate):
    job = allocate("-N1")
    process = mtt.start(f"[Step: hung]\ncommand = srun -n1 sh -c 'touch {mtt.folder}/began; sleep 300'\ntimeout = 6\n")
    until((mtt.folder / "began").exists)
    ask("scontrol", "suspend", job)
    time.sleep(5)
    ask("scontrol", "resume", job)
    result = mtt.wait(process, timeout=90).result("hung")
    assert (result.status, result.duration > 10) == ("timeout", True)
