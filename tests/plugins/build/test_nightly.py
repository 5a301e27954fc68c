from pathlib import Path

from plugins.get.sites import OPEN_MPI_ENV, STAND_IN_OPEN_MPI, STATUS_C, commit, publish_snapshot, serve

TRIVIAL = "c_{0} cxx_{0} {0}_mpifh {0}_usempi {0}_usempif08"
# What the Perl client ran for nightly.ini, and its verdicts.
PERL = {
    **{f"mpirun -np 2 ./{name}": "pass" for each in ("hello", "ring") for name in TRIVIAL.format(each).split()},
    "mpirun -np 2 tests/good": "pass",
    "mpirun -np 2 tests/bad": "fail",
    "mpirun -np 2 tests/absent": "skip",
    "mpirun -np 1 tests/abort": "pass",
    "mpirun -np 2 tests/abort": "pass",
    "mpirun -np 2 tests/slow": "timeout",
}


def test_a_sites_nightly_gives_the_perl_clients_commands_and_verdicts(mtt, require):
    require("mpirun", "mpicc", "gfortran")
    commit(mtt.folder / "suite", {"status.c": STATUS_C})
    with serve() as site:
        places = f"snapshots={publish_snapshot(site, 'main-1', STAND_IN_OPEN_MPI)}", f"suite={mtt.folder}/suite"
        ran = mtt.run(Path(__file__).with_name("nightly.ini"), *places, env={**OPEN_MPI_ENV, "no_proxy": "*"})
    install = ran.result("gcc").info
    assert install["mpi_type"] == "OMPI"
    built = f"configure CFLAGS=-pipe --enable-debug --prefix={install['prefix']}\nmake all\nmake check\n"
    assert Path(install["prefix"], "calls").read_text() == built
    wanted = {
        command: status for command, status in PERL.items() if "cxx" in install["bindings"] or "cxx" not in command
    }
    assert sorted((test.command, test.status) for test in ran.tests) == sorted(wanted.items())
    assert ran.status == 1
    assert "bad" in next(mtt.scratch.glob("Test_Run-suite-*.txt")).read_text()
