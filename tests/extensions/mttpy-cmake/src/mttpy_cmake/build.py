"""Configure and build a test suite with CMake, against the MPI under test."""

from typing import Literal

from mttpy.api import Built, Install, Keys, Step, Words, hookimpl, key


class CMakeKeys(Keys):
    cmake_build_type: Literal["Debug", "Release", "RelWithDebInfo"] = key("CMAKE_BUILD_TYPE.", default="Release")
    cmake_options: Words = key("More arguments for the configure step, such as -DNAME=value.", default=())
    cmake_jobs: int = key("How many files to compile at once.", default=2)


@hookimpl
def mtt_test_build(step: Step, keys: CMakeKeys, mpi: Install | None) -> Built:
    folder = step.workdir / "cmake-build"
    options = [f"-DCMAKE_BUILD_TYPE={keys.cmake_build_type}"]
    if mpi and mpi.prefix:
        options.append(f"-DMPI_HOME={mpi.prefix}")
    step.run("cmake", "-S", ".", "-B", folder, *options, *keys.cmake_options)
    step.run("cmake", "--build", folder, "--parallel", str(keys.cmake_jobs))
    return Built(folder, {"build_type": keys.cmake_build_type})
