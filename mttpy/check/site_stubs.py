"""The names and argument counts of a site's own funclets, read from their code without running it."""

from __future__ import annotations

import ast
from collections.abc import Iterator
from types import FunctionType

from mttpy.api import Funclet, Scope, funclet
from mttpy.config.ini.document import Document
from mttpy.config.language.site import read_code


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
    """A volatile funclet, which a rehearsal never calls: an empty function with the parameters of the definition."""
    parameters, optional = ["*arguments"], 0
    if isinstance(node, ast.FunctionDef):
        parameters = [each.arg for each in (*node.args.posonlyargs, *node.args.args)]
        parameters += [f"*{node.args.vararg.arg}"] if node.args.vararg else []
        optional = len(node.args.defaults)
    module = compile(f"lambda {', '.join(dict.fromkeys(parameters))}: None", "<stub>", "eval")
    return funclet(name, volatile=True)(FunctionType(module.co_consts[0], {}, name, (None,) * optional))
