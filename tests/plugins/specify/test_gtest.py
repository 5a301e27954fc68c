"""GTest, with the real GoogleTest."""

import subprocess
from pathlib import Path

import pytest

from support import statuses, take_lines, wait_for

PLAIN = {
    "Plain.Passes": "pass",
    "Plain.Fails": "fail",
    "Plain.Skips": "skip",
    "Plain.SkipsAsInUcx": "skip",
    "Plain.DISABLED_Off": "skip",
    "Plain.PrintsMarks": "pass",
    "Plain.PassesToo": "pass",
}


@pytest.fixture(scope="module")
def program(tmp_path_factory, require):
    require("g++")
    path = tmp_path_factory.mktemp("gtest") / "cases"
    subprocess.run(["g++", Path(__file__).with_name("gtest_cases.cc"), "-o", path, "-lgtest", "-pthread"], check=True)
    return path


@pytest.fixture
def run(mtt, program):
    def run(cases, *arguments, keys=""):
        mtt.env["STARTS"] = str(mtt.folder / "starts")
        section = f"[Test run: g]\nspecify_module = GTest\ngtest_programs = {program}\ngtest_filter = {cases}\n"
        return mtt.run(section + keys, *arguments)

    return run


def starts(mtt):
    return len(take_lines(mtt.folder / "starts"))


@pytest.mark.parametrize(("keys", "launches"), [("", 1), ("forbidden_output = never", 6)])
def test_a_case_is_the_same_result_in_a_batch_and_alone(mtt, run, program, keys, launches):
    ran = run("Plain.*", keys=keys)
    assert (statuses(ran.tests), starts(mtt)) == (PLAIN, launches)
    failed = ran.result("Plain.Fails")
    assert failed.label == "Plain.Fails np=1"
    assert failed.reason == "gtest_cases.cc:11: Expected equality of these values: 1 2 one is not two"
    assert failed.command == f"{program} --gtest_filter=Plain.Fails"
    assert "Plain.Passes" not in Path(failed.log).read_text()
    assert ran.result("Plain.SkipsAsInUcx").reason == "no device"


def test_a_crash_an_exit_and_a_hang_cost_one_case_each(mtt, run):
    ran = run("Rough.*", keys="timeout = 2")
    troubles = {test.name: (test.status, test.cause) for test in ran.tests if test.status != "pass"}
    assert troubles == {
        "Rough.Crashes": ("fail", "signal"),
        "Rough.Exits": ("fail", "exit_status"),
        "Rough.Hangs": ("timeout", "time_limit"),
    }
    assert (len(ran.tests), starts(mtt)) == (7, 4)


def test_the_time_limit_is_for_each_case(mtt, run):
    ran = run("Many/*", keys="timeout = 2")
    assert ([test.status for test in ran.tests], starts(mtt)) == (["pass"] * 25, 1)


def test_batches_are_spread_over_the_slots_and_axes_multiply_cases(mtt, run):
    details = "[MPI Details: d]\nexec = env SIDE=&enumerate(a, b) &test_executable() &test_argv()"
    ran = run("Many/*/1?", "-j", "2", keys=details)
    assert ([test.status for test in ran.tests], starts(mtt)) == (["pass"] * 20, 10)
    assert all(f"SIDE={test.params['exec']} " in test.command for test in ran.tests)
    assert all(test.command.endswith(f"={test.name}") for test in ran.tests)


def test_k_failed_retries_baselines_and_repro_reach_one_case(mtt, run):
    ran = run("Plain.*:Order.*", "--retries", "1")
    assert (ran.result("Order.Suffers").status, ran.result("Plain.Fails").status) == ("flaky", "fail")
    repeated = mtt.command("repro", ran.result("Plain.Fails").id, "-s", mtt.scratch, "--run")
    assert repeated.status == 1
    assert "Running 1 test" in repeated.out
    assert statuses(run("Plain.*:Order.*", "--failed").tests) == {"Plain.Fails": "fail"}
    assert statuses(run("Plain.*", "-k", "name==Plain.Passes").tests) == {"Plain.Passes": "pass"}
    mtt.write("known", "Plain.Fails=FAIL\nPlain.Passes=FAIL")
    expected = PLAIN | {"Plain.Fails": "xfail", "Plain.Passes": "xpass"}
    assert statuses(run("Plain.*", keys="baseline = known").tests) == expected


def test_a_failure_outside_the_cases_is_not_lost(run):
    ran = run("Plain.*:BadSetUp.*:Typed*")
    assert statuses(ran.tests) == PLAIN | {"BadSetUp.NeverRuns": "fail", "Typed/a-b:c.Fails": "fail"}
    assert statuses(run("AtExit.*").tests) == {"AtExit.First": "pass", "AtExit.Second": "pass", "AtExit.Both": "fail"}
    ran = run("AtExit.*-*.Both")
    assert statuses(ran.tests) == {"AtExit.First": "pass", "AtExit.Second": "fail"}
    assert ran.tests[1].reason.endswith("not as the last of 2 cases in one process: exit status 23")


def test_a_case_that_did_not_run_does_not_pass(run):
    ran = run("Plain.Pass*", keys="setenv = GTEST_SHARD_INDEX 1\nsetenv = GTEST_TOTAL_SHARDS 2")
    assert statuses(ran.tests) == {"Plain.PassesToo": "pass", "Plain.Passes": "error"}


def test_a_program_that_lists_nothing_is_one_error(mtt):
    mtt.write("silent", "#!/bin/sh")
    mtt.write("crashes", "#!/bin/sh\nkill -SEGV $$")
    ran = mtt.run("[Test run: g]\nspecify_module = GTest\ngtest_programs = sil* crashes absent")
    assert statuses(ran.tests) == dict.fromkeys(["silent", "crashes", "absent"], "error")
    assert "--gtest_list_tests failed: killed by signal 11" in ran.result("crashes").reason


def test_a_stopped_batch_keeps_the_cases_that_ended(mtt, program):
    mtt.env["STARTS"] = str(mtt.folder / "starts")
    cases = "Rough.Before:Rough.Hangs:Rough.After:Rough.Last"
    process = mtt.start(f"[Test run: g]\nspecify_module = GTest\ngtest_programs = {program}\ngtest_filter = {cases}")
    wait_for(lambda: any("Rough.Hangs" in log.read_text().partition("OK")[2] for log in mtt.scratch.rglob("batch-*")))
    process.terminate()
    expected = {"Rough.Before": "pass"} | dict.fromkeys(cases.split(":")[1:], "cancelled")
    assert statuses(mtt.wait(process).tests) == expected


def test_on_several_ranks_each_case_has_a_launch(mtt, run, require):
    require("mpirun")
    ran = run("Plain.Fails:Plain.Skips:Plain.PassesToo", keys="np = 2\n[MPI Details: d]\nmodule = Mpirun")
    assert statuses(ran.tests) == {"Plain.Fails": "fail", "Plain.Skips": "skip", "Plain.PassesToo": "pass"}
    assert all("batch" not in test.files for test in ran.tests)
