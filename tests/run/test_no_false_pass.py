from pathlib import Path

import pytest

from support import stack, statuses, suite


@pytest.mark.parametrize(
    ("parts", "phase", "section", "held_back"),
    [
        ({"get": "module = SCM\nscm_module = Git\nscm_url = /no/such"}, "test_get", "Test get: suite", 2),
        ({"install": "echo the cause; false"}, "mpi_install", "MPI install: mpi", 2),
        ({"build": "echo the cause; false"}, "test_build", "Test build: suite", 1),
    ],
)
def test_a_failed_stage_is_a_result_and_its_dependants_say_why_they_did_not_run(mtt, parts, phase, section, held_back):
    ran = mtt.run(stack(mtt, **parts))
    failed = [result for result in ran.results if result.status == "fail"]
    assert (ran.status, [result.phase for result in failed]) == (1, [phase])
    assert "get" in parts or "the cause" in Path(failed[0].log).read_text()
    assert [each.reason for each in ran.results if each.status == "skip"] == [
        f"not run: [{section}] failed"
    ] * held_back


def test_a_failed_first_hook_stops_everything(mtt):
    ran = mtt.run(suite(mtt, "before_mtt_start_exec = echo the cause >&2; exit 3", never="true"))
    hook = ran.result("before_mtt_start_exec")
    assert (ran.status, hook.status, hook.exit_code) == (1, "fail", 3)
    assert "the cause" in Path(hook.log).read_text()
    assert ran.result("suite").reason == "not run: before_mtt_start_exec failed"


def test_a_missing_executable_is_an_error_even_where_failure_is_expected(mtt):
    ran = mtt.run(stack(mtt, build="true", run="pass = &ne(&test_wexitstatus(), 0)\nxfail = known"))
    assert (ran.status, ran.result("program").status) == (1, "error")
    assert "program does not exist" in Path(ran.result("program").log).read_text()


def test_a_launcher_that_cannot_start_is_an_error(mtt):
    ran = mtt.run(stack(mtt, run="pass = 1"), "exec=no-such-launcher")
    assert (ran.status, ran.result("program").status) == (1, "error")
    assert "no-such-launcher" in ran.result("program").reason


def test_a_section_that_finds_no_tests_is_an_error(mtt):
    ran = mtt.run(stack(mtt).replace("tests = program", 'tests = &find_executables("nowhere")'))
    assert (ran.status, ran.result("suite", "test_run").status) == (1, "error")
    assert "finds no tests" in ran.out


def test_a_mistyped_mpi_folder_never_means_the_one_on_path(mtt):
    ini = stack(mtt).replace(
        "module = Copytree\ncopytree_directory = mpi", "module = AlreadyInstalled\nalreadyinstalled_dir = /usr/lcoal"
    )
    ran = mtt.run(ini)
    assert ran.status == 1
    assert not any(test.started for test in ran.tests)


@pytest.mark.parametrize(
    "arguments", [["--section", "nothing"], ["-k", "nothing"], ["skip_section=yes"], ["--test-run"]]
)
def test_running_nothing_is_not_a_pass(mtt, arguments):
    ran = mtt.run(stack(mtt), *arguments)
    assert (ran.status, ran.result("nothing ran").status) == (1, "error")


def test_lines_that_failed_inside_a_build_script_are_shown(mtt):
    ran = mtt.run(stack(mtt, build="ls /no/such\nfalse || true\ncp source program"))
    assert ran.status == 0
    assert ran.result("suite", "test_build").notes == ("line 2 failed with status 2: ls /no/such",)
    assert "ls /no/such" in ran.out


def test_namesakes_and_repeats_each_have_their_own_id_log_and_result(mtt):
    mtt.write("a/ring", "#!/bin/sh\necho a")
    mtt.write("b/ring", "#!/bin/sh\necho b; false")
    ran = mtt.run("[Test run: x]\nsimple_all:tests = a/ring b/ring a/ring\nargv = &enumerate(1, 1)\n")
    assert len({test.id for test in ran.tests}) == len({test.log for test in ran.tests}) == 6
    assert "".join(Path(test.log).read_text()[0] + test.status[0] for test in ran.tests) == "apapbfbfapap"


def test_two_sections_with_one_source_have_their_own_trees(mtt):
    twin = """
[Test get: twin]
module = Copytree
copytree_directory = suite
[Test build: twin]
test_get = twin
module = Shell
shell_build_command = test ! -e program && cp /bin/false program
[Test run: twin]
test_build = twin
simple_all:tests = program
"""
    assert [test.status for test in mtt.run(stack(mtt) + twin).tests] == ["pass", "fail"]


