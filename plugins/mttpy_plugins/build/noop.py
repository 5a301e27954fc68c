"""Build nothing."""

from __future__ import annotations

from mttpy.api import Built, Install, MttError, Source, Step, hookimpl, key, local_path

from .inspection import CompilerKeys, SubdirKeys, described


class NoopKeys(SubdirKeys):
    installdir: str = key("The folder where the executables already are; by default the source.", default="")


@hookimpl
def mtt_mpi_install(step: Step, keys: CompilerKeys, source: Source) -> Install:
    if source.prefix is None:
        return Install(None)
    return described(step, source.prefix, keys)


@hookimpl
def mtt_test_build(step: Step, keys: NoopKeys) -> Built:
    if not keys.installdir:
        return Built(keys.top(step))
    root = local_path(step.scope, "installdir", keys.installdir)
    if not root.is_dir():
        raise MttError(f"installdir: there is no folder {root}", step.scope.origin("installdir"))
    return Built(root)
