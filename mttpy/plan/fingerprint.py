"""Everything that goes into an install or build, as one digest: while it stays the same, the product is reused."""

from __future__ import annotations

import os
import re
import shutil
from collections.abc import Mapping
from pathlib import Path

from mttpy.api import Install, Outcome, Scope, Source, digest
from mttpy.config.document import Document
from mttpy.host.implementation import Implementation
from mttpy.host.registry import Registry

from .environment import difference
from .graph import Node
from .scopes import with_environment
from .sections import find_section
from .values import names_in

_COMPILER_VARIABLES = ("CC", "CXX", "FC", "F77", "F90", "OMPI_CC", "OMPI_CXX", "OMPI_FC", "MPICH_CC")
_FLAG_VARIABLES = ("CFLAGS", "CXXFLAGS", "CPPFLAGS", "FCFLAGS", "FFLAGS", "LDFLAGS", "LIBS")
_COMPILERS = "cc c++ gcc g++ gfortran clang clang++ flang icc icpc icx icpx ifort ifx nvc nvcc pgcc xlc mpicc oshcc"
_NAMED_COMPILER = re.compile(rf"\b(?:{'|'.join(_COMPILER_VARIABLES)})=[\"']?([\w./+-]+)")
_ANY_PREFIX = Path("/prefix")


def build_fingerprint(
    scope: Scope,
    node: Node,
    module: Implementation,
    outcomes: Mapping[str, Outcome],
    document: Document,
    registry: Registry,
) -> str:
    """The product's folders are named after the fingerprint, so its values are evaluated with stand-ins for them."""
    context = scope.context
    source = context.source or Source(None, "")
    tree = source.path or context.scratch
    scope = scope.replace(cwd=tree, workdir=tree)
    if node.phase == "mpi_install":
        scope = scope.replace(install=Install(_ANY_PREFIX))
    scope = with_environment(scope, node, outcomes, registry)
    env, host_env = scope.context.env, context.host_env
    keys = repr(module.bind(scope))
    # Only what the INI adds counts, so that another login's PATH rebuilds nothing.
    edits = {
        name: value and value.replace(host_env.get(name, ""), "") for name, value in difference(env, host_env).items()
    }
    named = [*_NAMED_COMPILER.findall(keys), *(env.get(name, "").partition(" ")[0] for name in _COMPILER_VARIABLES)]
    wrappers = [find_section(scope.sections(), "wrapper", name) for name in names_in(scope, "wrappers")]
    inputs = (
        node.id,
        (module.entry.target, module.entry.version),
        keys,
        (source.pre_copy, source.post_copy),
        [scope.replace(dry=True).get(hook) for hook in ("before_install", "after_install")],
        [[scope.at(each).replace(dry=True).get(key) for key in _own_keys(document, each)] for each in wrappers if each],
        sorted(edits.items()),
        [env.get(name) for name in (*_COMPILER_VARIABLES, *_FLAG_VARIABLES)],
        [_program_identity(name, env) for name in (*_COMPILERS.split(), *named) if name],
        [outcomes[parent.id].fingerprint for parent in node.parents if parent.phase != "step"],
    )
    return digest(context.runner.redact(repr(inputs)).replace(str(tree), "") if source.path else repr(inputs))


def _own_keys(document: Document, section: str) -> list[str]:
    return [key for key in document[section] if not key.lower().startswith(("ini_", "program_"))]


def _program_identity(name: str, env: Mapping[str, str]) -> tuple[str, int, int] | None:
    if path := shutil.which(name, path=env.get("PATH")):
        status = os.stat(path)
        return name, status.st_size, status.st_mtime_ns
    return None
