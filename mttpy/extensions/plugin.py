"""One imported plugin, and its implementations of hooks."""

from __future__ import annotations

import importlib
import inspect
from collections.abc import Callable, Iterable, Mapping
from pathlib import Path
from typing import Any

from mttpy.api import Funclet, Keys, MttError, Scope

from .entry_points import EntryPoint
from .specs import Spec


class PluginError(MttError):
    """A plugin cannot be loaded, or raised something that is not an `MttError`."""


class Misdeclared(PluginError):
    """A plugin names a hook, an argument or a key class wrongly."""


class Plugin:
    """A Python module or object. Several entry points may lead to it; `entry` is the first that did."""

    def __init__(self, entry: EntryPoint, always_loaded: bool) -> None:
        self.entry = entry
        self.always_loaded = always_loaded
        try:
            self.module = _import(entry)
        except (Exception, SystemExit) as error:
            raise PluginError(f"plugin {entry} cannot be loaded: {type(error).__name__}: {error}") from error

    def __str__(self) -> str:
        return str(self.entry)

    @property
    def is_site_file(self) -> bool:
        return not self.entry.distribution

    def funclets(self) -> list[Funclet]:
        return [value for value in vars(self.module).values() if isinstance(value, Funclet)]

    def flag(self, name: str) -> bool:
        """A switch at the top of the module, such as `BENCHMARK`."""
        return bool(getattr(self.module, name, False))


class Implementation:
    """One function that a plugin has marked with `@hookimpl`."""

    def __init__(self, plugin: Plugin, spec: Spec, function: Callable[..., Any], options: Mapping[str, Any]) -> None:
        self.plugin = plugin
        self.spec = spec
        self.function = function
        parameters = inspect.signature(function).parameters
        self.required = _required(parameters.values())
        self.is_wrapper = bool(options.get("wrapper") or options.get("hookwrapper"))
        self.is_old_style = bool(options.get("hookwrapper"))
        self.rank = bool(options.get("trylast")) - bool(options.get("tryfirst"))
        self.keys = key_class(function) if "keys" in parameters else None
        self.switched_off = False

    @property
    def is_always_on(self) -> bool:
        """Does it take part without being named? A site's file is a module too, and must not report twice."""
        if not self.plugin.always_loaded:
            return False
        if self.is_wrapper:
            return True
        return self.spec.facts.for_plugins and not (self.plugin.is_site_file and self.spec.facts.sections)

    def bind(self, scope: Scope, prefix: str = "") -> Keys | None:
        if self.keys is None:
            return None
        return scope.bind(self.keys, prefix)


def _required(parameters: Iterable[inspect.Parameter]) -> list[str]:
    """The names of those that pluggy passes by position."""
    positional = [each for each in parameters if each.kind in (each.POSITIONAL_ONLY, each.POSITIONAL_OR_KEYWORD)]
    return [each.name for each in positional if each.default is each.empty]


def key_class(function: Callable[..., Any]) -> type[Keys] | None:
    """The class that annotates `keys`. Other annotations stay unresolved: they may be for type checkers only."""
    annotation = function.__annotations__.get("keys")
    if isinstance(annotation, str):
        first, *rest = annotation.split(".")
        annotation = inspect.unwrap(function).__globals__[first]
        for name in rest:
            annotation = getattr(annotation, name)
    if annotation is None or annotation is Any:
        return None
    if not (isinstance(annotation, type) and issubclass(annotation, Keys)):
        raise TypeError("`keys` must be annotated with a subclass of mttpy.api.Keys")
    return annotation


def _import(entry: EntryPoint) -> object:
    if not entry.distribution:
        from mttpy.site_code import import_source

        return import_source(Path(entry.target).read_bytes(), entry.target)
    name, _, attribute = entry.target.partition(":")
    module = importlib.import_module(name)
    if attribute:
        return getattr(module, attribute)
    return module
