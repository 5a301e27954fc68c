"""Asking an installed MPI what it is."""

from __future__ import annotations

import re
import shutil
from pathlib import Path

from mttpy.api import Install, Keys, MttError, Step, key

# Program, option, and for each product the pattern of its version. Derivatives come before what they derive from.
_VERSION_QUERIES = (
    ("ompi_info", "-V", {"OMPI": r"Open MPI v?(\S+)"}),
    ("mpiname", "-v", {"MVAPICH": r"(\d\S*)"}),
    ("mpichversion", "--version", {"MVAPICH": r"MVAPICH\w* Version:\s*(\S+)", "MPICH": r"MPICH\w* Version:\s*(\S+)"}),
    ("mpiexec.hydra", "--version", {"IntelMPI": r"Intel\(R\) MPI.*Version (\S+)", "MPICH": r"Version:\s*(\S+)"}),
    ("ucx_info", "-v", {"UCX": r"[Vv]ersion[:= ]+(\d\S*)"}),
    ("fi_info", "--version", {"libfabric": r"libfabric: (\S+)"}),
)
_FAMILIES = {"clang": "clang", "icc": "intel", "icx": "intel", "pgcc": "pgi", "nvc": "pgi", "xlc": "ibm", "gcc": "gnu"}
# Each language binding: its names in `ompi_info`, and the file that shows it in other MPIs.
_BINDINGS = {
    "cxx": ("cxx", "mpicxx.h"),
    "mpifh": (r"mpif\.h|f77", "mpif.h"),
    "usempi": ("use_mpi|f90", "mpi.mod"),
    "usempif08": ("use_mpi_f08", "mpi_f08.mod"),
}


class SubdirKeys(Keys):
    subdir: str = key("The folder of the source to work in; by default its top.", default="")

    def top(self, step: Step) -> Path:
        if not (step.workdir / self.subdir).is_dir():
            raise MttError(f"the source has no folder '{self.subdir}'", step.scope.origin("subdir"))
        return step.workdir / self.subdir


class CompilerKeys(Keys):
    compiler_name: str = key("Label for reports, such as gnu or intel; by default the compiler is asked.", default="")
    compiler_version: str = key("Label for reports; by default the compiler is asked.", default="")


def identify(step: Step, prefix: Path) -> tuple[str, str]:
    """The product in a prefix and its version; nothing for one that cannot be asked."""
    # Debian keeps several MPIs in /usr, and mpiexec leads to the chosen one.
    hydra = "hydra" in (prefix / "bin" / "mpiexec").resolve().name
    for program, option, patterns in _VERSION_QUERIES:
        if hydra and "OMPI" in patterns:
            continue
        answer = _ask(step, prefix, prefix / "bin" / program, option)
        for kind, pattern in patterns.items():
            if found := re.search(pattern, answer):
                return kind, found[1]
    return "", ""


def described(step: Step, prefix: Path, keys: CompilerKeys, kind: str = "", configure_arguments: str = "") -> Install:
    """The installation in a prefix, with what reports and launchers want to know of it."""
    real_kind, version = identify(step, prefix)
    facts = ""
    if real_kind == "OMPI":
        facts = _ask(step, prefix, prefix / "bin" / "ompi_info", "--parsable")

    def fact(name: str) -> str:
        found = re.search(rf"^(?:{name}):\"?(.*?)\"?$", facts, re.MULTILINE)
        return found[1].strip() if found else ""

    if facts:
        bindings = [name for name, (label, _) in _BINDINGS.items() if fact(f"bindings:(?:{label})").startswith("yes")]
    else:
        bindings = [name for name, (_, file) in _BINDINGS.items() if _has_header(prefix, file)]
    family = keys.compiler_name
    compiler_version = keys.compiler_version
    if not (family and compiler_version):
        found_family, found_version = _compiler(step, prefix, fact("compiler:c:command"), configure_arguments)
        family = family or found_family
        compiler_version = compiler_version or found_version
    info = {
        "mpi_type": real_kind or kind,
        "compiler_name": family,
        "compiler_version": compiler_version,
        "configure_arguments": configure_arguments or fact("config:cli"),
        "bindings": ",".join(["c", *bindings]),
    }
    return Install(prefix, version, {name: value for name, value in info.items() if value})


def has_binding(mpi: Install | None, binding: str) -> bool:
    """An MPI that has not been asked is taken to have them all."""
    if mpi is None or "bindings" not in mpi.info:
        return True
    return binding in mpi.info["bindings"].split(",")


def library_path(step: Step, prefix: Path) -> str:
    """LD_LIBRARY_PATH with the prefix's libraries first."""
    folders = [str(prefix / "lib")]
    if step.env.get("LD_LIBRARY_PATH"):
        folders.append(step.env["LD_LIBRARY_PATH"])
    return ":".join(folders)


def _has_header(prefix: Path, name: str) -> bool:
    return any(any(prefix.glob(f"include/{folder}{name}")) for folder in ("", "mpi*/", "*/mpich/"))


def _compiler(step: Step, prefix: Path, built_with: str, configure_arguments: str) -> tuple[str, str]:
    """Its family and version."""
    program = _find_compiler(step, built_with, configure_arguments)
    if program is None:
        return "unknown", "unknown"
    banner = _ask(step, prefix, program, "--version")
    version = re.search(r"\s(\d+(?:\.\d+)+)", re.sub(r"\(.*?\)", "", banner))
    text = banner.lower().replace("free software foundation", "gcc").replace("intel(r)", "icx")
    family = next((family for word, family in _FAMILIES.items() if word in text), "unknown")
    return family, version[1] if version else "unknown"


def _find_compiler(step: Step, built_with: str, configure_arguments: str) -> Path | None:
    commands = [built_with]
    if chosen := re.search(r"\bCC=['\"]?([^\s'\"]+)", configure_arguments):
        commands.append(chosen[1])
    commands += [step.env.get("CC", ""), "cc"]
    for command in commands:
        if not command.strip():
            continue
        name = command.split()[-1]  # of `ccache gcc`, for one
        if program := shutil.which(name, path=step.env.get("PATH", "")):
            return Path(program)
    return None


def _ask(step: Step, prefix: Path, program: Path, option: str) -> str:
    if not program.is_file():
        return ""
    env = {**step.env, "LD_LIBRARY_PATH": library_path(step, prefix)}
    ended = step.context.runner.query(str(program), option, env=env)
    return ended.output if ended.ok else ""
