"""Build nothing: describe the MPI that AlreadyInstalled found."""

from __future__ import annotations

from mttpy.api import ConfigError, Install, Source, Step, hookimpl

from .inspection import CompilerKeys, described


@hookimpl
def mtt_mpi_install(step: Step, keys: CompilerKeys, source: Source) -> Install:
    if source.prefix is None:
        message = "this module builds nothing, so its MPI get must have `module = AlreadyInstalled`"
        raise ConfigError(message, step.scope.origin("module"))
    return described(step, source.prefix, keys, source.info.get("mpi_type", ""))
