"""Compiling through ccache, so that a build in a new folder finds the objects of the last one.

ccache shares an object between folders only if its debug information names neither. So that names a link, which
leads to the section's build that was used last.
"""

import os
import re
import shlex
import shutil
from collections.abc import Iterable
from pathlib import Path

from mttpy.api import Step, excerpt, write_atomically
from mttpy.store.scratch import COMPILER_CACHE, own

_COMPILER = re.compile(r"(?:[\w.]+-)*(?:g?cc|[cg]\+\+|clang(?:\+\+)?)(?:-[\d.]+)?")
_GCC_OR_CLANG = re.compile(r"(?:[\w.]+-)*(?:gcc|g\+\+|clang(?:\+\+)?)(?:-[\d.]+)?")
_OWN_USE = re.compile(r"\bccache\s|/lib(?:64)?/ccache")
_TOP = ".top"  # in a build's folder: a link to what its debug information means
# A product may note where it found its compiler. Outside the build, the variable is unset and ccache left out.
_WRAPPER = """#!/bin/sh
case " $* " in *" -c "*) test -n "$MTTPY_CCACHE" && exec "$MTTPY_CCACHE" {compiler} {mapping} "$@";; esac
exec {compiler} "$@"
"""


def with_ccache(step: Step, folder: Path, top: Path, texts: Iterable[str]) -> Step:
    """The step with wrappers for the compilers first on its PATH, if ccache is there and can be used.

    `folder` is the build's, and `top` holds its tree. A build whose `texts` name ccache keeps its own way.
    """
    env = step.env
    ccache = shutil.which("ccache", path=env.get("PATH", ""))
    if not ccache or "CCACHE_DISABLE" in env or step.context.force or step.scope.has("wrappers"):
        return step
    if any(map(_OWN_USE.search, (*texts, env.get("CC", ""), env.get("CXX", "")))):
        return step
    link = _link(folder)
    defaults = {"CCACHE_DIR": str(own(link.parents[1] / "objects"))}
    # This makes `__FILE__` relative. A library can bear that, but a test may find its data by it.
    if step.context.phase == "mpi_install":
        defaults["CCACHE_BASEDIR"] = str(top)
    mapping = shlex.quote(f"-fdebug-prefix-map={top.resolve()}={link}")
    wrappers = folder / ".compilers"
    for name, compiler in _compilers(env["PATH"]).items():
        write_atomically(wrappers / name, _WRAPPER.format(compiler=shlex.quote(compiler), mapping=mapping), mode=0o777)
    _point(folder / _TOP, top)
    return step.replace(env={**defaults, **env, "MTTPY_CCACHE": ccache, "PATH": f"{wrappers}:{env['PATH']}"})


def lead_debuggers_to(folder: Path) -> None:
    """Make this the build whose sources the section's debug information names."""
    if (folder / _TOP).is_symlink():
        _point(_link(folder), (folder / _TOP).readlink())


def _link(folder: Path) -> Path:
    """In the scratch or cache that holds the build. It has the build's name without the fingerprint."""
    return folder.parents[1] / COMPILER_CACHE / "sources" / folder.name.rpartition("-")[0]


def _point(link: Path, target: Path) -> None:
    link.parent.mkdir(parents=True, exist_ok=True)
    draft = link.with_name(f".{os.urandom(8).hex()}")
    draft.symlink_to(target)
    draft.replace(link)


def _compilers(search_path: str) -> dict[str, str]:
    """Only GCC and Clang themselves: what a site's `cc` makes may depend on variables that ccache does not see."""
    folders = [folder for folder in search_path.split(":") if os.access(folder, os.R_OK) and os.path.isdir(folder)]
    names = {name for folder in folders for name in os.listdir(folder) if _COMPILER.fullmatch(name)}
    compilers = {}
    for name in names:
        path = shutil.which(name, path=search_path)
        if not path or not os.path.isabs(path):
            continue
        if _GCC_OR_CLANG.fullmatch(Path(path).resolve().name) and excerpt(path, 256).startswith("\x7fELF"):
            compilers[name] = path
    return compilers
