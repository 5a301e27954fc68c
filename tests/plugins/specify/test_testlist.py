"""The Testlist module. Each expected status is the one that MPICH's `runtests` gives, unless a test says otherwise."""

import os

import pytest

INI = "[Test run: suite]\nspecify_module = Testlist\n"
C = r"""
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>
int main(int argc, char **argv) {
    int rank, size;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &size);
    if (argc == 1) MPI_Abort(MPI_COMM_WORLD, 3);
    const char *wanted = getenv("SIZE");
    if (rank == 0) puts(size == atoi(wanted ? wanted : argv[1]) ? " No Errors" : " Found 1 errors");
    return MPI_Finalize();
}
"""
CASES = {
    "good": ("", "echo ' No Errors'", "pass"),
    "silent": ("", "true", "fail"),
    "twice": ("", "echo No Errors; echo No Errors", "fail"),
    "chatty": ("", "echo No Errors; echo oops >&2", "fail"),
    "blank_line": ("", "echo No Errors; echo", "fail"),
    "fortran": ("", "echo No errors; echo FORTRAN STOP", "pass"),
    "bad_status": ("", "echo No Errors; exit 1", "fail"),
    "status_77": ("", "exit 77", "fail"),
    "skips": ("", "echo Test Skipped", "skip"),
    "skips_badly": ("", "echo Test Skipped; exit 1", "fail"),
    "warns": ("", "echo No Errors; echo 'WARNING: x'", "fail"),
    "may_warn": ("resultTest=TestAllowWarnings", "echo No Errors; echo 'WARNING: x'", "pass"),
    "may_only_warn": ("resultTest=TestAllowWarnings", "echo No Errors; echo x", "fail"),
    "fatal": ("resultTest=TestErrFatal", "echo anything; exit 77", "pass"),
    "not_fatal": ("resultTest=TestStatus", "echo No Errors", "fail"),
    "both": ("resultTest=TestStatusNoErrors", "echo No Errors; exit 1", "pass"),
    "only_status": ("resultTest=TestStatusNoErrors", "echo Test Skipped; exit 1", "fail"),
    "bench": ("resultTest=TestBench", "echo 1.5 us", "pass"),
    "arguments": ("arg=-a=1 arg=b;c env=X=y=z", '[ "$1 $2 $X" = "-a=1 b;c y=z" ] && echo No Errors', "pass"),
    "known": ("xfail=ticket1", "exit 1", "skip"),
    "big": ("mem=4.5", "exit 1", "skip"),
    "gpu": ("hasgpu=cuda", "exit 1", "skip"),
    "extension": ("strict=FALSE", "echo No Errors", "pass"),
    "timeout": ("resultTest=TestErrFatal timeLimit=1", "sleep 60", "pass"),
    "hangs": ("resultTest=TestErrFatal timeLimit=1", "sleep 60", "timeout"),  # runtests takes a hang for its error
}


@pytest.fixture
def suite(mtt):
    mtt.write("testlist", "# folders\nsub  # a comment\n!util:helpers\n")
    mtt.write("sub/testlist", "".join(f"{name} 1 {case[0]}\n" for name, case in CASES.items()))
    for name, (_, script, _) in CASES.items():
        mtt.write(f"sub/{name}", f"#!/bin/sh\ntest -f ./{name} || exit 9\n{script}\n")


def statuses(ran):
    return {test.name.removeprefix("sub/"): test.status for test in ran.tests}


def test_verdicts(mtt, suite):
    ran = mtt.run(INI + "merge_stdout_stderr = no\n", "-j", "2")
    assert statuses(ran) == {name: case[2] for name, case in CASES.items()}
    assert ran.result("sub/chatty").reason == "unexpected output: oops"


def test_keys_that_choose_what_is_skipped(mtt, suite):
    keys = "testlist_strict = yes\ntestlist_run_xfail = yes\ntestlist_gpus = cuda\ntestlist_memory = 8\n"
    ran = mtt.run(INI + keys, "-k", "known or big or gpu or extension")
    assert statuses(ran) == {"known": "xfail", "big": "fail", "gpu": "fail", "extension": "skip"}


def test_twins_keep_their_ids_when_the_list_changes(mtt):
    mtt.write("t", "#!/bin/sh\necho No Errors\n")
    mtt.write("testlist", "t 1 env=A=1\n")
    mtt.write("testlist.more", "t 1 env=A=2\nt\n")
    both = mtt.run(INI + "testlist_files = testlist testlist.more testlist.none\n").tests
    assert [test.label for test in both] == ["t np=1 env=A=1", "t np=1 env=A=2", "t np=2"]
    assert [test.id for test in mtt.run(INI + "testlist_files = testlist.more\n").tests] == [t.id for t in both[1:]]


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("t two", "expected a number of processes, not 'two'"),
        ("t 1 resultTest=TestNothing", "'TestNothing' is not a value for resultTest="),
        ("t 1 timeLimit=soon", "'soon' is not a value for timeLimit="),
        ("t 1 env=A", "'A' is not a value for env="),
        (".", "the folder '.' leads back to this list"),
        ("empty", "there is no "),
    ],
)
def test_a_bad_line_is_named(mtt, line, message):
    (mtt.folder / "empty").mkdir()
    mtt.write("testlist", f"# first\n{line}\n")
    ran = mtt.run(INI)
    assert ran.status != 0
    assert f"testlist:2: {message}" in ran.out + ran.err


@pytest.mark.parametrize(("variable", "option"), [("", "--tag-output"), ("MTTPY_TEST_MPICH", "-print-all-exitcodes")])
def test_under_a_real_launcher(mtt, require, variable, option):
    prefix = os.environ.get(variable, f"${variable}") if variable else "/usr"
    require(f"{prefix}/bin/mpicc")
    mtt.write("suite/size.c", C)
    lines = ["size 2 arg=2", "size 2 arg=1", "size 1 arg=5 env=SIZE=1", "size 1 resultTest=TestErrFatal", "unbuilt 1"]
    mtt.write("suite/testlist", "\n".join([*lines, f"size 1 arg=1 resultTest=TestBench mpiexecarg={option}"]))
    ran = mtt.run(f"""
        [MPI get: mpi]
        module = AlreadyInstalled
        alreadyinstalled_dir = {prefix}
        [MPI install: mpi]
        mpi_get = mpi
        module = Analyze::OMPI
        [MPI Details: launcher]
        module = Mpirun
        [Test get: suite]
        module = Copytree
        copytree_directory = suite
        [Test build: suite]
        test_get = suite
        module = Shell
        shell_build_command = MPICH_CC=cc mpicc size.c -o size
        [Test run: suite]
        test_build = suite
        specify_module = Testlist
    """)
    assert [test.status for test in ran.tests] == ["pass", "fail", "pass", "pass", "error", "pass"]
    assert ("-x SIZE" in ran.tests[2].command) == (not variable)
    assert f" {option} /" in ran.tests[5].command


def test_an_exec_starts_a_test_in_its_folder_and_never_a_namesake(mtt):
    mtt.write("testlist", "\ufeffsub\r\n")
    mtt.write("sub/testlist", "good 1\nunbuilt 1\n")
    for program in ("sub/good", "unbuilt"):
        mtt.write(program, "#!/bin/sh\necho No Errors\n")
    ran = mtt.run(INI + "testlist_files = testlist testlist.dpt\n[MPI Details: d]\nexec = env &test_executable()\n")
    assert statuses(ran) == {"good": "pass", "unbuilt": "error"}
    assert "no folder has a test in a list named testlist.dpt" in ran.err
