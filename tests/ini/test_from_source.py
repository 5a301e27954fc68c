"""`pkg=scm` on Debian's source packages, made into local repositories.

MTTPY_TEST_VERIFIER (a clone of tests-mellanox) and MTTPY_TEST_OSU (a tarball) add the outside suites.
"""

import os
import platform

import pytest

from plugins.launch.ranks import LOOPBACK
from support import debian_repository

UCX_OPTIONS = "--enable-compiler-opt=0 --disable-numa --without-verbs --without-rdmacm --without-cuda --without-rocm"
OMPI_OPTIONS = (
    "CFLAGS=-O0 --disable-dependency-tracking --disable-mpi-fortran --disable-io-romio --without-verbs --without-ofi"
    f" --with-pmix=/usr/lib/{platform.machine()}-linux-gnu/pmix2 --with-hwloc=/usr --with-libevent=/usr"
    " --enable-mca-no-build=btl-uct,coll-han,coll-adapt,topo-treematch"
)
# All of the outside suites would spin for an hour.
SOME = "not (oshmem_test or osu_oshm) or heap=mmap and transport=sm and (task=basic or task=lock or osu_oshm)"


@pytest.mark.slow
def test_the_stack_is_built_from_git_and_passes(mtt, require):
    require("apt-get", "dpkg-source", "autoreconf", "libtoolize", "flex")
    overrides = {
        "pkg": "scm",
        "ucx_url": debian_repository(mtt.folder / "ucx", "ucx"),
        "ompi_url": debian_repository(mtt.folder / "ompi", "openmpi"),
        "ucx_branch": "debian",
        "ompi_branch": "debian",
        "ucx_options": UCX_OPTIONS,
        "ompi_options": OMPI_OPTIONS,
        "outside_suites": 0,
    }
    verifier, osu = os.environ.get("MTTPY_TEST_VERIFIER"), os.environ.get("MTTPY_TEST_OSU")
    if verifier and osu:
        overrides |= {"outside_suites": 1, "verifier_url": verifier, "osu_url": f"file://{osu}"}
    words = [f'{name}="{value}"' for name, value in overrides.items()]
    ran = mtt.wait(mtt.start("mtt_ucx_oshmem.ini", *words, "-k", SOME, env=LOOPBACK), timeout=3 * 3600)

    products = [result for result in ran.results if result.phase != "test_run"]
    assert {result.status for result in products} == {"pass"}, ran.out + ran.err
    assert {result.name for result in products if result.phase == "mpi_install"} == {"ucx", "ompi"}
    ours = [test for test in ran.tests if test.section in ("Test run: data", "Test run: latency")]
    assert len(ours) >= 24
    assert {(test.status, test.mpi) for test in ours} == {("pass", "ompi")}, ran.out
    assert all(test.command.startswith(str(mtt.scratch)) for test in ours)
    if verifier and osu:
        assert {"Test run: verifier", "Test run: osu"} <= {test.section for test in ran.tests if test.status == "pass"}
