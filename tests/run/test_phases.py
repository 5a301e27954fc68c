from pathlib import Path

import pytest

from support import stack, statuses, suite, take_lines

TWO_BY_TWO = """
[MPI Details: d]
exec = echo &mpi_get_name() &mpi_install_name() &test_build_name()
exec:other = echo other
[MPI get: old]
module = Noop
mpi_details = d
[MPI get: new]
module = Noop
mpi_details = d
[MPI install: gcc]
mpi_get = all
module = Noop
[MPI install: clang]
mpi_get = NEW
module = Noop
[Test get: suite]
module = Noop
[Test build: suite]
test_get = suite
module = Noop
[Test run: suite]
test_build = suite
specify_module = Noop
"""


def output(result):
    return Path(result.log).read_text().strip()


@pytest.mark.parametrize(
    ("override", "expected"),
    [
        ("build:mpi_install=all", ["old gcc suite", "new gcc suite", "new clang suite"]),
        ("build:mpi_install=Clang", ["new clang suite"]),
        ("run:skip_mpi_get=OLD", ["new gcc suite", "new clang suite"]),
        ("build:skip_mpi_install=gcc", ["new clang suite"]),
        ("gcc:skip_section=Yes", ["new clang suite"]),
        ("gcc:skip_section=no", ["old gcc suite", "new gcc suite", "new clang suite"]),
        ("run:mpi_details_exec=other", ["other"] * 3),
    ],
)
def test_how_sections_pair_up(mtt, override, expected):
    ran = mtt.run(TWO_BY_TWO, override)
    assert (ran.status, [output(test) for test in ran.tests]) == (0, expected)
    assert len({test.id for test in ran.tests}) == len(expected)


def test_a_disabled_section_is_no_error_and_its_dependants_say_so(mtt):
    ini = suite(mtt, good="true") + "[SKIP Test build: x]\nmodule = Nonsense\n[Test run: x]\ntest_build = x\n"
    ran = mtt.run(ini)
    assert (ran.status, ran.result("x").reason) == (0, "not run: [SKIP Test build: x] is disabled by its prefix")


def test_phase_switches_and_filters_take_up_earlier_products(mtt):
    def phases(*arguments):
        ran = mtt.run(stack(mtt), *arguments)
        assert ran.status == 0
        return [result.phase for result in ran.results]

    assert phases("--mpi-phases") == ["mpi_get", "mpi_install"]
    assert phases("--nompi-phases", "--No-Test-Run") == ["test_get", "test_build"]
    assert phases("--test-run", "--no-test-run", "--test-run", "--no-mpi-get") == ["test_run"]
    assert phases("--section", "test;RUN build") == ["test_build", "test_run"]
    assert phases("--no-section", "get") == ["mpi_install", "test_build", "test_run"]
    assert take_lines(mtt.folder / "made") == ["install", "build"]
    assert phases("--clean-start")[1] == "mpi_install"
    assert take_lines(mtt.folder / "made") == ["install", "build"]


def test_a_second_file_tests_the_first_files_mpi(mtt):
    mpi, heading, rest = stack(mtt).partition("[Test get")
    ran = mtt.run(mpi, "-f", mtt.write("suite.ini", heading + rest))
    assert (ran.status, ran.result("program").command, ran.result("program").mpi) == (0, "mpirun ./program", "mpi")


def test_environment_layers(mtt):
    mtt.write(
        "suite/source",
        '#!/bin/sh\necho "$A $B $C [${GONE-unset}] $P $MTT_TEST_NP $MTT_TEST_SID $MTT_TEST_EXECUTABLE"\n'
        "echo ${PATH%%:*}",
    )
    mtt.write("mpi/bin/mpirun", '#!/bin/sh\nexec "$@"\n')
    ini = "[MTT]\nsetenv = A mtt\nsetenv = B mtt\nsetenv = C mtt\n" + stack(
        mtt, run="setenv = C own $A\nunsetenv = GONE\nprepend_path = P one\nprepend_path = P two\nappend_path = P three"
    ).replace("mpi_details = d", "mpi_details = d\nsetenv = B get\nsetenv = C get")
    ran = mtt.run(ini, env={"GONE": "here"})
    prefix = ran.result("mpi", "mpi_install").info["prefix"]
    assert output(ran.result("program")).split("\n") == [
        "mtt get own $A [unset] one:two:three 1 1 program",
        f"{prefix}/bin",
    ]


def test_hooks_run_in_order_and_their_failures_stop_nothing(mtt):
    hooks = """
[MPI Details: d]
exec = ./&test_executable()
before_any_exec = echo any:$MTT_TEST_NP >>order; false
before_each_exec = echo before:$MTT_TEST_EXECUTABLE >>order; sleep 300
before_each_exec_timeout = 0.2
after_each_exec = echo after:$MTT_TEST_RUN_RESULT:$MTT_TEST_RUN_RESULT_MESSAGE >>order
after_all_exec = &shell("echo all >>order")
"""
    ran = mtt.run(suite(mtt, a="true", b="false", c="exit 77") + hooks)
    assert statuses(ran.tests) == {"a": "pass", "b": "fail", "c": "skip"}
    assert " ".join(take_lines(mtt.folder / "order")) == (
        "any: before:a after:1:passed before:b after:0:failed before:c after:2:skipped all"
    )


