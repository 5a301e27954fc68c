"""Facts about particular MPIs, and labels from their command lines."""

from __future__ import annotations

import itertools
import os
import re
from collections.abc import Iterator

from mttpy.api import Scope, funclet

from .compilers import get_gcc_version, get_icc_version, get_pgcc_version
from .files import read_file, write_file
from .programs import output_of

_PLACING = re.compile(r"-c|--?(np|host|hostfile|machinefile|prefix)")
_MCA = ("-mca", "--mca", "-gmca", "--gmca")
_NETWORKS = {"sm": "shmem", "vader": "shmem", "openib": "verbs", "ofud": "verbs", "mvapi": "verbs", "self": "loopback"}
_COMPILER_FAMILIES = {"gcc": "gnu", "icc": "intel", "pgcc": "pgi", "cc": "sun"}
_COMPILER_VERSIONS = {"gcc": get_gcc_version, "icc": get_icc_version, "pgcc": get_pgcc_version}
_WRAPPERS = {"CXX": "mpicxx", "F77": "mpif77", "F90": "mpif90"}


def _options(command: str, executable: str | None = None) -> Iterator[list[str]]:
    """The launcher's words before the executable, grouped with their values where those are known."""
    words = itertools.takewhile(lambda word: word != executable, command.split()[1:])
    for word in words:
        if word in _MCA:
            yield [word, *itertools.islice(words, 2)]
        elif _PLACING.fullmatch(word):
            yield [word, *itertools.islice(words, 1)]
        else:
            yield [word]


@funclet("MPI::OMPI::find_mpirun_params")
def find_mpirun_params(command: str, executable: str) -> str:
    """The launcher's options in a command, less those for counts, hosts, the prefix, `btl` and `mtl`."""
    return " ".join(
        " ".join(option)
        for option in _options(command, executable)
        if not _PLACING.fullmatch(option[0]) and option[1:2] not in (["btl"], ["mtl"])
    )


@funclet("MPI::OMPI::find_network")
def find_network(command: str, executable: str) -> str:
    """The networks that a command chooses with `btl` or `mtl`."""
    options = [option for option in _options(command, executable) if len(option) == 3]
    settings = {name: value for _, name, value in reversed(options)}
    frameworks = {"ob1": ["btl"], "cm": ["mtl"]}.get(settings.get("pml", ""), ["btl", "mtl"])
    chosen = next((settings[name] for name in frameworks if name in settings), "")
    if chosen.startswith("^"):
        return ""
    return ",".join(_NETWORKS.get(name, name) for name in chosen.split(","))


@funclet("MPI::OMPI::find_mca_params", outside=True)
def find_mca_params(scope: Scope, command: str) -> str:
    """The MCA settings of a command, then those of the environment."""
    given = [match[0] for match in re.finditer(r"(?<!\S)--?mca\s+\S+\s+\S+", command)]
    variables = sorted(item for item in scope.context.env.items() if item[0].startswith("OMPI_MCA_"))
    return " ".join([*given, *(f"--env-mca {name.removeprefix('OMPI_MCA_')} {value}" for name, value in variables)])


def _ompi_info(scope: Scope, program: str, field: str, *options: str, library: str = "") -> str:
    if library:
        env = scope.context.env
        if env.get("LD_LIBRARY_PATH"):
            library += ":" + env["LD_LIBRARY_PATH"]
        scope = scope.replace(env={**env, "LD_LIBRARY_PATH": library})
    match = re.search(rf"^{re.escape(field)}:(.*)", output_of(scope, program, "--parsable", *options), re.MULTILINE)
    return match[1].strip() if match else ""


@funclet("MPI::OMPI::get_version", outside=True)
def ompi_version(scope: Scope, bin: str) -> str:
    """The version of the Open MPI with this `bin` folder."""
    return _ompi_info(scope, f"{bin}/ompi_info", "ompi:version:full")


@funclet("MPI::OMPI::find_bindings")
def ompi_bindings(scope: Scope, bin: str, lib: str, language: str) -> bool:
    """Has this Open MPI bindings for the language, as `ompi_info` names it?"""
    answer = _ompi_info(scope, f"{bin}/ompi_info", f"bindings:{language}", "--all", library=lib)
    return answer.strip('"').startswith("yes")


@funclet("MPI::OMPI::find_bitness", outside=True)
def ompi_pointer_size(scope: Scope, bin: str, lib: str = "") -> str:
    """The size of a pointer in this Open MPI, in bytes."""
    return _ompi_info(scope, f"{bin}/ompi_info", "compiler:c:sizeof:pointer", "--all", library=lib)


@funclet("MPI::OMPI::get_mpicc_compiler_name")
def ompi_compiler_name(scope: Scope, ompi_info: str = "ompi_info") -> str:
    """The family of Open MPI's C compiler: `gnu`, `intel`, `pgi`, `sun` or `unknown`."""
    name = os.path.basename(_ompi_info(scope, ompi_info, "compiler:c:absolute"))
    return _COMPILER_FAMILIES.get(name, "unknown")


@funclet("MPI::OMPI::get_mpicc_compiler_version", outside=True)
def ompi_compiler_version(scope: Scope, ompi_info: str = "ompi_info") -> str:
    """The version of Open MPI's C compiler, or `unknown`."""
    path = _ompi_info(scope, ompi_info, "compiler:c:absolute")
    get_version = _COMPILER_VERSIONS.get(os.path.basename(path))
    if get_version is None:
        return "unknown"
    return str(get_version.function(scope, path))


@funclet("MPI::MPICH2::find_bindings", aliases=["MPI::MVAPICH::find_bindings"])
def mpich_bindings(scope: Scope, bin: str, language: str) -> bool:
    """Is the compiler wrapper for `CXX`, `F77` or `F90` in this folder?"""
    wrapper = _WRAPPERS.get(language.removesuffix(":"))
    return wrapper is not None and (scope.context.cwd / bin / wrapper).exists()


@funclet("MPI::MPICH2::find_bitness")
def mpich_bitness(bin: str = "") -> int:
    """Always 64."""
    return 64


@funclet("MPI::MPICH2::adjust_wrapper", volatile=True)
def adjust_wrapper(scope: Scope, file: str, variable: str, text: str) -> None:
    """Add text to `VARIABLE="..."` in a compiler wrapper."""
    script = read_file(scope, file)
    if script is not None:
        setting = re.compile(rf'^({re.escape(variable)}=".*)"', re.MULTILINE)
        write_file(scope, file, setting.sub(lambda match: f'{match[1]} {text}"', script))


@funclet("MPI::IntelMPI::get_version", outside=True)
def intel_mpi_version(scope: Scope, bin: str) -> str | None:
    """The version of the Intel MPI with this `bin` folder."""
    match = re.search(r"Version\s+([\d.]+)", output_of(scope, f"{bin}/mpirun", "-version"))
    return match[1] if match else None


@funclet("MPI::MVAPICH::get_version", outside=True)
def mvapich_version(scope: Scope, bin: str) -> str:
    """The version of the MVAPICH with this `bin` folder."""
    output = output_of(scope, "/bin/sh", "-c", '"$0" -v 2>&1', f"{bin}/mpirun_rsh")
    return "-".join(line.split()[-1] for line in output.split("\n") if line.strip())
