"""Configure and build with CMake: a test suite, against the MPI under test, or an MPI or library to install."""

from __future__ import annotations

import shlex
from pathlib import Path

from mttpy.api import Built, Failed, Install, Step, Words, hookimpl, key

from .inspection import CompilerKeys, SubdirKeys, described

_FOLDER = "cmake-build"


class CMakeKeys(CompilerKeys, SubdirKeys):
    cmake_build_type: str = key("`CMAKE_BUILD_TYPE`. By default the project's own choice.", default="")
    cmake_options: Words = key("More arguments for the configure step, such as `-DNAME=value -G Ninja`.", default=())
    cmake_targets: Words = key("What to build. By default all.", default=())
    cmake_jobs: int | None = key("How many files to compile at once. By default CMake's choice.", default=None)


@hookimpl
def mtt_test_build(step: Step, keys: CMakeKeys, mpi: Install | None) -> Built:
    hints = []
    if mpi and mpi.prefix:
        hints.append(f"-DMPI_HOME={mpi.prefix}")
    folder = _configure(step, keys, hints)
    info = {"configure_arguments": shlex.join(keys.cmake_options)}
    try:
        _build(step, keys, folder)
    except Failed as error:
        return Built(folder, info, error)
    return Built(folder, info)


@hookimpl
def mtt_mpi_install(step: Step, keys: CMakeKeys, prefix: Path) -> Install:
    folder = _configure(step, keys, ["-DCMAKE_INSTALL_LIBDIR=lib", f"-DCMAKE_INSTALL_PREFIX={prefix}"])
    _build(step, keys, folder)
    step.run("cmake", "--install", folder)
    if not any(prefix.glob("*")):  # or else its tests would run with whatever PATH holds
        raise Failed(f"the build installed nothing in {prefix}")
    return described(step, prefix, keys, configure_arguments=shlex.join(keys.cmake_options))


def _configure(step: Step, keys: CMakeKeys, options: list[str]) -> Path:
    """Returns the build tree."""
    folder = step.workdir / _FOLDER
    if keys.cmake_build_type:
        options = [*options, f"-DCMAKE_BUILD_TYPE={keys.cmake_build_type}"]
    step.run("cmake", "-S", keys.top(step), "-B", folder, *options, *keys.cmake_options)
    return folder


def _build(step: Step, keys: CMakeKeys, folder: Path) -> None:
    """It goes on after an error, so that one test that does not compile costs no other."""
    options = []
    if keys.cmake_jobs:
        options += ["--parallel", str(keys.cmake_jobs)]
    if keys.cmake_targets:
        options += ["--target", *keys.cmake_targets]
    keep_going = ["-k"]
    if (folder / "build.ninja").exists():
        keep_going = ["-k", "0"]
    step.run("cmake", "--build", folder, *options, "--", *keep_going)
