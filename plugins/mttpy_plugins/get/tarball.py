"""Unpack a local tar archive (plain, gz, bz2 or xz)."""

from __future__ import annotations

from mttpy.api import Failed, Keys, MttError, Script, Source, Step, hookimpl, key, local_path

from .archive import unpacked
from .download import CHECKSUM_KINDS, Checksum, mismatch
from .trees import file_digest


class TarballKeys(Keys):
    tarball_filename: str = key("The archive. A relative path starts beside the INI file.")
    tarball_checksum: Checksum = key(
        "The archive's digest.", default="", aliases=[f"tarball_{kind}" for kind in CHECKSUM_KINDS]
    )
    tarball_version: str = key("Version to report; by default from the file name.", default="")
    tarball_pre_extract: Script = key("Script run before each build's copy is made.", default="")
    tarball_post_extract: Script = key("Script run inside each build's copy.", default="")


@hookimpl
def mtt_mpi_get(step: Step, keys: TarballKeys) -> Source:
    archive = local_path(step.scope, "tarball_filename", keys.tarball_filename)
    if not archive.is_file():
        raise MttError(f"tarball_filename: there is no file {archive}", step.scope.origin("tarball_filename"))
    if keys.tarball_checksum and (problem := mismatch(archive, [keys.tarball_checksum])):
        raise Failed(f"{archive}: {problem}")
    source = unpacked(step, archive, file_digest(archive), archive.name, keys.tarball_version)
    return source._replace(
        pre_copy=keys.tarball_pre_extract,
        post_copy=keys.tarball_post_extract,
        info={"path": str(archive), **source.info},
    )


mtt_test_get = mtt_mpi_get
