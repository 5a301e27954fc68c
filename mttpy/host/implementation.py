"""One plugin's implementation of one hook."""

from __future__ import annotations

import sys
from collections.abc import Callable, Sequence
from types import SimpleNamespace
from typing import Any

import pluggy

from mttpy.api import Keys, MttError, Scope, hooks

from .entry_points import EntryPoint


class PluginError(MttError):
    """A plugin cannot be loaded, or raised something that is not an `MttError`."""


def hook_options(plugin: object, hook: str) -> dict[str, Any] | None:
    """What `@hookimpl` recorded, if the plugin implements the hook."""
    options = getattr(getattr(plugin, hook, None), "mttpy_impl", None)
    return options if isinstance(options, dict) else None


class Implementation:
    """Each has a plugin manager to itself, because each is called with its own `keys`. `wrappers` surround it."""

    def __init__(self, entry: EntryPoint, plugin: object, hook: str, wrappers: Sequence[object] = ()) -> None:
        self.entry = entry
        self.plugin = plugin
        self.hook = hook
        manager = pluggy.PluginManager("mttpy")
        manager.add_hookspecs(SimpleNamespace(**{hook: getattr(hooks, hook)}))  # type: ignore[arg-type]
        try:
            for number, each in enumerate((plugin, *wrappers)):
                manager.register(SimpleNamespace(**{hook: getattr(each, hook)}), name=f"{entry.target}#{number}")
            self.keys = _key_class(getattr(plugin, hook))
        except Exception as error:
            raise PluginError(f"plugin {entry} declares {hook} wrongly: {error}") from error
        self._caller = getattr(manager.hook, hook)

    def bind(self, scope: Scope, prefix: str = "") -> Keys | None:
        return scope.bind(self.keys, prefix) if self.keys else None

    def __call__(self, **arguments: Any) -> Any:
        try:
            return self._caller(**arguments)
        except MttError:
            raise
        except (Exception, SystemExit) as error:
            raise PluginError(f"plugin {self.entry} raised {type(error).__name__}: {error}") from error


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
