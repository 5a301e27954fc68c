"""Files that mttpy puts beside an install."""

from __future__ import annotations

import shlex
import shutil
from collections.abc import Mapping, Sequence
from pathlib import Path

from mttpy.api import Install, Launcher, write_atomically
from mttpy.plan.environment import ABSENT


def hide_other_mpis(folder: Path, install: Install, env: Mapping[str, str], launchers: Sequence[Launcher]) -> None:
    """An MPI that was built without some launcher or compiler must not pass by way of the system's."""
    if install.prefix is None:
        return
    programs = [name for each in launchers if each.compilers for name in (*each.programs, *each.compilers)]
    lacking = [name for name in programs if not (install.prefix / "bin" / name).exists()]
    if lacking == programs:  # it is a library, not an MPI
        return
    for name in lacking:
        if shutil.which(name, path=env.get("PATH")):
            message = shlex.quote(f"error: the MPI under test, in {install.prefix}, has no {name}")
            write_atomically(folder / ABSENT / name, f"#!/bin/sh\necho {message} >&2\nexit 127\n", mode=0o777)


def write_variable_files(folder: Path, install: Install) -> None:
    """For people who want to use the install by hand."""
    if install.prefix is None:
        return
    root = shlex.quote(str(install.prefix))
    texts = {
        "sh": f"export MPI_ROOT={root}\n",
        "csh": f"setenv MPI_ROOT {root}\n",
        "module": f"#%Module\nsetenv MPI_ROOT {root}\n",
    }
    for name, path in (("PATH", f"{root}/bin"), ("LD_LIBRARY_PATH", f"{root}/lib")):
        texts["sh"] += f'export {name}={path}"${{{name}:+:${name}}}"\n'
        texts["csh"] += f"setenv {name} {path}`printenv {name} | sed 's/^/:/'`\n"
        texts["module"] += f"prepend-path {name} {path}\n"
    for suffix, text in texts.items():
        write_atomically(folder / f"mpi_installed_vars.{suffix}", text)
