"""Finds the implementation for a word of the INI, importing each plugin only when it is first needed."""

from __future__ import annotations

import contextlib
import importlib
import importlib.util
import sys
import threading
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path

from mttpy.api import ConfigError, Funclet, Origin, did_you_mean, digest

from .entry_points import FEATURES, FUNCLETS, MODULES, PLUGINS, EntryPoint, discover
from .implementation import Implementation, PluginError, hook_options

# Offered to modules and to plugins alike. A site's own file is both, and must not report twice.
_MODULE_HOOKS_OFFERED_TO_PLUGINS = ("mtt_report", "mtt_report_progress")


def module_word(name: str) -> str:
    return name.strip().lower().replace("::", ".")


class Registry:
    def __init__(self, warn: Callable[[str], None]) -> None:
        self.entries = discover()
        self.funclets = Funclets(self)
        self._warn = warn
        self._loaded: dict[str, object] = {}
        self._implementations: dict[tuple[str, str], Implementation] = {}
        self._plugins: list[tuple[EntryPoint, object]] | None = None
        self._lock = threading.RLock()

    def add_file(self, path: Path, origin: Origin) -> None:
        """A site's own file: a module named after it, a source of funclets, and a plugin."""
        try:
            version = digest(path.read_bytes())
        except OSError as error:
            raise ConfigError(f"plugin_files: cannot read {path}: {error.strerror}", origin) from None
        self.entries += [EntryPoint(group, path.stem, str(path), "", version) for group in (MODULES, FUNCLETS, PLUGINS)]
        self._plugins = None
        try:
            self.load(self.entries[-1])
        except PluginError as error:
            raise ConfigError(error.message, origin) from error

    def group(self, group: str) -> list[EntryPoint]:
        return [entry for entry in self.entries if entry.group == group]

    def load(self, entry: EntryPoint) -> object:
        with self._lock:
            if entry.target not in self._loaded:
                try:
                    self._loaded[entry.target] = _import(entry)
                except (Exception, SystemExit) as error:
                    raise PluginError(f"plugin {entry} cannot be loaded: {type(error).__name__}: {error}") from error
            return self._loaded[entry.target]

    def module(self, name: str, hook: str, origin: Origin | None = None) -> Implementation:
        """The implementation that `module = name` stands for."""
        found = self.optional_module(name, hook, origin)
        if found is None and (named := self._named(name)):
            plugins = " and ".join(map(str, named))
            raise ConfigError(
                f"the module '{name}' cannot be used here: {plugins} has no {hook} marked @hookimpl", origin
            )
        if found is None:
            raise ConfigError(f"there is no module '{name}' here{did_you_mean(name, self.words(hook))}", origin)
        return found

    def optional_module(self, name: str, hook: str, origin: Origin | None = None) -> Implementation | None:
        try:
            found = self._implementing(self._named(name), hook)
        except PluginError as error:
            raise ConfigError(error.message, origin) from error
        if len(found) > 1:
            rivals = " and ".join(str(each.entry) for each in found)
            raise ConfigError(f"two plugins provide the module '{name}': {rivals}; uninstall one", origin)
        return found[0] if found else None

    def words(self, hook: str) -> list[str]:
        """The modules that implement a hook. This imports them all."""
        words = []
        for entry in self.group(MODULES):
            with contextlib.suppress(PluginError):
                if hook_options(self.load(entry), hook) is not None:
                    words.append(entry.word.replace(".", "::"))
        return words

    def features(self, keys: Iterable[str], hook: str) -> list[Implementation]:
        """The features that these keys of a section switch on, in calling order. `group:key` counts as `key`."""
        names = {key.rpartition(":")[2] for key in keys}
        return self._implementing([entry for entry in self.group(FEATURES) if entry.word in names], hook)

    def plugins(self, hook: str) -> list[Implementation]:
        """The always-loaded plugins that implement a hook, in calling order."""
        entries = [
            entry
            for entry, plugin in self._always_loaded()
            if not _is_wrapper(plugin, hook) and (entry.distribution or hook not in _MODULE_HOOKS_OFFERED_TO_PLUGINS)
        ]
        return self._implementing(entries[::-1], hook)  # as in pluggy, the last registered is asked first

    def _named(self, name: str) -> list[EntryPoint]:
        word = module_word(name)
        return [entry for entry in self.group(MODULES) if word in (entry.word, entry.name.lower())]

    def _implementing(self, entries: list[EntryPoint], hook: str) -> list[Implementation]:
        ranked = {}
        for entry in entries:
            plugin = self.load(entry)
            options = hook_options(plugin, hook)
            if options is None:
                continue
            if (entry.target, hook) not in self._implementations:
                wrappers = [other for _, other in self._always_loaded() if _is_wrapper(other, hook)]
                self._implementations[entry.target, hook] = Implementation(entry, plugin, hook, wrappers)
            ranked[self._implementations[entry.target, hook]] = options["trylast"] - options["tryfirst"]
        return sorted(ranked, key=ranked.__getitem__)

    def _always_loaded(self) -> list[tuple[EntryPoint, object]]:
        with self._lock:
            if self._plugins is None:
                self._plugins = []
                for entry in self.group(PLUGINS):
                    try:
                        self._plugins.append((entry, self.load(entry)))
                    except PluginError as error:
                        self._warn(str(error))
            return self._plugins


class Funclets:
    """Funclets by name. Their modules are imported in order until one has the name; the first to have it wins."""

    def __init__(self, registry: Registry) -> None:
        self._registry = registry
        self._known: dict[str, Funclet] = {}
        self._searched = 0
        self._lock = threading.Lock()
        self.problems: list[str] = []  # modules that could not be loaded

    def find(self, name: str) -> Funclet | None:
        if name not in self._known:
            with self._lock:
                while name not in self._known and self._search_next():
                    pass
        return self._known.get(name)

    def names(self) -> Iterable[str]:
        self.find("")
        return self._known

    def _search_next(self) -> bool:
        entries = self._registry.group(FUNCLETS)
        if self._searched == len(entries):
            return False
        try:
            for funclet in funclets_of(self._registry.load(entries[self._searched])):
                for name in (funclet.name, *funclet.aliases):
                    self._known.setdefault(name, funclet)
        except PluginError as error:
            self.problems.append(str(error))
        self._searched += 1
        return True


def funclets_of(plugin: object) -> Iterator[Funclet]:
    return (value for value in vars(plugin).values() if isinstance(value, Funclet))


def _is_wrapper(plugin: object, hook: str) -> bool:
    options = hook_options(plugin, hook) or {}
    return bool(options.get("wrapper") or options.get("hookwrapper"))


def _import(entry: EntryPoint) -> object:
    if entry.distribution:
        name, _, attribute = entry.target.partition(":")
        module = importlib.import_module(name)
        return getattr(module, attribute) if attribute else module
    spec = importlib.util.spec_from_file_location(f"mttpy_site:{entry.target}", entry.target)
    if spec is None or spec.loader is None:
        raise ImportError("it is not a .py file")
    module = sys.modules[spec.name] = importlib.util.module_from_spec(spec)  # annotations are resolved from there
    spec.loader.exec_module(module)
    return module
