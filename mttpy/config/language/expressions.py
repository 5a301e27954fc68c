"""A funclet call as a tree that can be evaluated many times."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from typing import Any, Protocol

from mttpy.api import ConfigError, Value, Variants, as_number, as_text, check_count, flatten, is_true
from mttpy.api.values import TAG_CLOSE, TAG_OPEN, protect, reveal

from ..grammars import parser
from .operators import BINARY, PREFIX, integer_range

MAX_NESTING = 100

_C_ESCAPES = dict(zip("ntreabf", "\n\t\r\x1b\a\b\f", strict=True))
_INTERPOLATION = r"""\\x([0-9a-fA-F]{1,2})|\\([\s\S])|\$ENV\{([^}]*)\}|\$\{\w+\}|\$[A-Za-z_]\w*|\$[1-9]\d*"""


class Caller(Protocol):
    """What a tree needs from an evaluation."""

    def call(self, name: str, arguments: list[Value]) -> Value: ...

    def getenv(self, name: str) -> str | None: ...


class Node:
    """An expression. `children` are its operands or arguments."""

    __slots__ = ("children", "label")

    def __init__(self, label: Any, children: Sequence[Node] = ()) -> None:
        self.label = label
        self.children = children

    def evaluate(self, caller: Caller) -> Value:
        raise NotImplementedError

    def spread(self, caller: Caller) -> Sequence[Value]:
        """What it adds to a list of arguments."""
        return (self.evaluate(caller),)

    def walk(self) -> Iterator[Node]:
        yield self
        for child in self.children:
            yield from child.walk()

    def _arguments(self, caller: Caller) -> list[Value]:
        arguments: list[Value] = []
        for child in self.children:
            arguments += child.spread(caller)
            check_count(len(arguments))
        return arguments


class Constant(Node):
    def evaluate(self, caller: Caller) -> Value:
        value: Value = self.label
        return value


class Environment(Node):
    def evaluate(self, caller: Caller) -> Value:
        value = caller.getenv(self.label)
        if value is None:
            return None
        return protect(value)


class Call(Node):
    """`label` is the funclet's name; `axis` is the key that the call was pasted from."""

    __slots__ = ("axis", "offset")

    def __init__(self, head: str, children: Sequence[Node] = (), offset: int = 0) -> None:
        name, _, tag = head[1:-1].partition(TAG_OPEN)
        super().__init__(name.strip(), children)
        self.axis = tag.removesuffix(TAG_CLOSE) or None
        self.offset = offset

    @property
    def argument_count(self) -> int | None:
        """None if only evaluation can tell."""
        if any(isinstance(child, (Spread, Choice)) for child in self.children):
            return None
        return len(self.children)

    def evaluate(self, caller: Caller) -> Value:
        result = caller.call(self.label, self._arguments(caller))
        if self.axis and isinstance(result, Variants) and result.axis is None:
            result.axis = self.axis
        return result


class Chain(Node):
    """Operands with the binary operators in `label` between them, applied from the left."""

    def evaluate(self, caller: Caller) -> Value:
        value = self.children[0].evaluate(caller)
        for symbol, operand in zip(self.label, self.children[1:], strict=True):
            if symbol != "||":
                value = BINARY[symbol](value, operand.evaluate(caller))
            elif not is_true(value):
                value = operand.evaluate(caller)
        return value


class Prefix(Node):
    def evaluate(self, caller: Caller) -> Value:
        return PREFIX[self.label](self.children[0].evaluate(caller))


class Choice(Node):
    def evaluate(self, caller: Caller) -> Value:
        return self._chosen(caller).evaluate(caller)

    def spread(self, caller: Caller) -> Sequence[Value]:
        return self._chosen(caller).spread(caller)

    def _chosen(self, caller: Caller) -> Node:
        test, then, otherwise = self.children
        return then if is_true(test.evaluate(caller)) else otherwise


class ListOf(Node):
    def evaluate(self, caller: Caller) -> Value:
        return Variants(flatten(self._arguments(caller)))


class Spread(Node):
    """`a..b`, or `(a, b)`: several arguments."""

    def evaluate(self, caller: Caller) -> Value:
        return Variants(flatten(self.spread(caller)))

    def spread(self, caller: Caller) -> Sequence[Value]:
        if self.label == "range":
            return integer_range(*(child.evaluate(caller) for child in self.children))
        return self._arguments(caller)


