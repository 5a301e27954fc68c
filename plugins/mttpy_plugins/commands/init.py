"""Write a first INI file: for the MPI on PATH, or one that runs public suites on the MPIs in each PREFIX.

It never replaces a file.
"""

from __future__ import annotations

import argparse
import os
import re
import shlex
import shutil
from collections.abc import Mapping, Sequence
from importlib.resources import files
from pathlib import Path

from mttpy.api import ConfigError, Terminal

from .probe import USE_CC, Found, languages, look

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
_INSTALLED_MPI = """\
[MPI get: {name}]
module = AlreadyInstalled
alreadyinstalled_dir = {prefix}

[MPI install: {name}]
mpi_get = {name}
module = Analyze::{kind}"""
_AFTER_THE_MPIS = "[MPI Details"  # in mpi_suites.ini
_NOT_PLAIN_IN_AN_INI = re.compile(r"[&\n]|@.*@")


def configure(parser: argparse.ArgumentParser) -> None:
    parser.usage = "mttpy init [-h] [FILE] [PREFIX ...]"
    parser.add_argument(
        "paths", nargs="*", metavar="FILE, PREFIX", help="the file, by default mtt.ini, and folders that hold an MPI"
    )


def main(args: argparse.Namespace, terminal: Terminal) -> int:
    prefixes = list(filter(_is_prefix, args.paths))
    name, *others = [path for path in args.paths if path not in prefixes] or ["mtt.ini"]
    if others:
        raise ConfigError(f"only one file can be written, and neither {name} nor {others[0]} is a folder")
    if os.path.lexists(name):
        raise ConfigError(f"{name} exists already; name another file, as in: mttpy init other.ini")
    text, summary = _for_prefixes(prefixes) if prefixes else _for_this_host()
    with open(name, "x", encoding="utf-8") as file:
        file.write(text)
    terminal.print(f"Wrote {name}{summary}.")
    terminal.print(f"Run it with: mttpy -f {shlex.quote(name)}")
    return 0


def _is_prefix(path: str) -> bool:
    """A mistyped prefix must not become the file."""
    return os.path.isdir(path) or ("/" in path and not path.endswith(".ini"))


def _for_this_host() -> tuple[str, str]:
    """The file's text, and the end of a sentence about it."""
    compiler = shutil.which("mpicc")
    found = Found("no mpicc on PATH (on Debian: apt install libopenmpi-dev)")
    if compiler:
        found = look(Path(compiler).parent, os.environ)
    lines = [*_start("First run", [found]), *_compiler_settings(found), ""]
    if not compiler or found.lack:
        lines.append(_WITHOUT_MPI.format(lack=found.lack))
        lines.append(_MPI_SECTIONS.format(off="SKIP ", kind=found.kind, languages="c"))
        summary = f", with its MPI sections switched off: this host has {found.lack}"
    else:
        usable = ", ".join(languages(Path(compiler).parent, os.environ))
        lines.append(_MPI_SECTIONS.format(off="", kind=found.kind, languages=usable))
        summary = f" for {compiler} ({usable})"
    return "\n".join([*lines, _REPORTER]), summary


def _for_prefixes(paths: Sequence[str]) -> tuple[str, str]:
    """The shipped mpi_suites.ini, with these MPIs in place of its own."""
    mpis = {prefix: _usable(prefix) for prefix in dict.fromkeys(map(_prefix, paths))}
    lines = _start("Public suites", list(mpis.values()))
    names: list[str] = []
    for prefix, found in mpis.items():
        names.append(_new_name(prefix, names))
        lines += ["", _INSTALLED_MPI.format(name=names[-1], prefix=prefix, kind=found.kind)]
        lines += _compiler_settings(found)
    shipped = files("mttpy.ini").joinpath("mpi_suites.ini").read_text(encoding="utf-8")
    lines += ["", shipped[shipped.index(_AFTER_THE_MPIS) :]]
    return "\n".join(lines), f", which runs public suites on {', '.join(names)}"


def _prefix(path: str) -> Path:
    prefix = Path(os.path.abspath(path))
    if not prefix.is_dir():
        raise ConfigError(f"there is no folder {path}; a file in another folder must end in .ini")
    if _NOT_PLAIN_IN_AN_INI.search(str(prefix)):
        raise ConfigError(f"{prefix} would be misread in an INI file; name a link to it")
    if prefix.name == "bin":
        return prefix.parent
    return prefix


def _usable(prefix: Path) -> Found:
    if not shutil.which("mpicc", path=prefix / "bin"):
        raise ConfigError(f"{prefix} has no bin/mpicc")
    found = look(prefix / "bin", os.environ)
    if found.lack:
        raise ConfigError(f"{prefix} has {found.lack}")
    return found


def _new_name(prefix: Path, taken: Sequence[str]) -> str:
    """The folder's, with those above it if it says too little, as in `openmpi-5.0`."""
    name = ""
    for folder in reversed(prefix.parts[1:]):
        name = re.sub(r"[^\w.]+", "-", f"{folder.lower()}-{name}").strip("-")
        if name[:1].isalpha() and name not in (*taken, "all", "none"):
            return name
    return f"mpi{len(taken) + 1}"


def _start(description: str, mpis: Sequence[Found]) -> list[str]:
    lines = ["# Run it:    mttpy -f FILE", "# Check it:  mttpy check -f FILE"]
    if shutil.which("sbatch"):
        lines.append("# On Slurm:  mttpy submit -f FILE -N 2")
    lines += ["", "[MTT]", f"description = {description}"]
    if os.geteuid() == 0 and any(found.kind == "OMPI" for found in mpis):
        lines += _setenv("Open MPI otherwise refuses to run as root.", _AS_ROOT)
    return lines


def _compiler_settings(found: Found) -> list[str]:
    if not found.needs_cc:
        return []
    return _setenv("mpicc names a compiler that this host lacks.", USE_CC)


def _setenv(reason: str, variables: Mapping[str, str]) -> list[str]:
    return [f"# {reason}", *(f"setenv = {name} {value}" for name, value in variables.items())]
