"""Calling a funclet: argument count and conversions from its signature, and protection for its answer."""

from __future__ import annotations

import os
import re
from collections.abc import Callable, Sequence
from typing import Any

from mttpy.api import ConfigError, Funclet, Value, Variants, as_number, as_text, check_count, flatten, is_true
from mttpy.api.values import OPEN, check_length, protect

_VARARGS = 0x04  # in a code object's flags
_CONVERSIONS: dict[str, Callable[[Value], Any] | None] = {
    "Value": None,
    "int": lambda value: int(as_number(value)),
    "float": lambda value: float(as_number(value)),
    "Number": as_number,
    "bool": is_true,
}


class Signature:
    """How to call one funclet. Read from the code object, which is much quicker than `inspect`."""

    def __init__(self, funclet: Funclet) -> None:
        self.funclet = funclet
        function = getattr(funclet.function, "__wrapped__", funclet.function)
        code = function.__code__
        names = list(code.co_varnames[: code.co_argcount])
        self.receiver = names.pop(0) if names[:1] in (["scope"], ["evaluation"]) else ""
        self.names = names
        self.defaults = function.__defaults__ or ()
        self.least = len(names) - len(self.defaults)
        self.rest = code.co_varnames[code.co_argcount + code.co_kwonlyargcount] if code.co_flags & _VARARGS else ""
        self._conversions = [_conversion(function.__annotations__.get(name)) for name in [*names, self.rest]]

    def __str__(self) -> str:
        shown = [name.rstrip("_") + ("?" if index >= self.least else "") for index, name in enumerate(self.names)]
        return f"&{self.funclet.name}({', '.join([*shown, f'{self.rest}...'] if self.rest else shown)})"

    def check_count(self, count: int) -> None:
        if count < self.least or (count > len(self.names) and not self.rest):
            raise ConfigError(f"{self} cannot take {count} argument{'' if count == 1 else 's'}")

    def convert(self, arguments: Sequence[Value], inline: Callable[[Value], Value]) -> tuple[list[Any], bool]:
        """The function's arguments, and whether any text among them came from outside the INI."""
        converted: list[Any] = []
        outside = False
        fixed = len(self.names)
        values = arguments if self._conversions[-1] is None else [*arguments[:fixed], *flatten(arguments[fixed:])]
        for index, value in enumerate(values):
            conversion = self._conversions[min(index, fixed)]
            if value is None and self.least <= index < fixed:
                converted.append(self.defaults[index - self.least])
            elif conversion is None:
                converted.append(value)
            else:
                if conversion is as_text:
                    value = inline(value)
                    outside = outside or (isinstance(value, str) and OPEN in value)
                converted.append(conversion(value))
        return converted, outside


def _conversion(annotation: Any) -> Callable[[Value], Any] | None:
    if annotation == Value:
        return None
    words = re.findall(
        r"\w+", annotation if isinstance(annotation, str) else getattr(annotation, "__name__", str(annotation))
    )
    kinds = [word for word in words if word in _CONVERSIONS]
    return _CONVERSIONS["Number" if kinds == ["int", "float"] else kinds[0]] if kinds else as_text


def to_value(answer: Any, outside: bool) -> Value:
    """What a funclet returned, as a value of the language."""
    if isinstance(answer, str):
        check_length(len(answer))
        return protect(answer) if outside else answer
    if answer is None or isinstance(answer, (int, float)):
        return answer + 0 if isinstance(answer, bool) else answer
    if isinstance(answer, Variants) and not outside and (answer.choices or {*map(type, answer)} <= {str, int, float}):
        return answer
    if isinstance(answer, (list, tuple, range)):
        check_count(len(answer))
        return Variants(flatten(to_value(item, outside) for item in answer))
    return protect(os.fspath(answer)) if isinstance(answer, os.PathLike) else to_value(str(answer), outside)
