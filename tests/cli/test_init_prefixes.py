"""`mttpy init PREFIX...`, and the shipped mpi_suites.ini that it copies."""

import os

import pytest

from plugins.launch.ranks import AS_ROOT
from support import commit

HELLO = '#include <mpi.h>\n#include <stdio.h>\nint main() { MPI_Init(0, 0); puts("No Errors"); return MPI_Finalize(); }'


@pytest.fixture
def mpich(require):
    prefix = os.environ.get("MTTPY_TEST_MPICH", "$MTTPY_TEST_MPICH")
    require("/usr/bin/mpicc", f"{prefix}/bin/mpicc")
    return prefix


@pytest.fixture
def own_suite(mtt):
    """Arguments that put a small suite in place of MPICH's, and leave out the others."""
    mtt.write("suite/test/mpi/autogen.sh", "#!/bin/sh\n")
    mtt.write("suite/test/mpi/configure", "#!/bin/sh\n")
    mtt.write("suite/test/mpi/own/Makefile", "CC = mpicc\nhello:\n")
    mtt.write("suite/test/mpi/own/hello.c", HELLO)
    mtt.write("suite/test/mpi/own/testlist", "hello 1\n")
    revision = commit(mtt.folder / "suite", "a suite")
    source = (f"scm_url={mtt.folder}/suite", f"scm_rev={revision}")
    return (*source, "mpich_folders=own", "Test.*(sos|mpi4py):skip_section=yes")


def launchers(ran):
    assert ran.status == 0, ran.out + ran.err
    return sorted(test.command.split()[0] for test in ran.tests if test.status == "pass")


def test_the_file_runs_a_suite_on_each_mpi(mtt, mpich, own_suite):
    assert "Wrote two.ini, which runs public suites on usr, mpich." in mtt.command("init", "/usr", "two.ini", mpich).out
    checked = mtt.command("check", "-f", "two.ini")
    assert (checked.status, checked.err) == (0, "")
    assert launchers(mtt.run("two.ini", *own_suite)) == sorted(["/usr/bin/mpirun", f"{mpich}/bin/mpirun"])


def test_the_shipped_file_takes_prefixes(mtt, mpich, own_suite):
    ran = mtt.run("mpi_suites.ini", f'prefixes="/usr {mpich}"', *own_suite, env={"MPICH_CC": "cc", **AS_ROOT})
    assert launchers(ran) == sorted(["/usr/bin/mpirun", f"{mpich}/bin/mpirun"])


def test_openshmem_tests_are_built_only_for_an_mpi_that_has_it(mtt, mpich, own_suite, require):
    require("/usr/bin/oshcc")
    others = "Test.*(mpich|mpi4py):skip_section=yes"
    ran = mtt.run("mpi_suites.ini", f'prefixes="/usr {mpich}"', *own_suite[:2], others, "autogen_command=false")
    builds = [result for result in ran.results if result.section == "Test build: sos"]
    assert {build.params["prefix"]: build.status for build in builds} == {"/usr": "fail", mpich: "skip"}


def test_mpis_get_names_of_their_own(mtt, mpich):
    for link in ("old/mpi", "new/mpi", "mpich/5.0"):
        (mtt.folder / link).parent.mkdir()
        (mtt.folder / link).symlink_to(mpich)
    assert "on mpi, new-mpi, mpich-5.0." in mtt.command("init", "old/mpi", "new/mpi/bin", "mpich/5.0", "old/mpi/").out


@pytest.mark.parametrize(
    ("arguments", "message"),
    [(["opt/ompi-5.0"], "there is no folder opt/ompi-5.0"), (["opt"], "has no bin/mpicc"), (["a", "b"], "only one")],
)
def test_a_wrong_prefix_writes_nothing(mtt, arguments, message):
    (mtt.folder / "opt").mkdir()
    ran = mtt.command("init", *arguments)
    assert ran.status == 2
    assert message in ran.err
    assert [path.name for path in mtt.folder.rglob("*")] == ["opt"]