def test_awkward_file_names_stay_file_names(mtt):
    names = ["two words", "$(touch pwned)", "a;b", "naïve", "&shell(x)", "it's"]
    for name in names:
        mtt.write(f"tests/{name}", "#!/bin/sh\n")
    for launcher in ("env &test_executable()", "true | &test_executable_abspath()"):
        ran = mtt.run(
            f'[MPI Details: d]\nexec = {launcher}\n[Test run: x]\nsimple_all:tests = &find_executables("tests")'
        )
        assert statuses(ran.tests) == dict.fromkeys(names, "pass")
    assert not list(mtt.folder.rglob("pwned"))


def test_a_scratch_with_a_space_is_refused_and_one_with_accents_works(mtt):
    refused = mtt.run(stack(mtt), "-s", "my scratch")
    assert (refused.status, "holds the character ' '" in refused.err) == (2, True)
    assert not (mtt.folder / "my scratch").exists()
    assert mtt.run(stack(mtt), "-s", "brouillon-é☃", env={"LC_ALL": "C"}).status == 0


def test_an_error_after_the_launch_keeps_what_did_happen(mtt):
    test = mtt.run(suite(mtt, run="pass = &divide(1, &test_wexitstatus())", a="echo said")).result("a")
    assert (test.status, test.exit_code, test.command) == ("error", 0, "./a")
    assert Path(test.log).read_text().startswith("said\n")


@pytest.mark.parametrize(
    ("rule", "statuses_of_true_and_false"),
    [
        ("&eq(&test_wexitstatus(), 0)  # only 0", ["pass", "fail"]),
        ("&eq(&test_wexitstatus(), 0))", ["pass", "fail"]),
        ("&if(&test_wexitstatus(), '', 'fine (really)')", ["pass", "fail"]),
        ("&test_wexitstatus() == 0", []),
        ("eq(&test_wexitstatus(), 0)", []),
        ("&eq(&test_wexitstatus(), 0) && &test_wifexited()", []),
    ],
)
def test_a_slip_in_the_pass_rule_never_passes_a_failure(mtt, rule, statuses_of_true_and_false):
    ran = mtt.run(suite(mtt, run=f"pass = {rule}", a="true", b="false"))
    assert [test.status for test in ran.tests] == statuses_of_true_and_false
    assert ran.status == (1 if ran.tests else 2)


def test_a_launcher_that_the_mpi_lacks_is_not_taken_from_another(mtt):
    other = mtt.write("other/oshrun", "#!/bin/sh\n")
    test = mtt.run(stack(mtt), "exec=oshrun", env={"PATH": f"{other.parent}:{mtt.env['PATH']}"}).result("program")
    assert (test.status, "has no oshrun" in Path(test.log).read_text()) == ("error", True)


def test_an_old_build_is_not_credited_to_a_new_source(mtt):
    mtt.run(stack(mtt))
    mtt.write("suite/source", "#!/bin/sh\nfalse")
    ran = mtt.run(stack(mtt), "--no-test-build")
    assert (ran.status, any(test.started for test in ran.tests)) == (1, False)
    assert "was built before [Test get: suite] changed" in ran.out


def test_a_mistyped_install_name_does_not_drop_a_section(mtt):
    assert mtt.run(stack(mtt, run="mpi_install = mip")).status == 2


@pytest.mark.parametrize("launcher", ["", "env"])
def test_a_program_named_like_one_of_the_system_is_the_suites(mtt, launcher):
    ran = mtt.run(suite(mtt, true="exit 1") + f"[MPI Details: d]\nexec = {launcher} &test_executable()\n")
    assert statuses(ran.tests) == {"true": "fail"}


def test_a_step_whose_command_comes_to_nothing_is_an_error(mtt):
    result = mtt.run("[Step: s]\ncommand = @undefined@\n").result("s")
    assert (result.status, result.reason.endswith("test.ini:2: command is empty")) == ("error", True)


@pytest.mark.parametrize("rule", ['when = &shell("./no-such")', 'pass = &eq(&shell("./no-such"), "")'])
def test_a_rule_whose_command_is_missing_is_an_error(mtt, rule):
    ran = mtt.run(suite(mtt, run=rule, t="true"))
    assert (ran.status, [each.status for each in ran.tests]) == (1, ["error"])
    assert "`./no-such` cannot be started" in ran.tests[0].reason


def test_a_passing_step_does_not_hide_that_every_test_skipped(mtt):
    ran = mtt.run(suite(mtt, t="exit 77") + "[Step: s]\ncommand = true\n")
    assert (ran.status, ran.result("nothing ran").reason) == (1, "every test skipped itself")


@pytest.mark.parametrize(
    ("line", "status"),
    [
        ("pas = 0", 2),
        ("forbiden_output = BAD", 2),
        ("analyse_module = TAP", 2),
        ("simple_all:pas = 0", 2),
        ("[Test rnu: more]", 2),
        ("pass = 1\npass2 = 0", 0),
        ("timout = 5", 0),
    ],
)
def test_a_slip_that_would_leave_something_unchecked_stops_the_run(mtt, line, status):
    ran = mtt.run(suite(mtt, run=line, t="true"))
    assert (ran.status, "did you mean" in ran.err) == (status, True)
