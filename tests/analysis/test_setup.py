"""A test is compared with itself in the same set-up, and with nothing else."""

import json
import shutil
import subprocess
import sys

import pytest

from analysis.synthetic import result, run_of
from mttpy import engine
from mttpy.analysis.report import RunReport
from mttpy.analysis.setup import Setup
from mttpy.store.history import History

INI = """
[MPI Details: plain]
tls = tcp
exec = env TLS=@tls@ BUILD=@build@ LIB=@lib@ &test_executable()
build = 1
lib = none
[Test run: bench]
np = 1
simple_a:tests = /bin/true
description = night @label@
label = none
[Test run: other]
np = 1
simple_a:tests = /bin/true
[Reporter: text]
module = TextFile
"""


def earlier(mtt, ran, section="Test run: bench"):
    """How many earlier results the section's test is compared with."""
    assert ran.status == 0, ran.out + ran.err
    (test,) = [each for each in ran.tests if each.section == section]
    return len(RunReport(ran.view, History(mtt.folder / ran.view.info.history)).past(test.id, 30))


def job(number, node, partition):
    names = ("JOBID", "NODELIST", "JOB_PARTITION", "TASKS_PER_NODE", "CONF")
    return {
        f"SLURM_{name}": value for name, value in zip(names, (number, node, partition, "1", "/dev/null"), strict=True)
    }


@pytest.mark.parametrize(
    ("first", "second", "shared"),
    [
        ([], ["-k", "bench", "-j", "2", "timeout=50", "retries=1", "perf_tolerance=9%", "np=1"], True),
        ([], ["other:setenv=A 1", "textfile_filename=x.txt", "label=second", "unread=1"], True),
        ([], ["tls=tcp"], True),
        (["build=41", "lib=/opt/ucx-1.15.0"], ["build=42", "lib=/opt/ucx-1.16.1"], True),
        (["lib=3fa9c01"], ["lib=77b1e0d"], True),
        ([], ["tls=rc"], False),
        (["details:tls=rc"], [], False),
        (["lib=1024"], ["lib=4096"], False),
        (["lib=/data/1024"], ["lib=/data/4096"], False),
        (["build=O3"], ["build=O0"], False),
        (["lib=1.5"], ["lib=3.0"], False),
        ([], ["bench:setenv='UCX_TLS rc'"], False),
        (["hostlist=a1,a2"], ["hostlist=a2,a3"], True),
        (["hostlist=a1"], ["hostlist=a2"], False),
    ],
)
def test_overrides(mtt, first, second, shared):
    mtt.run(INI, *first)
    assert earlier(mtt, mtt.run(INI, *second)) == shared


def compared_with(tmp_path, values):
    """How many of the runs with these values of an override the last is compared with."""
    history = History(tmp_path)
    for number, value in enumerate(values):
        fields = {"config": {"Step: s": {"argv": str(value)}}, "overrides": (f"argv={value}",)}
        run = run_of([result("t")], f"{number:03}", **fields)
        history.add(run)
    return len(Setup(history, run.info).recent)


@pytest.mark.parametrize("form", ["result-{}", "/ci/jenkins-nightly-{}", "/ci/results/run_{}", "{}", "run{}.log"])
@pytest.mark.parametrize("first", [1, 12041])
def test_a_value_that_is_new_in_every_run_is_no_setup(tmp_path, form, first):
    assert compared_with(tmp_path, [form.format(first + night) for night in range(6)]) == 5


@pytest.mark.parametrize(
    ("values", "shared"),
    [
        ([71, 72, 73, 74, 75, 76, 76, 76, 73], 8),  # jobs that were run again
        ([f"-m {size} -o out-{job}" for job in range(71, 77) for size in (1000, 1234)], 5),
        ([1, 2, 4, 8, 16, 32], 0),
        ([3, 5, 7, 9, 11, 13] * 2, 1),
        ([value for value in (3, 5, 7, 9, 11) for _ in range(5)] + [13], 0),
        ([3] * 5 + [5, 7, 9, 11, 13, 3], 5),
        (["ring", "tree", "linear", "bruck", "pairwise", "binomial"], 0),
    ],
)
def test_job_numbers_are_told_from_settings(tmp_path, values, shared):
    assert compared_with(tmp_path, values) == shared


LINKED = """
[Step: test]
command = echo @test@
test = fast
[Step: lat]
needs = test
command = echo test @mode@
mode = quick
"""
WEAK = {"DB_PASSWORD": "test"}


@pytest.mark.parametrize(
    ("first", "first_env", "second", "second_env", "shared"),
    [
        ("test=fast", WEAK, "test=slow", WEAK, False),
        ("mode=test", {}, "mode=test", WEAK, True),
        ("mode=test", WEAK, "mode=test", {}, True),
        ("mode=quick", WEAK, "mode=test", WEAK, False),
    ],
)
def test_masking_changes_no_setup(mtt, first, first_env, second, second_env, shared):
    mtt.run(LINKED, first, env=first_env)
    assert earlier(mtt, mtt.run(LINKED, second, env=second_env), "Step: lat") == shared


def test_masking_is_no_change(mtt):
    mtt.run(LINKED, env={"UCX_TLS": "test"})
    ran = mtt.run(LINKED, env={"UCX_TLS": "test", **WEAK})
    assert ran.view.info.config["Step: lat"]["command"] == "echo *** @mode@"
    assert json.loads(mtt.command("compare", "-s", mtt.scratch, "--json").out)["changes"] == []