@pytest.mark.parametrize(
    ("command", "shell", "expected"),
    [
        ("""printf [%s] "a b" 'c $HOME; *""", "", "[a b]['c][$HOME;][*]"),
        ("a=(x y); echo ${a[1]} $(shopt -qo posix && echo posix) | cat", "", "y posix"),
        ("<<E\n#!/bin/sh\nfunction f() { echo ${BASH_VERSION:+bash}; }; f\nE", "", "bash"),
        ("<<E\n#!/usr/bin/env perl\nprint 6 * 7\nE", "", "42"),
        ("echo [${BASH_VERSION}] | cat", "dash", "[]"),
        ('"echo quoted | cat"', "", "quoted"),
    ],
)
def test_from_a_command_string_to_a_process(mtt, command, shell, expected):
    ran = mtt.run(suite(mtt, f"shell = {shell}", a="true") + f"[MPI Details: d]\nexec = {command}\n")
    assert output(ran.result("a")) == expected


def test_per_test_keys(mtt):
    groups = """
np = &step(1, 4)
np_ok = &ne(&test_np(), 3)
timeout = &multiply(&test_np(), 100)
simple_twice:tests = twice
simple_twice:np = 1
simple_twice:repeat = 2
simple_twice:wdir = /
simple_twice:merge_stdout_stderr = no
simple_slow:tests = slow
simple_slow:np = 1
simple_slow:timeout = 0.1
simple_slow:treat_timeouts_as_fail = on
"""
    mtt.write("slow", "#!/bin/sh\nsleep 300")
    ini = suite(mtt, run=groups, a="true").replace("np = 1\n", "", 1)
    twice = mtt.write("twice", "#!/bin/sh\npwd; echo apart >&2")
    ran = mtt.run(ini.replace("tests = twice", f"tests = {twice}"))
    assert [test.label for test in ran.tests] == [
        "a np=1",
        "a np=2",
        "a np=4",
        "twice np=1 repeat=1",
        "twice np=1 repeat=2",
        "slow np=1",
    ]
    assert (output(ran.tests[3]), Path(ran.tests[3].files["stderr"]).read_text()) == ("/", "apart\n")
    assert ran.result("slow").status == "fail"


@pytest.mark.parametrize(
    ("override", "ran_before_the_break"),
    [("break_threshold_fail=1", 2), ("break_threshold_fail=50%", 4), ("break_threshold_timeout_and_fail=0.34", 3)],
)
def test_break_thresholds(mtt, override, ran_before_the_break):
    ran = mtt.run(suite(mtt, run="argv = &step(1, 6)", a="false"), override)
    assert ran.view.counts() == {"fail": ran_before_the_break, "cancelled": 6 - ran_before_the_break}


def test_fast_scratch_deletes_only_what_mttpy_made(mtt):
    keep = mtt.write("fast/keep", "")
    ran = mtt.run(stack(mtt, install="pwd >config.log"), "--fast-scratch", "fast")
    assert (ran.status, list(keep.parent.iterdir())) == (0, [keep])
    assert [path.read_text().startswith(str(keep.parent)) for path in mtt.scratch.rglob("config.log")] == [True]


def test_an_install_that_another_needs_is_a_library(mtt):
    library = """
[MPI get: lib]
module = Noop
[MPI install: lib]
mpi_get = lib
module = Shell
shell_build_command = mkdir -p &test_prefix()/bin; cp /bin/true &test_prefix()/bin/from_lib
"""
    ran = mtt.run(stack(mtt, build="from_lib && cp source program") + library, "install.*mpi:needs=MPI install: lib")
    assert (ran.status, [test.mpi for test in ran.tests]) == (0, ["mpi"])
    ran = mtt.run(mtt.folder / "test.ini", "install.*mpi:needs=MPI install: lib", "--test-phases", "--force")
    assert (ran.status, [test.mpi for test in ran.tests]) == (0, ["mpi"])


def test_after_all_undoes_before_any_even_if_no_test_could_start(mtt):
    hooks = "[MPI Details: d]\nexec = true\nbefore_any_exec = touch held\nafter_all_exec = mv held released\n"
    ran = mtt.run(suite(mtt, run="nodes = 2", a="true") + hooks)
    assert (ran.result("a").status, (mtt.folder / "released").exists()) == ("error", True)


def test_a_program_without_a_first_line_is_a_script_and_gets_the_hosts_as_perl_gave_them(mtt):
    mtt.write("plain", "echo ${BASH_VERSION:+bash} $1 $MTT_TEST_HOSTLIST").chmod(0o755)
    ran = mtt.run("[MTT]\nhostlist = h1:2 h2\n[Test run: x]\nsimple_all:tests = plain\nargv = word\n")
    assert output(ran.result("plain")) == "bash word h1,h1,h2"
