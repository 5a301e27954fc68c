"""The shipped mtt_ucx_oshmem.ini on real Open MPI."""

import subprocess
from pathlib import Path

import pytest

from plugins.launch.ranks import AS_ROOT, LOOPBACK, mpi_prefix

INI = "mtt_ucx_oshmem.ini"
SUITE = Path(__file__).parents[2] / "ini/oshmem"
SAMPLE = ("-k", "latency and heap=mmap")


@pytest.fixture(autouse=True)
def stack(mtt, require):
    require("oshrun", "oshcc", "ucx_info", "ucx_perftest", "make")
    mtt.env |= LOOPBACK


def check(ran, least):
    passes = [test for test in ran.tests if test.status == "pass"]
    assert ran.status == 0 and len(passes) >= least, ran.out + ran.err
    assert ran.err == ""
    assert all(test.metrics for test in passes if test.name in ("latency", "ucx_perftest"))
    assert (ran.scratch / "report.html").exists()
    return passes


def test_on_a_workstation(mtt):
    passes = check(mtt.run(INI), 24)
    assert {test.params.get("transport") for test in passes} >= {"sm", "tcp"}
    assert {test.params.get("heap") for test in passes} >= {"mmap", "sysv"}
    assert len({test.name for test in passes}) >= 7


def test_open_mpi_5_on_a_workstation(mtt, require):
    check(mtt.run(INI, f"mpi_home={mpi_prefix('ompi5', require)}", *SAMPLE), 2)


@pytest.mark.parametrize(
    ("mpi", "wrapper", "only", "least"),
    [
        ("system", "oshrun", SAMPLE, 2),
        ("ompi5", "srun", SAMPLE, 2),
        *(
            pytest.param(mpi, wrapper, (), 24, marks=pytest.mark.slow)
            for mpi in ("system", "ompi5")
            for wrapper in ("oshrun", "srun")
        ),
    ],
)
def test_on_two_nodes(mtt, slurm, require, mpi, wrapper, only, least):
    overrides = (f"wrapper={wrapper}", f"mpi_home={mpi_prefix(mpi, require)}")
    ran = mtt.command("submit", "-f", INI, "-s", mtt.scratch, "-N", "2", "--wait", *overrides, *only, env=slurm)
    launches = [test for test in check(ran, least) if "heap" in test.params]
    assert {Path(test.command.split()[0]).name for test in launches} == {wrapper}
    assert {len(test.hosts) for test in launches} == {1, 2}


def test_a_mistyped_pkg_fails(mtt):
    ran = mtt.run(INI, "pkg=scmm")
    assert (
        ran.status == 1 and "pkg must be installed or scm" in Path(ran.result("before_mtt_start_exec").log).read_text()
    )


def test_the_suite_notices_lost_data(mtt):
    lossy = mtt.write(
        "lossy.h", "#include <shmem.h>\n#define shmem_long_put(to, from, n, pe) shmem_long_put(to, from, n - 1, pe)\n"
    )
    program = mtt.folder / "put_get"
    subprocess.run(["oshcc", "-include", lossy, SUITE / "put_get.c", "-o", program], check=True)
    argv = ["oshrun", "-n", "1", "--mca", "memory", "^patcher", program]
    ended = subprocess.run(argv, env=mtt.env | AS_ROOT, capture_output=True, text=True, cwd=mtt.folder)
    assert ended.returncode and "remote[i] is 0" in ended.stderr
