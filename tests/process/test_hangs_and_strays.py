import signal
import subprocess

import pytest

from support import processes_in, statuses, suite

HANGS = {
    "silent": "sleep 300",
    "closed": "exec >&- 2>&-; sleep 300",
    "deaf": "trap '' TERM; while :; do sleep 1; done",
    "stopped": "kill -STOP $$",
}
STRAYS = {
    "groups": "set -m; sleep 300 & sleep 300 &",
    "daemon": "setsid -f env -i sleep 300 >/dev/null 2>&1",
    "holder": "(trap '' TERM; exec sleep 300) & sleep 0.05",
    "nested": "setsid -f bash -c 'setsid -f sleep 300; sleep 300'; exit 1",
}


@pytest.mark.parametrize("jobs", ["1", "auto"])
def test_every_kind_of_hang_times_out_and_leaves_nothing(mtt, jobs):
    ran = mtt.run(suite(mtt, "kill_grace = 0.2", "timeout = 0.3", **HANGS), "-j", jobs)
    assert ran.status == 1
    assert statuses(ran.tests) == dict.fromkeys(HANGS, "timeout")
    assert {test.reason for test in ran.tests} == {f"timed out after 0.3 s (timeout at {mtt.folder}/test.ini:6)"}
    assert {test.name: test.signal for test in ran.tests} == dict.fromkeys(HANGS, signal.SIGTERM) | {
        "deaf": signal.SIGKILL
    }
    assert ran.result("deaf").duration >= 0.5
    assert not processes_in(mtt.folder)


def test_a_test_that_exits_well_on_term_has_still_timed_out(mtt):
    ran = mtt.run(suite(mtt, run="timeout = 0.3", polite="trap 'exit 0' TERM; sleep 300 & wait"))
    assert (ran.result("polite").status, ran.result("polite").exit_code) == ("timeout", 0)


def test_strays_are_gone_before_the_next_test_starts(mtt):
    look = f"! pgrep -f '^sleep 300' | xargs -r pwdx | grep -F {mtt.folder}"
    scripts = {
        name: text for stray, script in STRAYS.items() for name, text in ((stray, script), (f"no_{stray}", look))
    }
    ran = mtt.run(suite(mtt, **scripts))
    assert statuses(ran.tests) == dict.fromkeys(scripts, "pass") | {"nested": "fail"}
    assert all("running, which were ended" in ran.result(name).notes[0] for name in STRAYS)
    assert not processes_in(mtt.folder)


def test_one_tests_end_does_not_touch_anothers_daemon_or_a_bystander(mtt):
    ini = suite(
        mtt,
        "hostlist = localhost:2",
        keeper="setsid -f env -i sh -c 'echo $$ >pid; exec sleep 300'; until [ -e done ]; do sleep .02; done; "
        "sleep .5; kill -0 $(cat pid)",
        quitter="until [ -s pid ]; do sleep .02; done; setsid -f sleep 300; touch done",
    )
    with subprocess.Popen(["sleep", "300"], cwd=mtt.folder) as bystander:
        ran = mtt.run(ini, "-j", "2")
        survivors = [process.pid for process in processes_in(mtt.folder)]
        bystander.kill()
    assert statuses(ran.tests) == {"keeper": "pass", "quitter": "pass"}
    assert survivors == [bystander.pid]


def test_a_hooks_daemon_lives_until_its_scope_ends(mtt):
    def daemon(name):
        record = mtt.folder / name
        return f"setsid -f sh -c 'echo $$ >{record}; exec sleep 300'; until [ -s {record} ]; do :; done"

    mtt.write(
        "alive", "#!/bin/sh\nfor each in run section each; do kill -0 $(cat $each) 2>&- && echo $each; done; true"
    )
    ran = mtt.run(f"""
        [MTT]
        before_mtt_start_exec = {daemon("run")}
        [MPI Details: hooked]
        exec = &test_executable()
        before_any_exec = {daemon("section")}
        before_each_exec = {daemon("each")}
        after_all_exec = ./alive >after_all
        [Test run: first]
        simple_all:tests = ./alive
        [Step: later]
        wdir = {mtt.folder}
        command = ./alive
    """)
    assert [open(test.log).read().split() for test in ran.tests] == [["run", "section", "each"], ["run"]]  # noqa: SIM115
    assert (mtt.folder / "after_all").read_text().split() == ["run", "section"]
    assert not processes_in(mtt.folder)


def test_a_test_that_kills_its_warden_is_an_error_and_the_run_goes_on(mtt):
    ran = mtt.run(suite(mtt, rogue="setsid -f sleep 300; kill -9 $PPID; sleep 300", next="true"))
    assert statuses(ran.tests) == {"rogue": "error", "next": "pass"}
    assert not processes_in(mtt.folder)


def test_a_crash_does_not_satisfy_a_rule_about_the_exit_status(mtt):
    rules = """
simple_status:tests = crash
simple_status:pass = &eq(&cmd_wexitstatus(), 0)
simple_nonzero:tests = crash
simple_nonzero:pass = &and(&test_wifexited(), &ne(&test_wexitstatus(), 0))
simple_signal:tests = crash
simple_signal:pass = &and(&test_wifsignaled(), &eq(&test_wtermsig(), 11))
simple_padded:tests = crash
simple_padded:pass = &and(1, &eq(1, 0))\x20\x20
"""
    ran = mtt.run(suite(mtt, run=rules + "corefile_size_limit = 0", crash="kill -SEGV $$"))
    assert [test.status for test in ran.tests] == ["fail", "fail", "fail", "pass", "fail"]
