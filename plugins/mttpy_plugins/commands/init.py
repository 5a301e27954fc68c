"""Write a first INI file for this host. It never replaces a file."""

from __future__ import annotations

import argparse
import os
import shlex
import shutil
import tempfile
from collections.abc import Mapping
from pathlib import Path
from typing import NamedTuple

from mttpy.api import ConfigError, MttError, Terminal, call_tool

_C = "#include <mpi.h>\nint main(void) { return MPI_Finalize(); }\n"
_FORTRAN = "program p\n{}\ninteger e\ncall MPI_Finalize(e)\nend\n"
# For each language of the Trivial suite: its compiler, and a file that it must be able to build.
_PROBES = {
    "c": ("mpicc", "probe.c", _C),
    "c++": ("mpicxx", "probe.cc", _C),
    "mpifh": ("mpifort", "probe.f90", _FORTRAN.format("include 'mpif.h'")),
    "usempi": ("mpifort", "probe.f90", _FORTRAN.format("use mpi")),
    "usempif08": ("mpifort", "probe.f90", _FORTRAN.format("use mpi_f08")),
}
_USE_CC = {"OMPI_CC": "cc", "MPICH_CC": "cc"}
_AS_ROOT = {"OMPI_ALLOW_RUN_AS_ROOT": "1", "OMPI_ALLOW_RUN_AS_ROOT_CONFIRM": "1"}

_MPI_SECTIONS = """\
# The MPI on PATH. For another, add: alreadyinstalled_dir = PREFIX
[{off}MPI get: system]
module = AlreadyInstalled

[{off}MPI install: system]
mpi_get = system
module = Analyze::{kind}

# How tests are launched. `mttpy help Mpirun` lists this module's keys.
[{off}MPI Details: launcher]
module = Mpirun

# Hello and ring programs. For a suite of your own, see `mttpy help SCM` and `mttpy help Shell`.
[{off}Test get: trivial]
module = Trivial

[{off}Test build: trivial]
test_get = trivial
module = Trivial
trivial_tests_languages = {languages}

# Every program runs once for each item of a list, such as: np = &enumerate(1, 2, 4)
[{off}Test run: trivial]
test_build = trivial
simple_all:tests = &find_executables(".")
np = 2
timeout = 60
"""
_WITHOUT_MPI = """\
# A test that needs no MPI.
[Test run: host]
mpi_install = none
simple_all:tests = uname
argv = -a
np = 1

# This host had {lack}.
# Once that is mended, delete the test above and each SKIP below.
"""
_REPORTER = """\
# Writes mtt-scratch/report.html. To have it mailed, add: email_to = ADDRESS
[Reporter: html]
module = HTMLReport
"""


class Found(NamedTuple):
    """What this host offers."""

    lack: str = ""  # why no MPI program can be built and run
    kind: str = "OMPI"
    languages: tuple[str, ...] = ("c",)
    needs_cc: bool = False


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("file", nargs="?", default="mtt.ini", metavar="FILE", help="default: mtt.ini")


def main(args: argparse.Namespace, terminal: Terminal) -> int:
    if os.path.lexists(args.file):
        raise ConfigError(f"{args.file} exists already; name another file, as in: mttpy init other.ini")
    found = _look(os.environ)
    text = _ini(found, has_slurm=shutil.which("sbatch") is not None, is_root=os.geteuid() == 0)
    with open(args.file, "x", encoding="utf-8") as file:
        file.write(text)
    if found.lack:
        terminal.print(f"Wrote {args.file}, with its MPI sections switched off: this host has {found.lack}.")
    else:
        terminal.print(f"Wrote {args.file} for {shutil.which('mpicc')} ({', '.join(found.languages)}).")
    terminal.print(f"Run it with: mttpy -f {shlex.quote(args.file)}")
    return 0


def _look(env: Mapping[str, str]) -> Found:
    compiler = shutil.which("mpicc")
    if not compiler:
        return Found("no mpicc on PATH (on Debian: apt install libopenmpi-dev)")
    programs = Path(compiler).parent
    launcher = shutil.which("mpirun", path=programs) or shutil.which("mpiexec", path=programs)
    if not launcher:
        return Found("no mpirun or mpiexec beside its mpicc")
    needs_cc = not _builds("c", programs, env)
    if needs_cc and not _builds("c", programs, {**env, **_USE_CC}):
        return Found("an mpicc that cannot build an MPI program (is there a C compiler?)")
    languages = tuple(name for name in _PROBES if name == "c" or _builds(name, programs, env))
    kind = "MPICH" if "hydra" in Path(launcher).resolve().name else "OMPI"
    return Found(kind=kind, languages=languages, needs_cc=needs_cc)


def _builds(language: str, programs: Path, env: Mapping[str, str]) -> bool:
    compiler, name, text = _PROBES[language]
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, name).write_text(text)
        try:
            call_tool(str(programs.absolute() / compiler), f"{folder}/{name}", "-o", f"{folder}/probe", env=env)
        except MttError:
            return False
    return True


def _ini(found: Found, has_slurm: bool, is_root: bool) -> str:
    lines = ["# Run it:    mttpy -f FILE", "# Check it:  mttpy check -f FILE"]
    if has_slurm:
        lines.append("# On Slurm:  mttpy submit -f FILE -N 2")
    lines += ["", "[MTT]", "description = First run"]
    if is_root and found.kind == "OMPI":
        lines += _setenv("Open MPI otherwise refuses to run as root.", _AS_ROOT)
    if found.needs_cc:
        lines += _setenv("mpicc names a compiler that this host lacks.", _USE_CC)
    lines.append("")
    off = ""
    if found.lack:
        lines.append(_WITHOUT_MPI.format(lack=found.lack))
        off = "SKIP "
    lines.append(_MPI_SECTIONS.format(off=off, kind=found.kind, languages=", ".join(found.languages)))
    return "\n".join([*lines, _REPORTER])


def _setenv(reason: str, variables: Mapping[str, str]) -> list[str]:
    return [f"# {reason}", *(f"setenv = {name} {value}" for name, value in variables.items())]
