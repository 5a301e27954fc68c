"""Use an MPI that is installed already."""

from __future__ import annotations

import os
import shutil
from collections.abc import Sequence
from pathlib import Path

from mttpy.api import Keys, MttError, Source, Step, did_you_mean, hookimpl, key, local_path

from ..build.inspection import identify
from ..specify.simple import in_container_mode
from .trees import content_digest

_ON_PATH = ("mpicc", "mpiexec", "mpirun", "oshcc", "oshrun")
# An installation's own files, as opposed to the rest of a shared prefix such as /usr.
_PROGRAMS = ("mpi", "osh", "shmem", "ompi", "orte", "opal", "prte", "prun", "hydra", "ucx_", "fi_")
_LIBRARIES = ("libmpi", "liboshmem", "libopen-", "libsma", "libucp.", "libfabric.")
_SETTINGS = ("include/mpi.h", "include/shmem.h", "etc/openmpi-mca-params.conf", "share/openmpi/*-wrapper-data.txt")


class AlreadyInstalledKeys(Keys):
    alreadyinstalled_dir: str = key("The installation's prefix; by default that of the MPI on PATH.", default="")
    alreadyinstalled_program: str = key("Without a folder: the program to look for on PATH.", default="")
    alreadyinstalled_mpi_type: str = key("OMPI, MPICH, MVAPICH, ...; by default the MPI is asked.", default="")
    alreadyinstalled_version: str = key("Version to report; by default the MPI is asked.", default="")


@hookimpl
def mtt_mpi_get(step: Step, keys: AlreadyInstalledKeys) -> Source:
    named = keys.alreadyinstalled_dir
    if in_container_mode(step.env) and os.path.isabs(named) and not os.path.exists(named):
        return _in_container(step, keys)
    if keys.alreadyinstalled_dir:
        prefix = _named(step, keys.alreadyinstalled_dir)
        files = _own_files(prefix)
    else:
        program = _on_path(step, [keys.alreadyinstalled_program] if keys.alreadyinstalled_program else _ON_PATH)
        prefix = program.parent.resolve().parent
        files = [program, *_own_files(prefix)]
    if not files:
        message = f"alreadyinstalled_dir: there is no MPI in {prefix} (no bin/mpicc, bin/mpirun or lib/libmpi)"
        raise MttError(message, step.scope.origin("alreadyinstalled_dir"))
    step.write(f"using the installation in {prefix}")
    if step.scope.has("alreadyinstalled_dir") and not keys.alreadyinstalled_dir:
        step.notes.append(f"alreadyinstalled_dir is empty, so this is the MPI on PATH: {prefix}")
    files += [path for pattern in _SETTINGS for path in prefix.glob(pattern) if path.is_file()]
    real_files = sorted({path.resolve() for path in files})
    kind, version = identify(step, prefix)
    return Source(
        path=None,
        identity=f"{content_digest(step, {path: path for path in real_files})} {prefix}",
        version=keys.alreadyinstalled_version or version or "unknown",
        prefix=prefix,
        changed=max(path.stat().st_mtime for path in real_files),
        info={"path": str(prefix), "mpi_type": kind or keys.alreadyinstalled_mpi_type},
    )


mtt_test_get = mtt_mpi_get


def _in_container(step: Step, keys: AlreadyInstalledKeys) -> Source:
    """Nothing shows whether it has changed, so it counts as new in each run."""
    prefix = Path(keys.alreadyinstalled_dir)
    step.notes.append(f"MTT_CONTAINER_MODE is set, so {prefix} is taken to be in the container")
    return Source(
        path=None,
        identity=f"{step.log} {prefix}",
        version=keys.alreadyinstalled_version or "unknown",
        prefix=prefix,
        info={"path": str(prefix), "mpi_type": keys.alreadyinstalled_mpi_type},
    )


def _on_path(step: Step, names: Sequence[str]) -> Path:
    for name in names:
        if found := shutil.which(name, path=step.env.get("PATH", "")):
            return Path(found)
    raise MttError(f"there is no {' or '.join(names)} on PATH", step.scope.origin("alreadyinstalled_program"))


def _named(step: Step, text: str) -> Path:
    prefix = local_path(step.scope, "alreadyinstalled_dir", text)
    if not prefix.is_dir():
        hint = did_you_mean(prefix.name, (path.name for path in prefix.parent.glob("*/")))
        message = f"alreadyinstalled_dir: there is no folder {prefix}{hint}"
        raise MttError(message, step.scope.origin("alreadyinstalled_dir"))
    if prefix.name == "bin" and not (prefix / "bin").is_dir():
        return prefix.parent
    return prefix


def _own_files(prefix: Path) -> list[Path]:
    libraries = [prefix / "lib", prefix / "lib64", prefix / "lib/release", *prefix.glob("lib/*-linux-gnu*")]
    files = _files_starting_with(prefix / "bin", _PROGRAMS)
    for folder in libraries:
        files += _files_starting_with(folder, _LIBRARIES)
        files += _files_starting_with(folder / "openmpi", ("mca_",))
    return files


def _files_starting_with(folder: Path, starts: tuple[str, ...]) -> list[Path]:
    """Static libraries are left out."""
    if not folder.is_dir():
        return []
    names = [name for name in os.listdir(folder) if name.startswith(starts) and not name.endswith(".a")]
    return [folder / name for name in names if (folder / name).is_file()]
