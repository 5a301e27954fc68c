"""Finds the plugin for a word of the INI, and imports and registers each only when it is first needed."""

from __future__ import annotations

import contextlib
import threading
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from mttpy.api import ConfigError, Keys, Origin, Scope, did_you_mean, digest

from .entry_points import FEATURES, FUNCLETS, MODULES, PLUGINS, EntryPoint, discover
from .manager import Call, Manager
from .plugin import Implementation, Plugin, PluginError


class Module:
    """A plugin that was chosen for one hook. A call passes through the always-loaded plugins' wrappers."""

    def __init__(self, manager: Manager, implementation: Implementation) -> None:
        self.plugin = implementation.plugin
        self.keys = implementation.keys
        self.bind = implementation.bind
        self._manager = manager
        self._hook = implementation.spec.name

    def __call__(self, **arguments: Any) -> Any:
        """Unless `keys` are among the arguments, they come from the section of `step` or `scope`."""
        scope = arguments.get("scope") or arguments["step"].scope
        if "keys" not in arguments:
            arguments["keys"] = self.bind(scope)
        return self._manager.call(self._hook, Call((self.plugin,), scope, named_only=True), arguments)


class Registry:
    """The always-loaded plugins are registered at once. `broken` has those that could not be."""

    def __init__(self, entries: Iterable[EntryPoint] | None = None) -> None:
        self.entries = list(entries or discover())
        self.manager = Manager()
        self.broken: list[PluginError] = []
        self._plugins: dict[str, Plugin] = {}  # by target
        self._implementations: dict[Plugin, list[Implementation]] = {}
        self._has_project = False
        self._lock = threading.RLock()
        for entry in self.group(PLUGINS):
            try:
                self.load(entry)
            except PluginError as error:
                self.broken.append(error)

    def for_project(self) -> Registry:
        """Itself the first time, and then a new one: one INI's `plugin_files` must not reach another."""
        if self._has_project:
            return Registry().for_project()
        self._has_project = True
        return self

    def add_file(self, path: Path, origin: Origin) -> None:
        """A site's own file: a module named after it, a source of funclets, and an always-loaded plugin."""
        try:
            version = digest(path.read_bytes())
        except OSError as error:
            raise ConfigError(f"plugin_files: cannot read {path}: {error.strerror}", origin) from None
        for group in (MODULES, FUNCLETS, PLUGINS):
            self.entries.append(
                EntryPoint(group=group, name=path.stem, target=str(path), distribution="", version=version)
            )
        try:
            self.load(self.entries[-1])
        except PluginError as error:
            raise ConfigError(error.message, origin) from error

    def group(self, group: str) -> list[EntryPoint]:
        return [entry for entry in self.entries if entry.group == group]

    def load(self, entry: EntryPoint) -> Plugin:
        with self._lock:
            if entry.target not in self._plugins:
                plugin = Plugin(entry, always_loaded=any(each.target == entry.target for each in self.group(PLUGINS)))
                self._implementations[plugin] = self.manager.add(plugin)
                self._plugins[entry.target] = plugin
            return self._plugins[entry.target]

    def implementations(self, entry: EntryPoint) -> list[Implementation]:
        return self._implementations[self.load(entry)]

    def always_on(self) -> list[Implementation]:
        """Those that take part without being named, the last registered first."""
        with self._lock:
            found = [each for own in self._implementations.values() for each in own if each.is_always_on]
        return found[::-1]

    def module(self, name: str, hook: str, origin: Origin | None = None) -> Module:
        """What `module = name` stands for. Another's plugin takes the place of a built-in one."""
        if found := self.optional_module(name, hook, origin):
            return found
        if named := self._named(name):
            plugins = " and ".join(map(str, named))
            message = f"the module '{name}' cannot be used here: {plugins} has no {hook} marked @hookimpl"
            raise ConfigError(message, origin)
        raise ConfigError(f"there is no module '{name}' here{did_you_mean(name, self._words(hook))}", origin)

    def optional_module(self, name: str, hook: str, origin: Origin | None = None) -> Module | None:
        try:
            found = self._modules(self._named(name), hook)
        except PluginError as error:
            raise ConfigError(error.message, origin) from error
        if len(found) > 1:  # a word that mttpy takes later must not break whoever has it already
            found = [each for each in found if each.plugin.entry.distribution != "mttpy"]
        if len(found) > 1:
            rivals = " and ".join(str(each.plugin) for each in found)
            raise ConfigError(f"two plugins provide the module '{name}': {rivals}; uninstall one", origin)
        return next(iter(found), None)

    def features(self, scope: Scope, hook: str) -> list[Module]:
        """The features that the section's keys switch on, in calling order."""
        return self._modules(self.feature_entries(scope), hook)

    def feature_entries(self, scope: Scope) -> list[EntryPoint]:
        """`group:key` counts as `key`."""
        names = {key.rpartition(":")[2] for key in scope.keys()}  # noqa: SIM118 (not a dict)
        return [entry for entry in self.group(FEATURES) if entry.word in names]

    def plugin_reporters(self) -> list[Module]:
        """The always-loaded plugins that report, in calling order."""
        return self._as_modules(self.always_on(), "mtt_report")

    def key_classes(self) -> list[type[Keys]]:
        """The key classes of the plugins that have been imported so far."""
        packages = {entry.target.partition(".")[0] for entry in self.entries if entry.distribution}
        found = []
        pending = Keys.__subclasses__()
        while pending:
            keys = pending.pop(0)
            pending += keys.__subclasses__()
            if keys.__module__.partition(".")[0] in packages - {"mttpy"}:
                found.append(keys)
        for plugin in self._plugins.values():
            if plugin.is_site_file:
                classes = [value for value in vars(plugin.module).values() if isinstance(value, type)]
                found += [each for each in classes if issubclass(each, Keys) and each is not Keys]
        return found

    def _named(self, name: str) -> list[EntryPoint]:
        word = name.strip().lower().replace("::", ".")
        alike = [entry for entry in self.entries if entry.group == MODULES and word in entry.name.lower()]
        return [entry for entry in alike if word in (entry.word, entry.name.lower())]

    def _words(self, hook: str) -> list[str]:
        """The modules that implement a hook. This imports them all."""
        words = []
        for entry in self.group(MODULES):
            with contextlib.suppress(PluginError):
                if self._modules([entry], hook):
                    words.append(entry.word.replace(".", "::"))
        return words

    def _modules(self, entries: Iterable[EntryPoint], hook: str) -> list[Module]:
        return self._as_modules([each for entry in entries for each in self.implementations(entry)], hook)

    def _as_modules(self, implementations: Iterable[Implementation], hook: str) -> list[Module]:
        """One for each plugin that answers the hook, by `tryfirst` and `trylast`."""
        first: dict[Plugin, Implementation] = {}
        for each in implementations:
            if each.spec.name == hook and not each.is_wrapper:
                first.setdefault(each.plugin, each)
        return [Module(self.manager, each) for each in sorted(first.values(), key=lambda each: each.rank)]
