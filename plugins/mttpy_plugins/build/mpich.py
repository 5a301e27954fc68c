"""Build and install MPICH, or an MPI derived from it."""

from __future__ import annotations

from pathlib import Path

from mttpy.api import Install, Step, hookimpl, key

from .autotools import PrefixedKeys, install


class MpichKeys(PrefixedKeys, prefix="mpich2_"):
    mpich2_additional_wrapper_ldflags: str = key("Linker flags for the wrapper compilers to add.", default="")
    mpich2_additional_wrapper_libs: str = key("Libraries for the wrapper compilers to add.", default="")
    mpich2_use_all_target: str = key("No effect: see `mpich2_make_target`.", default="")
    mpich2_apply_slurm_patch: str = key("No effect: MPICH supports Slurm as it is.", default="")


@hookimpl
def mtt_mpi_install(step: Step, keys: MpichKeys, prefix: Path) -> Install:
    # MPICH's configure builds these variables into the wrappers.
    added = {"LDFLAGS": keys.mpich2_additional_wrapper_ldflags, "LIBS": keys.mpich2_additional_wrapper_libs}
    flags = {name: f"{step.env.get(name, '')} {value}".strip() for name, value in added.items() if value}
    return install(step.replace(env={**step.env, **flags}), keys.recipe(), prefix, "MPICH")
