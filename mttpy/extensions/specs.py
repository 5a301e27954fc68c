"""The hooks of `mttpy.api.hooks`, as the core looks them up."""

from __future__ import annotations

import typing
from collections.abc import Callable, Iterable, Sequence
from types import NoneType, UnionType
from typing import Any

from mttpy.api import TITLES, hooks


class Spec:
    """One hook: its name, what its declaration says, and the type of its answers."""

    def __init__(self, function: Callable[..., Any]) -> None:
        self.name = function.__name__
        self.facts: hooks.Hook = vars(function)["hook"]
        answer: Any = function.__annotations__["return"]
        choices: tuple[Any, ...] = (answer,)
        if _origin(answer) in (typing.Union, UnionType):
            choices = typing.get_args(answer)
        self._optional = NoneType in choices
        self._is_list = _origin(choices[0]) is Sequence
        kind = choices[0] or NoneType
        if self._is_list:
            (kind,) = typing.get_args(kind)
        self._kind_name: str = kind.__name__
        self._kind: Any = _origin(kind) or kind
        if kind is float:
            self._kind = int | float

    @property
    def use(self) -> str:
        """Where an INI names a module for it, such as `[MPI get]` or `analyze_module`; empty if nowhere."""
        if not self.facts.sections:
            return ""
        if self.facts.key != "module":
            return self.facts.key
        return f"[{TITLES[self.facts.sections[0]]}]"

    def settled(self, answer: Any) -> Any:
        """The answer as the core takes it: a list for any iterable, and None for one that does not count."""
        if self._is_list and isinstance(answer, Iterable) and not isinstance(answer, (str, self._kind)):
            return list(answer)
        if self.facts.counts and isinstance(answer, self._kind) and not self.facts.counts(answer):
            return None
        return answer

    def misfit(self, answer: Any) -> str:
        """How a settled answer differs from the declared type; empty if it does not."""
        if self._kind is NoneType or (answer is None and self._optional):
            return ""
        if not self._is_list:
            if isinstance(answer, self._kind):
                return ""
            return f"{type(answer).__name__} from {self.name}, not {self._kind_name}"
        wrong = [answer]
        if isinstance(answer, list):
            wrong = [item for item in answer if not isinstance(item, self._kind)]
        if not wrong:
            return ""
        return f"{type(wrong[0]).__name__} from {self.name}, not a list of {self._kind_name}"


def _origin(annotation: object) -> object:
    return typing.get_origin(annotation)


SPECS = {name: Spec(function) for name, function in vars(hooks).items() if name.startswith("mtt_")}


def module_hook(section_kind: str) -> str | None:
    """The hook that the `module` of this kind of section implements."""
    for spec in SPECS.values():
        if section_kind in spec.facts.sections and spec.facts.key == "module":
            return spec.name
    return None
