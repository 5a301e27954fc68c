"""Build nothing: the source is an installed MPI, and is copied to the prefix."""

from __future__ import annotations

import shutil
from pathlib import Path

from mttpy.api import Install, Script, Step, hookimpl, key

from .inspection import CompilerKeys, described, library_path


class CopytreeInstallKeys(CompilerKeys):
    copytree_pre_copy: Script = key("Script run in the source first.", default="")
    copytree_post_copy: Script = key("Script run in the source afterwards.", default="")


@hookimpl
def mtt_mpi_install(step: Step, keys: CopytreeInstallKeys, prefix: Path) -> Install:
    if keys.copytree_pre_copy:
        step.shell(keys.copytree_pre_copy)
    shutil.copytree(step.workdir, prefix, symlinks=True, dirs_exist_ok=True)
    if keys.copytree_post_copy:
        step.shell(keys.copytree_post_copy)
    if (prefix / "bin" / "mpicc").exists():  # a tree that has been moved may no longer work
        probe = step.workdir / "mtt_probe.c"
        probe.write_text("#include <mpi.h>\nint main(void) { MPI_Init(0, 0); return MPI_Finalize(); }\n")
        libraries = library_path(step, prefix)
        step.run(prefix / "bin" / "mpicc", probe.name, "-o", probe.stem, env={"LD_LIBRARY_PATH": libraries})
    return described(step, prefix, keys)
