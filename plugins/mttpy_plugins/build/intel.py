"""Build the Intel suite of Open MPI's test collection."""

from __future__ import annotations

from mttpy.api import Built, Failed, Install, Keys, Step, hookimpl, key, parse_lines, write_atomically

from .autotools import Arguments
from .inspection import has_binding


class IntelKeys(Keys):
    intel_ompi_tests_buildfile: str = key("The suite's list of tests to build.", default="all_tests_no_perf")
    intel_ompi_tests_make_arguments: Arguments = key("Arguments for make.", default=())
    intel_ompi_tests_cflags: str = key("CFLAGS.", default="")
    intel_ompi_tests_fflags: str = key("FFLAGS.", default="")


@hookimpl
def mtt_test_build(step: Step, keys: IntelKeys, mpi: Install | None) -> Built:
    listing = step.workdir / keys.intel_ompi_tests_buildfile
    if not listing.is_file():
        raise Failed(f"the suite has no file {keys.intel_ompi_tests_buildfile}")
    tests = parse_lines(listing.read_text(errors="replace"))
    if not has_binding(mpi, "mpifh"):
        tests = tuple(test for test in tests if not test.endswith("_f"))
        write_atomically(listing, "".join(f"{test}\n" for test in tests))
    if not tests:
        raise Failed(f"{listing.name} lists no test that this MPI can build")
    flags = {"CFLAGS": keys.intel_ompi_tests_cflags, "FFLAGS": keys.intel_ompi_tests_fflags}
    make = ("make", *keys.intel_ompi_tests_make_arguments)
    step.run(*make, "clean")
    variables = [f"{name}={value}" for name, value in flags.items() if value]
    try:
        step.run(*make, "jcompile", f"FILE={keys.intel_ompi_tests_buildfile}", *variables)
    except Failed as error:
        return Built(step.workdir, error=error)
    return Built(step.workdir)
