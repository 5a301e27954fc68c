"""One plugin's implementation of one hook."""

from __future__ import annotations

import sys
from collections.abc import Callable, Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import pluggy

from mttpy.api import (
    Allocation,
    Built,
    Case,
    Command,
    Findings,
    Install,
    Keys,
    MttError,
    Result,
    Scope,
    Service,
    Source,
    hooks,
)

from .entry_points import EntryPoint


class _Answer(NamedTuple):
    kind: type
    many: bool = False
    optional: bool = False


_ANSWERS = {
    "mtt_mpi_get": _Answer(Source),
    "mtt_mpi_install": _Answer(Install),
    "mtt_test_get": _Answer(Source),
    "mtt_test_build": _Answer(Built),
    "mtt_test_specify": _Answer(Case, many=True),
    "mtt_test_run": _Answer(Command),
    "mtt_test_analyze": _Answer(Findings, optional=True),
    "mtt_wrap": _Answer(Command),
    "mtt_service": _Answer(Service),
    "mtt_report": _Answer(Path, many=True, optional=True),
    "mtt_environment": _Answer(Mapping),
    "mtt_around_job": _Answer(Result),
    "mtt_allocation": _Answer(Allocation, optional=True),
    "mtt_confine": _Answer(Command, optional=True),
}


class PluginError(MttError):
    """A plugin cannot be loaded, or raised something that is not an `MttError`."""


def hook_options(plugin: object, hook: str) -> dict[str, Any] | None:
    """What `@hookimpl` recorded, if the plugin implements the hook."""
    options = getattr(getattr(plugin, hook, None), "mttpy_impl", None)
    return options if isinstance(options, dict) else None


class _Only:
    """One hook of a module. pluggy inspects every name that `dir` gives, which is slow."""

    def __init__(self, module: object, hook: str) -> None:
        setattr(self, hook, getattr(module, hook))

    def __dir__(self) -> list[str]:
        return list(vars(self))


class Implementation:
    """Each has a plugin manager to itself, because each is called with its own `keys`. `wrappers` surround it."""

    def __init__(self, entry: EntryPoint, plugin: object, hook: str, wrappers: Sequence[object] = ()) -> None:
        self.entry = entry
        self.plugin = plugin
        self.hook = hook
        manager = pluggy.PluginManager("mttpy")
        manager.add_hookspecs(_Only(hooks, hook))  # type: ignore[arg-type]
        try:
            for number, each in enumerate((plugin, *wrappers)):
                manager.register(_Only(each, hook), name=f"{entry.target}#{number}")
            self.keys = _key_class(getattr(plugin, hook))
        except Exception as error:
            raise PluginError(f"plugin {entry} declares {hook} wrongly: {error}") from error
        self._caller = getattr(manager.hook, hook)

    def bind(self, scope: Scope, prefix: str = "") -> Keys | None:
        return scope.bind(self.keys, prefix) if self.keys else None

    def __call__(self, **arguments: Any) -> Any:
        try:
            return self._checked(self._caller(**arguments))
        except MttError:
            raise
        except (Exception, SystemExit) as error:
            raise PluginError(f"plugin {self.entry} raised {type(error).__name__}: {error}") from error

    def _checked(self, answer: Any) -> Any:
        if self.hook not in _ANSWERS:
            return answer
        kind, many, optional = _ANSWERS[self.hook]
        if answer is None and optional:
            return None
        if many and isinstance(answer, Iterable) and not isinstance(answer, str | kind):
            answer = list(answer)
        for each in answer if many and isinstance(answer, list) else [answer]:
            if not isinstance(each, kind) or (many and each is answer):
                wanted = f"a list of {kind.__name__}" if many else kind.__name__
                raise PluginError(f"plugin {self.entry} returned {type(each).__name__} from {self.hook}, not {wanted}")
        return answer


def _key_class(function: Callable[..., Any]) -> type[Keys] | None:
    """The class that annotates `keys`. Other annotations stay unresolved: they may be for type checkers only."""
    annotation = function.__annotations__.get("keys")
    if isinstance(annotation, str):
        first, *rest = annotation.split(".")
        annotation = getattr(function, "__globals__", vars(sys.modules[function.__module__]))[first]
        for name in rest:
            annotation = getattr(annotation, name)
    if annotation is None or annotation is Any:
        return None
    if not (isinstance(annotation, type) and issubclass(annotation, Keys)):
        raise TypeError("`keys` must be annotated with a subclass of mttpy.api.Keys")
    return annotation
