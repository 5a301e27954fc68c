"""The names and argument counts of a site's own funclets, read from their code without running it."""

from __future__ import annotations

import ast
from collections.abc import Iterator
from inspect import Parameter, Signature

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
        for each in ast.walk(node):
            if isinstance(each, ast.Constant) and isinstance(each.value, str):
                yield each.value


def _stub(name: str, node: ast.AST) -> Funclet:
    """A volatile funclet, which a rehearsal never calls: an empty function with the parameters of the definition."""

    def stub(*arguments: object) -> None:
        pass

    if isinstance(node, ast.FunctionDef):
        stub.__signature__ = _signature(node.args)  # type: ignore[attr-defined]
    return funclet(name, volatile=True)(stub)


def _signature(arguments: ast.arguments) -> Signature:
    names = [each.arg for each in (*arguments.posonlyargs, *arguments.args)]
    required = len(names) - len(arguments.defaults)
    parameters = [Parameter(name, Parameter.POSITIONAL_ONLY) for name in names[:required]]
    parameters += [Parameter(name, Parameter.POSITIONAL_ONLY, default=None) for name in names[required:]]
    if arguments.vararg:
        parameters.append(Parameter(arguments.vararg.arg, Parameter.VAR_POSITIONAL))
    by_name: dict[str, Parameter] = {}
    for parameter in parameters:  # `ast` accepts a name that is written twice, and `Signature` does not
        by_name.setdefault(parameter.name, parameter)
    return Signature(list(by_name.values()))
