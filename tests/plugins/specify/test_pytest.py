"""The Pytest module, with real pytest."""

import sys

import pytest

INI = f"[Test run: suite]\nspecify_module = Pytest\npytest_python = {sys.executable}\ntimeout = 2m\n"
MPIRUN = "np = 2\n[MPI Details: launcher]\nmodule = Mpirun\n"
ALONE = """
    import pytest

    @pytest.fixture
    def spoilt():
        yield
        raise OSError("cannot tidy up")

    def test_good(): pass
    def test_bad(): assert 1 == 2
    def test_teardown(spoilt): pass
    def test_skips(): pytest.skip("no GPU")
    @pytest.mark.xfail
    def test_known(): assert False
    @pytest.mark.xfail
    def test_mended(): pass
    @pytest.mark.xfail(strict=True)
    def test_strict(): pass
"""
RANKS = """
    import os, pytest
    rank = int(os.environ.get("OMPI_COMM_WORLD_RANK", 0))

    @pytest.mark.parametrize("text", ["a b;c"])
    def test_all(text): pass
    def test_one_fails(): assert rank == 0, "not the root"
    def test_one_skips():
        if rank: pytest.skip("only the root")
    def test_one_leaves():
        if rank: os._exit(0)
"""


@pytest.fixture(autouse=True)
def without_other_plugins(mtt):
    mtt.env["PYTEST_DISABLE_PLUGIN_AUTOLOAD"] = "1"


def statuses(ran):
    return {test.name.rpartition("::")[2]: test.status for test in ran.tests}


@pytest.mark.parametrize("launch", ["test", "file"])
def test_outcomes(mtt, launch):
    mtt.write("test_a.py", ALONE)
    mtt.write("test_broken.py", "import not_there\n")
    mtt.write("test_skipped.py", "import pytest\npytest.importorskip('not_there')\n")
    ran = mtt.run(f"{INI}np = 1\npytest_launch = {launch}\n", "-j", "2")
    found = statuses(ran)
    assert found.pop("test_a.py", "fail") == "fail"
    assert found == {
        "test_good": "pass",
        "test_bad": "fail",
        "test_teardown": "error",
        "test_skips": "skip",
        "test_known": "xfail",
        "test_mended": "xpass",
        "test_strict": "fail",
        "test_broken.py": "error",
        "test_skipped.py": "skip",
    }
    assert ran.result("test_a.py::test_bad").reason == "assert 1 == 2"


def test_every_rank_counts(mtt, require):
    require("mpirun")
    mtt.write("test_ranks.py", RANKS)
    ran = mtt.run(INI + MPIRUN)
    assert {test.name.rpartition("::")[2]: (test.status, test.reason) for test in ran.tests} == {
        "test_all[a b;c]": ("pass", ""),
        "test_one_fails": ("fail", "fail on rank 1, pass on rank 0: AssertionError: not the root"),
        "test_one_skips": ("pass", "pass on rank 0, skip on rank 1"),
        "test_one_leaves": ("error", "pass on rank 0, no outcome on rank 1"),
    }


@pytest.mark.parametrize("launch", ["test", "file"])
def test_files_that_skip_themselves_by_the_number_of_ranks(mtt, require, launch):
    require("mpirun")
    text = """
        import os, pytest
        if os.environ.get("OMPI_COMM_WORLD_SIZE", "1") != "{}":
            pytest.skip("wrong size", allow_module_level=True)
        def test_{}(): pass
    """
    mtt.write("test_1.py", text.format(1, "serial"))
    mtt.write("test_2.py", text.format(2, "parallel"))
    found = statuses(mtt.run(f"{INI}pytest_launch = {launch}\n{MPIRUN}"))
    skipped = {"test": "test_serial", "file": "test_1.py"}[launch]
    assert found == {skipped: "skip", "test_parallel": "pass", "test_2.py": "pass"}


def test_ranks_that_each_believe_to_be_alone_are_an_error(mtt, require):
    """With a stand-in for an mpi4py that was built against another MPI."""
    require("mpirun")
    mtt.write(
        "mpi4py/MPI.py", "Is_initialized = lambda: 1\nIs_finalized = bool\nclass COMM_WORLD: Get_size = lambda: 1\n"
    )
    mtt.write("mpi4py/__init__.py", "")
    mtt.write("test_a.py", "from mpi4py import MPI\ndef test_good(): pass\n")
    (test,) = mtt.run(INI + MPIRUN).tests
    assert (test.status, test.cause) == ("error", "wrong_mpi")


def test_a_crash_at_exit_fails_a_test_that_passed(mtt):
    mtt.write("test_a.py", "import atexit, os\ndef test_good(): atexit.register(os.abort)\n")
    (test,) = mtt.run(f"{INI}np = 1\ncorefile_size_limit = 0\n").tests
    assert (test.status, test.cause) == ("fail", "signal")


def test_a_crash_leaves_no_test_of_its_file_unreported(mtt):
    mtt.write("test_a.py", "import os\ndef test_1(): pass\ndef test_2(): os._exit(0)\ndef test_3(): pass\n")
    ran = mtt.run(f"{INI}np = 1\npytest_launch = file\n")
    assert statuses(ran) == {"test_1": "pass", "test_2": "error", "test_3": "error", "test_a.py": "fail"}


def test_choosing_from_another_folder(mtt):
    mtt.write("pytest.ini", "[pytest]\n")
    mtt.write("sub/test_a.py", ALONE)
    mtt.write("sub/test_b.py", ALONE)
    ran = mtt.run(f"{INI}np = 1\nwdir = sub\npytest_in = test_b.py\npytest_arguments = -k 'good or nothing'\n")
    assert [(test.name, test.status) for test in ran.tests] == [("test_b.py::test_good", "pass")]


def test_a_suite_that_cannot_be_listed_says_why(mtt):
    mtt.write("conftest.py", "import not_there\n")
    ran = mtt.run(INI)
    assert ran.status == 1
    assert "cannot list the tests" in ran.out and "not_there" in ran.out


def test_only_the_named_test_runs_whatever_its_id_and_the_suites_options(mtt):
    mtt.write("pytest.ini", "[pytest]\naddopts = tests\n")
    text = "import pytest\n@pytest.mark.parametrize('x', ['\"$a\"', 'b'])\ndef test_p(x): assert x != 'b'\n"
    mtt.write("tests/test_a.py", text)
    ran = mtt.run(f"{INI}np = 1\n[MPI Details: d]\nexec = &test_executable() &test_argv()\n")
    assert statuses(ran) == {'test_p["$a"]': "pass", "test_p[b]": "fail"}


def test_a_file_that_ends_early_or_is_named_twice_loses_no_test(mtt):
    mtt.write("test_a.py", "import pytest\ndef test_1(): pass\ndef test_2(): pytest.exit('', 0)\ndef test_3(): pass\n")
    ran = mtt.run(f"{INI}np = 1\npytest_launch = file\npytest_in = test_a.py::test_1 .\n")
    assert statuses(ran) == {"test_1": "pass", "test_2": "error", "test_3": "error", "test_a.py": "fail"}
