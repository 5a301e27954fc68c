import pytest

from support import stack, suite, take_lines


def again(mtt, result, *words, **env):
    return mtt.command("repro", result.id, "-s", mtt.scratch, "--run", *words, env=env)


@pytest.mark.parametrize(
    ("keys", "script", "status"),
    [
        ("pass = &eq(&test_wexitstatus(), 3)", "exit 0", 1),
        ("pass = &eq(&test_wexitstatus(), 3)", "exit 3", 0),
        ("analyze_module = TAP", "echo 1..1; echo not ok 1", 1),
        ("forbidden_output = corrupt", "echo corrupt", 1),
        ("timeout = 0.3", "trap 'exit 0' TERM; sleep 30 & wait", 1),
        ("xfail = known", "exit 4", 4),
        ("", "exit 77", 77),
        ("", "kill -SEGV $$", 139),
    ],
)
def test_it_exits_with_0_only_if_the_test_passes(mtt, keys, script, status):
    test = mtt.run(suite(mtt, run=keys, one=script)).result("one")
    assert again(mtt, test).status == status


def test_a_refused_launch_fails_although_the_test_must_fail(mtt, require):
    require("mpirun")
    details = "[MPI Details: d]\nexec = mpirun --no-such-option -np 1 &test_executable()\n"
    test = mtt.run(details + suite(mtt, run="pass = &ne(&test_wexitstatus(), 0)", one="exit 1")).result("one")
    ran = again(mtt, test)
    assert (test.cause, ran.status != 0, "not launched" in ran.out) == ("launch_refused", True, True)


def test_it_has_the_settings_of_the_run_shows_the_output_and_builds_and_records_nothing(mtt):
    ini = stack(mtt, run="argv = none\nforbidden_output = nothing")
    mtt.write("suite/source", '#!/bin/sh\necho "$1 $UCX_TLS ${FI_PROVIDER-unset}"\n')
    env = {"UCX_TLS": "tcp", "MTT_OPT_test_run_suite__forbidden_output": "given tcp unset"}
    first = mtt.run(ini, "argv=given", env=env)
    test, run = first.result("program"), first.view.info.id
    take_lines(mtt.folder / "made")
    ran = again(mtt, test, UCX_TLS="rc", FI_PROVIDER="verbs")
    assert (ran.status, "| given tcp unset" in ran.out, take_lines(mtt.folder / "made")) == (1, True, [])
    assert ran.view.info.id == run
    assert len(mtt.command("history", "-s", mtt.scratch).out.splitlines()) == 1


def test_the_steps_around_it_run_too(mtt):
    steps = f"""
[Step: up]
command = echo up >>{mtt.folder}/said
[Step: down]
needs = up, Test run: suite
when = always
command = echo down >>{mtt.folder}/said
"""
    test = mtt.run(suite(mtt, run="needs = up", one=f"echo one >>{mtt.folder}/said", two="false") + steps).result("one")
    take_lines(mtt.folder / "said")
    assert (again(mtt, test).status, take_lines(mtt.folder / "said")) == (0, ["up", "one", "down"])


def test_with_another_build_on_record_the_old_command_runs_but_cannot_pass(mtt):
    ini = stack(mtt, run="forbidden_output = one")
    first = mtt.run(ini)
    test, run = first.result("program"), first.view.info.id
    mtt.write("suite/source", "#!/bin/sh\necho two\n")
    assert mtt.run(ini).status == 0
    ran = again(mtt, test, "--from", run)
    assert (ran.status, ran.out, "was not judged" in ran.err) == (125, "one\n", True)
    assert again(mtt, test).status == 0


def test_without_its_ini_the_old_command_runs_and_the_report_stays(mtt):
    test = mtt.run(suite(mtt, one="exit 5") + "[Reporter: page]\nmodule = HTML\n").result("one")
    (mtt.folder / "test.ini").unlink()
    assert (again(mtt, test).status, (mtt.scratch / "report.html").exists()) == (5, True)
