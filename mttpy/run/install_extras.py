"""Files that mttpy puts beside an install."""

from __future__ import annotations

import shlex
import shutil
from collections.abc import Mapping
from pathlib import Path

from mttpy.api import Install, write_atomically
from mttpy.plan.environment import ABSENT

_LAUNCHERS = ("mpirun", "mpiexec", "orterun", "oshrun", "shmemrun")
_COMPILERS = ("cc", "c++", "cxx", "CC", "fort", "f77", "f90")
_MPI_PROGRAMS = (*_LAUNCHERS, *(family + name for family in ("mpi", "osh", "shmem") for name in _COMPILERS))


def hide_other_mpis(folder: Path, install: Install, env: Mapping[str, str]) -> None:
    """An Open MPI built without OpenSHMEM must not pass by way of the system's `oshrun`."""
    lacking = [name for name in _MPI_PROGRAMS if install.prefix and not (install.prefix / "bin" / name).exists()]
    if len(lacking) < len(_MPI_PROGRAMS):  # otherwise it is a library, not an MPI
        for name in (name for name in lacking if shutil.which(name, path=env.get("PATH"))):
            message = shlex.quote(f"error: the MPI under test, in {install.prefix}, has no {name}")
            write_atomically(folder / ABSENT / name, f"#!/bin/sh\necho {message} >&2\nexit 127\n", mode=0o777)


def write_variable_files(folder: Path, install: Install) -> None:
    """For people who want to use the install by hand."""
    if install.prefix:
        root = shlex.quote(str(install.prefix))
        paths = (("PATH", f"{root}/bin"), ("LD_LIBRARY_PATH", f"{root}/lib"))
        texts = {
            "sh": [f"export MPI_ROOT={root}", *(f'export {n}={p}"${{{n}:+:${n}}}"' for n, p in paths)],
            "csh": [f"setenv MPI_ROOT {root}", *(f"setenv {n} {p}`printenv {n} | sed 's/^/:/'`" for n, p in paths)],
            "module": ["#%Module", f"setenv MPI_ROOT {root}", *(f"prepend-path {n} {p}" for n, p in paths)],
        }
        for suffix, lines in texts.items():
            write_atomically(folder / f"mpi_installed_vars.{suffix}", "\n".join(lines) + "\n")