class Repeat(Spread):
    """`(a, b) x n`: the arguments, n times over."""

    def spread(self, caller: Caller) -> Sequence[Value]:
        *items, times = self.children
        arguments = Spread("group", items).spread(caller)
        count = max(0, as_number(times.evaluate(caller)))
        check_count(max(1, len(arguments)) * count)
        return list(arguments) * int(count)


_NODE_TYPES = {"choose": Choice, "list": ListOf, "group": Spread, "range": Spread}


def parse_call(text: str) -> Call:
    """The tree for the text of exactly one call."""
    if text.endswith("()") and text.count("(") == 1:
        return Call(text[:-1])
    from lark import UnexpectedInput

    try:
        call = _build(parser("language").parse(text), 0)
    except UnexpectedInput as error:
        position = error.pos_in_stream or 0
        found = reveal(text[position:])[:30].partition("\n")[0]
        name = Call(text[: text.index("(") + 1]).label
        message = f"bad syntax in the arguments of &{name}() at {found!r}"
        if found and found[0] not in ",)":
            message += "; put quotes round text that is not a single word"
        raise ConfigError(message) from None
    assert isinstance(call, Call)
    return call


def _build(tree: Any, depth: int) -> Node:
    if isinstance(tree, str):
        return _leaf(tree)
    if depth > MAX_NESTING:
        raise ConfigError(f"the arguments nest deeper than the limit of {MAX_NESTING}")
    kind, children = tree.data, tree.children
    if kind == "binary" and children[1] == "x" and getattr(children[0], "data", "") == "group":
        group, _, times = children
        items = group.children[0].children
        return Repeat("repeat", [_build(each, depth + 1) for each in (*items, times)])
    if kind in ("binary", "either"):
        return _chain(tree, depth)
    if kind == "prefix":
        return Prefix(str(children[0]), [_build(children[1], depth + 1)])
    operands = children[-1].children if kind in ("call", "group", "list") else children
    nodes = [_build(operand, depth + 1) for operand in operands]
    if kind == "call":
        return Call(children[0], nodes, children[0].start_pos)
    if kind == "group" and len(nodes) == 1:
        return nodes[0]
    return _NODE_TYPES[kind](str(kind), nodes)


def _chain(tree: Any, depth: int) -> Node:
    """A long `a . b . c` leans left; it is flattened so that its length is not nesting."""
    symbols = []
    operands = []
    while getattr(tree, "data", "") in ("binary", "either"):
        symbols.append(str(tree.children[1]) if tree.data == "binary" else "||")
        operands.append(tree.children[-1])
        tree = tree.children[0]
    return Chain(symbols[::-1], [_build(operand, depth + 1) for operand in (tree, *reversed(operands))])


def _leaf(token: Any) -> Node:
    text = str(token)
    if token.type == "NUMBER":
        return Constant(_number(text.replace("_", "")))
    if token.type == "SINGLE_QUOTED":
        return Constant(re.sub(r"\\([\\'])", r"\1", text[1:-1]))
    if token.type == "DOUBLE_QUOTED":
        return _interpolate(text[1:-1])
    if token.type == "ENV":
        return _environment(text.removeprefix("$ENV{").removesuffix("}"))
    return Constant(text)


def _number(text: str) -> Value:
    if text[1:2] in ("x", "X"):
        return _in_base(text, 16)
    if text.isdigit() and text[0] == "0":
        return _in_base(text, 8)
    if text.isdigit() and len(text) < 19:
        return int(text)
    return float(text)


def _in_base(text: str, base: int) -> int:
    try:
        return min(int(text, base), 2**64)
    except ValueError:
        raise ConfigError(f"{text[:30]} starts with 0, so it must be an octal number; quote it to keep it") from None


def _environment(name: str) -> Node:
    return Environment(as_text(name).strip().strip("'\"\\"))


def _interpolate(text: str) -> Node:
    parts: list[Node] = []
    literal: list[str] = []
    position = 0
    for match in re.finditer(_INTERPOLATION, text, re.ASCII):
        code, escaped, variable = match.groups()
        literal.append(text[position : match.start()])
        position = match.end()
        if code:
            literal.append(chr(int(code, 16)))
        elif escaped:
            literal.append(_C_ESCAPES.get(escaped, escaped))
        elif variable is not None:
            parts += [Constant("".join(literal)), _environment(variable)]
            literal = []
    last = Constant("".join(literal) + text[position:])
    if not parts:
        return last
    return Chain(["."] * len(parts), [*parts, last])
