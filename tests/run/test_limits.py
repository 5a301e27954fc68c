"""A run under the machine's limits, and past mttpy's own."""

import subprocess
import sys

import pytest


@pytest.mark.parametrize(
    ("limit", "more"),
    [("-n 100", ""), ("-Sn 100", ""), ("-Sn 100", "services = s\n[Service: s]\ncommand = sleep 60\ncount = 3")],
)
def test_few_open_files_break_no_test(mtt, limit, more):
    mtt.write("t", "#!/bin/sh\nsleep 0.3\ntest $(ulimit -Sn) = 100\n")
    run = "[Test run: r]\nnp = 1\nsimple_a:tests = ./t\nargv = &step(1, 50)\n"
    ini = mtt.write("a.ini", f"[MTT]\nhostlist = localhost:50\n{run}{more}")
    words = ["sh", "-c", f'ulimit {limit}; exec "$@"', "sh", sys.executable, "-m", "mttpy", "-f", ini, "-j", "auto"]
    ran = subprocess.run(words, cwd=mtt.folder, env=mtt.env, capture_output=True, text=True, check=False)
    assert "50 tests (50 pass)" in ran.stdout
    assert ("open files" in ran.stdout + ran.stderr) == (limit == "-n 100")


@pytest.mark.parametrize(
    "lists",
    [
        "np = &step(1, 1000)\nargv = &step(1, 100000)",
        "argv = &step(1, 10000)\nrepeat = 10000",
        "argv = &step(1, 10000)\n[MPI Details: d]\nexec = true &step(1, 10000)",
    ],
)
def test_check_refuses_too_many_launches(mtt, lists):
    ran = mtt.command("check", "-f", mtt.write("a.ini", f"[Test run: r]\nsimple_a:tests = true\n{lists}\n"))
    assert ran.status == 2
    assert "a.ini:1: error: [Test run: r] has more than 1,000,000 launches" in ran.out


def test_a_run_refuses_too_many_that_only_it_can_count(mtt):
    ran = mtt.run('[Test run: r]\nsimple_a:tests = true\nargv = &step(1, &shell("echo 1000"))\nrepeat = 100000\n')
    assert [(test.status, test.reason[-36:]) for test in ran.tests] == [
        ("error", "000,000 launches, which is the limit")
    ]


def test_a_missing_include_file_stops_the_run(mtt):
    ran = mtt.run("[Step: s]\ncommand = true\ninclude_file = rules.inc\n", "--keep-going")
    assert ran.status == 2
    assert ".ini:3: include_file: there is no file" in ran.err


@pytest.mark.parametrize("mistake", ["needs = nothing", "[Step: open"])
def test_a_refused_run_leaves_no_green_report(mtt, mistake):
    ini = "[Reporter: j]\nmodule = JUnit\n[Step: s]\ncommand = true\n"
    assert mtt.run(ini).status == 0
    assert mtt.run(ini + mistake).status == 2
    assert [path.name for path in mtt.scratch.glob("report.*")] == ["report.xml.previous"]
