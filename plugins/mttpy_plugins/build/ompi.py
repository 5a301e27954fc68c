"""Build and install Open MPI."""

from __future__ import annotations

from pathlib import Path

from mttpy.api import Install, Step, hookimpl, write_atomically

from .autotools import PrefixedKeys, install

# Sites' after_each_exec hooks call this, on every node.
_CLEANUP = "#!/bin/sh\n# mttpy has already ended all that the test started; other MPI processes are not its to kill.\n"


class OmpiKeys(PrefixedKeys, prefix="ompi_"):
    pass


@hookimpl
def mtt_mpi_install(step: Step, keys: OmpiKeys, prefix: Path) -> Install:
    installed = install(step, keys.recipe(), prefix, "OMPI")
    write_atomically((installed.prefix or prefix) / "bin" / "mtt_ompi_cleanup.pl", _CLEANUP, mode=0o777)
    return installed
