"""The names and argument counts of a site's own funclets, read from their code without running it."""

from __future__ import annotations

import ast
from collections.abc import Iterator

from mttpy.api import Funclet, Scope, funclet
from mttpy.config.document import Document
from mttpy.config.site import read_code

_VARARGS = 0x04  # in a code object's flags


def stubs(scope: Scope, document: Document) -> dict[str, Funclet]:
    found: dict[str, Funclet] = {}
    for code in read_code(scope, document):
        for node in ast.walk(code.tree):
            for name in _names(node):
                found.setdefault(name, _stub(name, node))
                found.setdefault(f"{code.package}::{name}", found[name])
    return found


def _names(node: ast.AST) -> Iterator[str]:
    if isinstance(node, ast.FunctionDef):
        if not node.name.startswith("_") or node.decorator_list:
            yield node.name
        for decorator in node.decorator_list:
            yield from _names(decorator)
    elif isinstance(node, ast.Call) and ast.unparse(node.func).endswith("funclet"):
        texts = (each.value for each in ast.walk(node) if isinstance(each, ast.Constant))
        yield from (text for text in texts if isinstance(text, str))


def _stub(name: str, node: ast.AST) -> Funclet:
    """A volatile funclet, which a rehearsal never calls, with the parameters of the definition."""

    def stub(*arguments: str) -> None:
        raise NotImplementedError

    if isinstance(node, ast.FunctionDef):
        names = [each.arg for each in (*node.args.posonlyargs, *node.args.args)]
        rest = [node.args.vararg.arg] if node.args.vararg else []
        stub.__code__ = stub.__code__.replace(
            co_argcount=len(names),
            co_varnames=(*names, *rest),
            co_nlocals=len(names) + len(rest),
            co_flags=stub.__code__.co_flags & ~_VARARGS | _VARARGS * len(rest),
        )
        stub.__defaults__ = (None,) * len(node.args.defaults)
    return funclet(name, volatile=True)(stub)