def test_an_override_parts_only_the_tests_that_it_reaches(mtt):
    mtt.run(INI)
    ran = mtt.run(INI, env={"MTT_OPT_test_run_bench__setenv": "UCX_TLS rc"})
    assert (earlier(mtt, ran), earlier(mtt, ran, "Test run: other")) == (0, 1)


def test_an_edit_keeps_the_history(mtt):
    mtt.run(INI)
    assert earlier(mtt, mtt.run(INI.replace("tls = tcp", "tls = rc") + "[Step: new]\ncommand = true")) == 1


def test_files_of_one_name_stay_apart_through_renames(mtt):
    def run(folder):
        return earlier(mtt, mtt.run(mtt.folder / folder / "nightly.ini"))

    for folder in ("site/ib", "site/tcp"):
        mtt.write(f"{folder}/nightly.ini", INI)
    assert [run("site/ib"), run("site/ib"), run("site/tcp")] == [0, 1, 0]
    (mtt.folder / "site").rename(mtt.folder / "moved")
    assert [run("moved/ib"), run("moved/tcp")] == [2, 1]
    (mtt.folder / "moved/ib").rename(mtt.folder / "verbs")
    assert run("verbs") == 3
    shutil.rmtree(mtt.folder / "verbs")
    mtt.write("shm/nightly.ini", INI.replace("tcp", "sm"))
    assert run("shm") == 0


@pytest.mark.parametrize(
    ("first", "second", "edit", "shared"),
    [
        ("2027-01-01", "2027-01-02", "rc", True),
        ("job-9", "job-10", "tcp", True),
        ("ompi-4.1", "ompi-5.0", "rc", False),
        ("12045", "12046", "rc", True),
        ("20270101-1200", "20270102-2300", "rc", True),
        ("job", "job@2", "tcp", True),
        ("size-1024", "size-65536", "rc", False),
        ("size-1024", "size-65536", "tcp", False),
        ("n-1234", "n-5678", "rc", False),
    ],
)
def test_a_new_checkout_each_night(mtt, first, second, edit, shared):
    mtt.run(mtt.write(f"{first}/nightly.ini", INI))
    assert earlier(mtt, mtt.run(mtt.write(f"{second}/nightly.ini", INI.replace("tcp", edit)))) == shared


def test_partitions(mtt):
    def run(env):
        return earlier(mtt, mtt.run(INI, env=env))

    assert [run(job("11", "n1", "ib")), run(job("12", "n2", "eth"))] == [0, 0]
    assert [run({}), run(job("13", "n3", "ib"))] == [0, 1]
    news = json.loads(mtt.command("compare", "-s", mtt.scratch, "--json").out)
    assert {"kind": "hosts", "what": "hosts", "before": "n1:1", "after": "n3:1"} in news["changes"]
    told = mtt.command("history", "-s", mtt.scratch, "bench").out
    assert told.count("[Test run: bench]") == 3


def test_hosts(mtt, require_root):
    ini = mtt.write("test.ini", INI)

    def run_on(host):
        command = f"hostname {host} && {sys.executable} -m mttpy -f {ini} -s {mtt.scratch}"
        subprocess.run(["unshare", "--uts", "sh", "-c", command], env=mtt.env, check=True, capture_output=True)
        return len(RunReport(engine.results(mtt.scratch), History(mtt.scratch / "history")).earlier)

    if subprocess.run(["unshare", "--uts", "true"]).returncode:
        pytest.skip("needs a UTS namespace")
    assert [run_on(host) for host in ("ws1", "ws2", "ws1", "3fa9c0177b1e", "77b1e0d3fa9c")] == [0, 0, 1, 0, 1]


def test_narrow_runs_do_not_make_an_old_failure_new(tmp_path):
    history = History(tmp_path)
    history.add(run_of([result("slow", "fail")], "00"))
    for number in range(1, 40):
        history.add(run_of([result("other")], f"{number:02}", partial=True))
    assert RunReport(run_of([result("slow", "fail")], "99"), history).news.still_failing == ("slow",)


def test_inherited_variables_are_compared_and_reproduced(mtt):
    ini = '[Step: show]\ncommand = echo "${OMPI_MCA_btl-unset} ${UCX_TLS-unset} ${ASAN_OPTIONS-unset} $FI_TOKEN"'
    secret = {"FI_TOKEN": "hunter2-hunter2"}
    mtt.run(ini, env={"UCX_TLS": "tcp", **secret})
    ran = mtt.run(ini, env={"OMPI_MCA_btl": "self", "ASAN_OPTIONS": "a='1 2'", **secret})
    shown = mtt.command("compare", "-s", mtt.scratch).out
    assert "$OMPI_MCA_btl: (not set) → self" in shown
    assert "$UCX_TLS: tcp → (not set)" in shown
    script = mtt.command("repro", ran.tests[0].id, "-s", mtt.scratch).out
    env = {**mtt.env, "UCX_TLS": "rc", "OMPI_MCA_btl": "tcp", "FI_TOKEN": "mine"}
    assert subprocess.check_output(["sh", "-c", script], env=env, text=True) == "self unset a='1 2' mine\n"
    assert not any(b"hunter2" in path.read_bytes() for path in mtt.scratch.rglob("*.jsonl"))
