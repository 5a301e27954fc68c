"""The Automake module, against `make check` on the same project."""

import re
import subprocess

import pytest

from mttpy.testing import Mtt

AS_MTTPY = {"PASS": "pass", "FAIL": "fail", "XPASS": "fail", "XFAIL": "xfail", "SKIP": "skip", "ERROR": "error"}
STATUSES = {"good": 0, "bad": 1, "skips": 77, "hard": 99, "known": 1, "mended": 0, "known_hard": 99, "known_skips": 77}
FILES = {
    "configure.ac": """
        AC_INIT([suite], [1])
        AC_CONFIG_AUX_DIR([.])
        AC_REQUIRE_AUX_FILE([tap-driver.sh])
        AM_INIT_AUTOMAKE([foreign -Wno-portability])
        AC_PROG_AWK
        AM_CONDITIONAL([NEVER], [false])
        AC_CONFIG_FILES([Makefile plain/Makefile soft/Makefile serial/Makefile tap/Makefile mpi/Makefile own/Makefile])
        AC_OUTPUT
    """,
    "Makefile.am": "SUBDIRS = plain . soft serial tap\nDIST_SUBDIRS = $(SUBDIRS) mpi own\n",
    "plain/Makefile.am": f"""
        TESTS = {" ".join(STATUSES)} setting.sh
        if NEVER
        TESTS += never
        endif
        XFAIL_TESTS = $(filter known%,$(TESTS)) mended
        TEST_EXTENSIONS = .sh
        SH_LOG_COMPILER = /bin/sh
        AM_SH_LOG_FLAGS = -e
        AM_TESTS_ENVIRONMENT = echo hello; WHERE="in $$(basename $$PWD)"; export WHERE;
    """,
    "plain/setting.sh": 'test "$WHERE" = "in plain"\ntest -f "$srcdir/setting.sh"\ntest -f Makefile\n',
    **{f"plain/{name}": f"#!/bin/sh\nexit {status}\n" for name, status in STATUSES.items()},
    "soft/Makefile.am": "TESTS = hard\nDISABLE_HARD_ERRORS = yes\n",
    "soft/hard": "#!/bin/sh\nexit 99\n",
    "serial/Makefile.am": "AUTOMAKE_OPTIONS = serial-tests\nTESTS = old\nXFAIL_TESTS = old\nTESTS_ENVIRONMENT = S=99\n",
    "serial/old": "#!/bin/sh\nexit $S\n",
    "tap/Makefile.am": "TESTS = points.test\nTEST_LOG_DRIVER = $(SHELL) $(top_srcdir)/tap-driver.sh\n",
    "tap/points.test": "#!/bin/sh\necho 1..2; echo ok 1 first; echo not ok 2 second\n",
    "own/Makefile.am": """
        TESTS = exported limited todo.test status.test
        XFAIL_TESTS = status.test
        export MODE = strict
        AM_TESTS_ENVIRONMENT = ulimit -n 50;
        TEST_LOG_DRIVER = $(SHELL) $(top_srcdir)/tap-driver.sh
    """,
    "own/exported": '#!/bin/sh\ntest "$MODE $NPROCS $API_TOKEN" = "strict 4 hunter2hunter2"\n',
    "own/limited": "#!/bin/sh\ntest $(ulimit -n) = 50\n",
    "own/todo.test": "#!/bin/sh\necho 1..1; echo 'ok 1 early # TODO'\n",
    "own/status.test": "#!/bin/sh\necho 1..1; echo not ok 1 known; exit 1\n",
    "mpi/Makefile.am": "TESTS = ranks\nNPROCS ?= 2\nLOG_COMPILER = mpirun -np $(NPROCS)\n",
    "mpi/ranks": '#!/bin/sh\ntest "$OMPI_COMM_WORLD_SIZE" = 2\n',
}


@pytest.fixture(scope="module")
def build(tmp_path_factory, require):
    """Configured in a folder of its own, so that the scripts stay in the source."""
    require("autoreconf", "automake", "make")
    source = Mtt(tmp_path_factory.mktemp("automake"))
    for name, text in FILES.items():
        source.write(name, text)
    script = "autoreconf -i && mkdir build && cd build && ../configure"
    subprocess.run(script, shell=True, cwd=source.folder, check=True, capture_output=True)
    return source.folder / "build"


def ini(build, keys=""):
    return f"""\
[Test get: suite]
module = Noop
[Test build: suite]
test_get = suite
module = Noop
installdir = {build}
[Test run: suite]
test_build = suite
specify_module = Automake
{keys}
"""


def test_verdicts_are_those_of_make_check(mtt, build):
    expected = {}
    for folder in ("plain", "soft", "serial"):
        said = subprocess.run(["make", "check"], cwd=build / folder, capture_output=True, text=True).stdout
        for word, name in re.findall(r"^([A-Z]+): (\S+)$", said, re.MULTILINE):
            expected[f"{folder}/{name}"] = AS_MTTPY[word]
    assert len(expected) == len(STATUSES) + 3
    assert expected["plain/setting.sh"] == "pass"
    expected |= {"tap/points.test": "fail", "first": "pass", "second": "fail"}
    ran = mtt.run(ini(build))
    assert {test.name: test.status for test in ran.tests} == expected
    assert ran.result("plain/mended").reason == "it passed, but is in XFAIL_TESTS"
    assert set(ran.result("plain/good").env) == {"WHERE", "srcdir", "PWD", "MTT_TEST_EXECUTABLE", "MTT_TEST_NP"}


def test_the_inis_launcher_replaces_the_makefiles(mtt, build, require):
    require("mpirun")
    launcher = "[MPI Details: launcher]\nmodule = Mpirun\n"
    (test,) = mtt.run(ini(build, "automake_in = mpi")).tests
    assert (test.np, test.status, test.command) == (2, "pass", "mpirun -np 2 ../../mpi/ranks")
    as_in_the_serial_harness = "automake_arguments = LOG_COMPILER= 'TESTS_ENVIRONMENT=A=1 mpirun -np 2'"
    (test,) = mtt.run(ini(build, f"automake_in = mpi\n{as_in_the_serial_harness}") + launcher).tests
    assert (test.np, test.status, test.command.count("mpirun"), test.env["A"]) == (2, "pass", 1, "1")
    tests = mtt.run(ini(build, "automake_in = mpi\nnp = &enumerate(1, 2)") + launcher).tests
    assert [(test.np, test.status) for test in tests] == [(1, "fail"), (2, "pass")]


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ("automake_in = nowhere", "test.ini:10: there is no Makefile in"),
        ("automake_arguments = LOG_DRIVER=./own", "has a test driver that mttpy does not know: ./own"),
        ("automake_arguments = 'TESTS=$(error broken)'", "broken"),
    ],
)
def test_what_cannot_be_listed_is_an_error(mtt, build, keys, message):
    ran = mtt.run(ini(build, keys))
    assert ran.status == 1
    assert message in ran.out


def test_all_that_make_does_around_a_test_counts(mtt, build):
    ran = mtt.run(ini(build, "automake_in = own\nautomake_arguments = NPROCS=4"), env={"API_TOKEN": "hunter2hunter2"})
    assert {test.name: test.status for test in ran.tests if not test.parent} == {
        "own/exported": "pass",
        "own/limited": "pass",
        "own/todo.test": "fail",
        "own/status.test": "fail",
    }
    wrapped = mtt.run(ini(build, "automake_in = plain\nautomake_arguments = TESTS=good TESTS_ENVIRONMENT=false"))
    assert wrapped.result("plain/good").status == "fail"
