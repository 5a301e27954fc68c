"""Calling a funclet: argument count and conversions from its signature, and protection for its answer."""

from __future__ import annotations

import inspect
import os
import re
from collections.abc import Callable, Sequence
from typing import Any

from mttpy.api import ConfigError, Funclet, Value, Variants, as_number, as_text, check_count, flatten, is_true
from mttpy.api.values import OPEN, check_length, protect

_POSITIONAL = (inspect.Parameter.POSITIONAL_ONLY, inspect.Parameter.POSITIONAL_OR_KEYWORD)
_CONVERSIONS: dict[str, Callable[[Value], Any] | None] = {
    "Value": None,
    "int": lambda value: int(as_number(value)),
    "float": lambda value: float(as_number(value)),
    "Number": as_number,
    "bool": is_true,
}


class Signature:
    """How to call one funclet."""

    def __init__(self, funclet: Funclet) -> None:
        self.funclet = funclet
        parameters = inspect.signature(funclet.function).parameters.values()
        fixed = [each for each in parameters if each.kind in _POSITIONAL]
        self.receiver = ""  # the name of a first parameter that mttpy fills
        if fixed and fixed[0].name in ("scope", "evaluation"):
            self.receiver = fixed.pop(0).name
        self.names = [each.name for each in fixed]
        self.defaults = [each.default for each in fixed if each.default is not each.empty]
        self.least = len(fixed) - len(self.defaults)
        self.rest = ""  # the name of the `*` parameter
        rest_conversion = None
        for each in parameters:
            if each.kind is each.VAR_POSITIONAL:
                self.rest = each.name
                rest_conversion = _conversion(each.annotation)
        self._flattens_rest = rest_conversion is not None
        self._conversions = [*(_conversion(each.annotation) for each in fixed), rest_conversion]

    def __str__(self) -> str:
        names = [name.rstrip("_") for name in self.names]
        shown = names[: self.least] + [f"{name}?" for name in names[self.least :]]
        if self.rest:
            shown.append(f"{self.rest}...")
        return f"&{self.funclet.name}({', '.join(shown)})"

    def check_count(self, count: int) -> None:
        if count < self.least or (count > len(self.names) and not self.rest):
            noun = "argument" if count == 1 else "arguments"
            raise ConfigError(f"{self} cannot take {count} {noun}")

    def convert(self, arguments: Sequence[Value], inline: Callable[[Value], Value]) -> tuple[list[Any], bool]:
        """The function's arguments, and whether any text among them came from outside the INI."""
        converted: list[Any] = []
        outside = False
        fixed = len(self.names)
        if self._flattens_rest:
            arguments = [*arguments[:fixed], *flatten(arguments[fixed:])]
        for index, value in enumerate(arguments):
            conversion = self._conversions[min(index, fixed)]
            if value is None and self.least <= index < fixed:
                converted.append(self.defaults[index - self.least])
            elif conversion is None:
                converted.append(value)
            else:
                if conversion is as_text:
                    value = inline(value)
                    if isinstance(value, str) and OPEN in value:
                        outside = True
                converted.append(conversion(value))
        return converted, outside


def _conversion(annotation: Any) -> Callable[[Value], Any] | None:
    if annotation == Value:
        return None
    if not isinstance(annotation, str):
        annotation = getattr(annotation, "__name__", str(annotation))
    kinds = [word for word in re.findall(r"\w+", annotation) if word in _CONVERSIONS]
    if not kinds:
        return as_text
    if kinds == ["int", "float"]:
        return as_number
    return _CONVERSIONS[kinds[0]]


def to_value(answer: Any, outside: bool) -> Value:
    """What a funclet returned, as a value of the language."""
    if isinstance(answer, str):
        check_length(len(answer))
        return protect(answer) if outside else answer
    if isinstance(answer, bool):
        return int(answer)
    if answer is None or isinstance(answer, (int, float)):
        return answer
    if isinstance(answer, Variants) and not outside and _holds_only_values(answer):
        return answer
    if isinstance(answer, (list, tuple, range)):
        check_count(len(answer))
        return Variants(flatten(to_value(item, outside) for item in answer))
    if isinstance(answer, os.PathLike):
        return protect(os.fspath(answer))
    return to_value(str(answer), outside)


def _holds_only_values(items: Variants) -> bool:
    """Whether no item needs converting. A list with `choices` is another key's value."""
    return bool(items.choices) or set(map(type, items)) <= {str, int, float}
