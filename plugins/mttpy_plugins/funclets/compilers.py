"""Compilers' versions and vendors, and what an install was built for."""

from __future__ import annotations

import re
import struct
import sys
from pathlib import Path

from mttpy.api import Command, Scope, funclet, parse_words

from .programs import output_of, run

# In the order of probing: the later ones are imitated by the earlier.
_VENDORS = {
    "intel": "#if !(defined(__INTEL_COMPILER) || defined(__ICC) || defined(__INTEL_LLVM_COMPILER))",
    "pathscale": "#ifndef __PATHSCALE__",
    "gnu": "#ifndef __GNUC__",
    "cray": "#ifndef _CRAYC",
    "ibm": "#if !(defined(__xlC__) || defined(__IBMC__) || defined(__IBMCPP__))",
    "pgi": "#ifndef __PGI",
}
_BITS = {"8": 1, "16": 2, "32": 4, "64": 8, "128": 16}
_BYTE_ORDERS = {"little": 1, "big": 2, "both": 3}


def _version(scope: Scope, compiler: str, option: str, line: int, pattern: str, form: str = r"\1") -> str:
    lines = output_of(scope, *parse_words(compiler), option).split("\n")
    if line >= len(lines):
        return "unknown"
    match = re.search(pattern, lines[line])
    return match.expand(form) if match else "unknown"


@funclet(outside=True)
def get_gcc_version(scope: Scope, compiler: str = "gcc") -> str:
    """GCC's version, or `unknown`."""
    return _version(scope, compiler, "--version", 0, r"\)\s+(\S+)")


@funclet(outside=True)
def get_clang_version(scope: Scope, compiler: str = "clang") -> str:
    """Clang's version, or `unknown`."""
    return _version(scope, compiler, "--version", 0, r"\bversion\s+(\S+)")


@funclet(outside=True)
def get_icc_version(scope: Scope, compiler: str = "icc") -> str:
    """The Intel compiler's version and date, or `unknown`."""
    return _version(scope, compiler, "--version", 0, r"^(?:\S+\s+){2}(\S+(?: \S+)?)")


@funclet(outside=True)
def get_xlc_version(scope: Scope, compiler: str = "xlc") -> str:
    """The IBM XL compiler's version, or `unknown`."""
    return _version(scope, compiler, "--version", 0, r"^(?:\S+\s+){5}(\S+)")


@funclet(outside=True)
def get_pgcc_version(scope: Scope, compiler: str = "pgcc") -> str:
    """The PGI compiler's version and target, or `unknown`."""
    return _version(scope, compiler, "-V", 1, r"^\S+\s+(\S+)\s+(\S+)\s+\S+\s+\S+\s+(\S+)\s+(\S+)", r"\1 (\2 \3 \4)")


@funclet()
def get_compiler_vendor(scope: Scope, command: str = "mpicc -c") -> str:
    """By compiling probes: `intel`, `pathscale`, `gnu`, `cray`, `ibm`, `pgi` or `unknown`."""
    import tempfile

    context = scope.context
    if context.dry:
        return "unknown"
    argv = [str(context.cwd / word) if word.startswith(("./", "../")) else word for word in parse_words(command)]
    with tempfile.TemporaryDirectory() as folder:
        probe = Path(folder, "probe.c")
        for vendor, unless in _VENDORS.items():
            probe.write_text(f"{unless}\n#error another vendor\n#endif\nint main(void) {{ return 0; }}\n")
            if run(scope, Command((*argv, str(probe)), Path(folder), context.env), command).ok:
                return vendor
    return "unknown"


def _library_header(scope: Scope) -> bytes:
    """The start of the install's libmpi, whose ELF header has its word size and byte order."""
    install = scope.context.install
    if not install or not install.prefix:
        return b""
    for library in sorted(install.prefix.glob("lib*/libmpi*.so*")):
        if library.is_file():
            with library.open("rb") as file:
                header = file.read(6)
            if header.startswith(b"\x7fELF"):
                return header
    return b""


@funclet()
def get_mpi_install_bitness(scope: Scope, sizes: str = "") -> int:
    """A mask in which 8, 16, 32, 64 and 128 bits are 1, 2, 4, 8 and 16. By default, of the install."""
    if sizes:
        return sum(_BITS.get(size, 0) for size in set(re.findall(r"\d+", sizes)))
    if header := _library_header(scope):
        return _BITS.get(str(32 * header[4]), 0)  # 1 stands for 32 bits, and 2 for 64
    return _BITS[str(8 * struct.calcsize("P"))]


@funclet()
def get_mpi_install_endian(scope: Scope, order: str = "") -> int:
    """1 for `little`, 2 for `big` and 3 for `both`. By default, of the install."""
    if order:
        return min(3, sum(mask for word, mask in _BYTE_ORDERS.items() if word in order.lower()))
    if header := _library_header(scope):
        return header[5]
    return _BYTE_ORDERS[sys.byteorder]
