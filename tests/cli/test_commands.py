import json
import os
import pty
import subprocess
import sys

import pytest

from support import commit, stack, suite, take_lines


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["-f", "mtt_ucx_oshmen.ini"], "did you mean 'mtt_ucx_oshmem.ini'"),
        (["reslts"], "did you mean 'results'"),
        (["-f", "test.ini", "-j", "many"], "expected `auto` or a number"),
        (["-f", "test.ini", "--section", "("], "not a regular expression"),
        (["-f", "test.ini", "timeout=soon"], "expected a duration"),
        (["results"], "holds no runs"),
        (["-v"], "name an INI file"),
    ],
)
def test_a_mistake_exits_2_with_a_message(mtt, arguments, message):
    mtt.write("test.ini", suite(mtt, a="true"))
    ran = mtt.command(*arguments)
    assert (ran.status, ran.out) == (2, "")
    assert message in ran.err


def test_keep_going_runs_the_rest(mtt):
    ini = suite(mtt, a="true") + "[Test run: broken]\ntest_build = missing\n"
    assert (mtt.run(ini).status, mtt.run(ini).results) == (2, [])
    ran = mtt.run(ini, "--keep-going")
    assert (ran.status, ran.result("a").status, ran.result("broken").status) == (1, "pass", "error")


def test_a_failed_reporter_exits_3(mtt):
    ran = mtt.run(suite(mtt, a="true") + "[Reporter: r]\nmodule = TextFile\ntextfile_filename = /proc/no/such.txt\n")
    assert (ran.status, "[Reporter: r]" in ran.err) == (3, True)


def test_stdin_the_default_scratch_and_the_logfile(mtt):
    ini = suite(mtt, "logfile = messages", a="true")
    done = subprocess.run(
        [sys.executable, "-m", "mttpy", "-", "-p"], input=ini, cwd=mtt.folder, capture_output=True, text=True
    )
    assert (done.returncode, "phase Test run" in done.stdout) == (0, True)
    assert "suite: a np=1" in (mtt.folder / "mtt-scratch" / "messages").read_text()
    assert "suite: a np=1" in mtt.command("results").out


def test_a_terminal_gets_a_bar_and_only_the_failures(mtt):
    ini = mtt.write("test.ini", suite(mtt, good="true", bad="false", slow="sleep 1.5", last="true"))
    ours, theirs = pty.openpty()
    with subprocess.Popen(
        [sys.executable, "-m", "mttpy", ini],
        cwd=mtt.folder,
        stdout=theirs,
        env=mtt.env | {"TERM": "xterm", "NO_COLOR": "1"},
    ):
        os.close(theirs)
        screen = b""
        while b"Results:" not in screen:
            screen += os.read(ours, 65536)
    os.close(ours)
    assert all(
        text in screen.decode()
        for text in ("2/4  1 pass  1 fail", "suite: slow np=1", "suite: bad np=1 - exit status 1")
    )
    assert b"suite: good" not in screen
    assert b"\x1b[31m" not in screen


def test_plan_changes_nothing_and_then_shows_the_exact_commands(mtt):
    ini = mtt.write(
        "test.ini", stack(mtt, run="argv = &enumerate(a, b)") + '[Step: s]\ncommand = echo &shell("touch touched")\n'
    )

    def planned():
        records = map(json.loads, mtt.command("plan", "-f", ini, "-s", mtt.scratch, "--json").out.splitlines())
        return [each for each in records if each["phase"] == "test_run"]

    before = sorted(mtt.folder.rglob("*"))
    assert planned()[0].items() >= {"deferred": True, "count": 2, "axes": {"argv": ["a", "b"]}}.items()
    assert "its build is not there yet" in mtt.run(ini, "-n").out
    assert sorted(mtt.folder.rglob("*")) == before
    tests = [(test.id, test.command) for test in mtt.run(ini).tests if test.phase == "test_run"]
    stage, *jobs = planned()
    assert (stage["deferred"], [(job["id"], job["command"]) for job in jobs]) == (False, tests)


@pytest.mark.parametrize("launcher", ["mpirun ./&test_executable() &test_argv()", 'true | ./program "a \'b"'])
def test_repro_stands_alone(mtt, launcher):
    ini = stack(mtt, run="setenv = SAID it's $(here)\nargv = \"a 'b\"").replace(
        "mpirun ./&test_executable() &test_argv()", launcher
    )
    mtt.write("suite/source", '#!/bin/sh\necho "$SAID|$1|$MTT_TEST_NP|$(ls source)"; exit 7')
    test = mtt.run(ini).result("program")
    script = mtt.write("repro.sh", mtt.command("repro", test.id[:6], "-s", mtt.scratch).out)
    done = subprocess.run([script], cwd="/", env={}, capture_output=True, text=True)
    assert (done.returncode, done.stdout) == (7, "it's $(here)|a 'b|1|source\n")
    assert "#SBATCH --ntasks=1" in script.read_text()
    assert mtt.command("repro", test.id, "-s", mtt.scratch, "--run").status == 7


def test_bisect_finds_the_first_bad_commit_past_those_that_do_not_build(mtt):
    repository = mtt.folder / "repository"
    get = f"module = SCM\nscm_module = Git\nscm_url = {repository}"
    ini = stack(mtt, "./builds && cp source program", get, "argv = &enumerate(this, other)")

    def change(title, code, builds=0):
        source = f"#!/bin/sh\necho $1 >>{mtt.folder}/ran; exit {code}\n"
        return commit(repository, title, source=source, builds=f"#!/bin/sh\nexit {builds}\n")

    change("good", 0)
    mtt.run(ini)
    for number in range(5):
        change(f"fine {number}", 0, builds=int(number in (2, 3)))
    culprit = change("the culprit", 1)
    change("later", 1)
    failed = mtt.run(ini).tests[0]
    take_lines(mtt.folder / "ran")
    found = mtt.command("bisect", failed.id, "-s", mtt.scratch)
    assert (found.status, found.out.splitlines()[-1]) == (
        0,
        f"The first bad commit of [Test get: suite] is {culprit} the culprit",
    )
    assert "\nskip " in found.out
    assert set(take_lines(mtt.folder / "ran")) == {"this"}
