"""What an installed MPI can build and run on this host."""

from __future__ import annotations

import shutil
import tempfile
from collections.abc import Mapping
from pathlib import Path
from typing import NamedTuple

from mttpy.api import MttError, call_tool

USE_CC = {"OMPI_CC": "cc", "OSHMEM_CC": "cc", "MPICH_CC": "cc"}

_C = "#include <mpi.h>\nint main(void) { return MPI_Finalize(); }\n"
_FORTRAN = "program p\n{}\ninteger e\ncall MPI_Finalize(e)\nend\n"
# For each language of the Trivial suite: its compiler, and a file that it must be able to build.
_PROBES = {
    "c": ("mpicc", "probe.c", _C),
    "c++": ("mpicxx", "probe.cc", _C),
    "mpifh": ("mpifort", "probe.f90", _FORTRAN.format("include 'mpif.h'")),
    "usempi": ("mpifort", "probe.f90", _FORTRAN.format("use mpi")),
    "usempif08": ("mpifort", "probe.f90", _FORTRAN.format("use mpi_f08")),
}


class Found(NamedTuple):
    lack: str = ""  # why no MPI program can be built and run
    kind: str = "OMPI"
    needs_cc: bool = False


def look(programs: Path, env: Mapping[str, str]) -> Found:
    """`programs` is the folder of its mpicc."""
    launcher = shutil.which("mpirun", path=programs) or shutil.which("mpiexec", path=programs)
    if not launcher:
        return Found("no mpirun or mpiexec beside its mpicc")
    needs_cc = not _builds("c", programs, env)
    if needs_cc and not _builds("c", programs, {**env, **USE_CC}):
        return Found("an mpicc that cannot build an MPI program (is there a C compiler?)")
    kind = "MPICH" if "hydra" in Path(launcher).resolve().name else "OMPI"
    return Found(kind=kind, needs_cc=needs_cc)


def languages(programs: Path, env: Mapping[str, str]) -> list[str]:
    """Of an MPI that `look` has found to build C."""
    return [name for name in _PROBES if name == "c" or _builds(name, programs, env)]


def _builds(language: str, programs: Path, env: Mapping[str, str]) -> bool:
    compiler, name, text = _PROBES[language]
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, name).write_text(text)
        try:
            call_tool(str(programs.absolute() / compiler), f"{folder}/{name}", "-o", f"{folder}/probe", env=env)
        except MttError:
            return False
    return True
