"""Everything that the installed plugins declare. Making one imports them all."""

from __future__ import annotations

import inspect
from collections import defaultdict
from collections.abc import Iterator
from typing import NamedTuple

from mttpy.api import Funclet, Keys, MttError
from mttpy.config.binding import describe
from mttpy.extensions.entry_points import FEATURES, FUNCLETS, MODULES, EntryPoint
from mttpy.extensions.implementation import Implementation
from mttpy.extensions.registry import Registry, funclets_of
from mttpy.plan.keys import CORE_KEYS

from .declarations import implementations, loaded_key_classes, mtt_key_classes

# Where a module is named, by its hook.
USES = {
    "mtt_mpi_get": "[MPI get]",
    "mtt_mpi_install": "[MPI install]",
    "mtt_test_get": "[Test get]",
    "mtt_test_build": "[Test build]",
    "mtt_test_specify": "specify_module",
    "mtt_test_run": "[MPI Details]",
    "mtt_test_analyze": "analyze_module",
    "mtt_wrap": "[Wrapper]",
    "mtt_service": "[Service]",
    "mtt_report": "[Reporter]",
}


class Plugin(NamedTuple):
    entry: EntryPoint
    doc: str
    hooks: list[Implementation]
    funclets: list[Funclet]

    @property
    def word(self) -> str:
        return self.entry.word.replace(".", "::")


class Catalog:
    def __init__(self, registry: Registry) -> None:
        self.plugins: list[Plugin] = []
        self.broken: list[tuple[EntryPoint, str]] = []
        self._registry = registry
        for entry in registry.entries:
            try:
                self.plugins.append(_load(registry, entry))
            except MttError as error:
                self.broken.append((entry, error.message))

    def group(self, group: str) -> list[Plugin]:
        return [plugin for plugin in self.plugins if plugin.entry.group == group]

    def core_classes(self) -> list[type[Keys]]:
        """The keys that do not depend on a section's module or features."""
        classes = [keys for kind in CORE_KEYS.values() for keys in kind]
        settings = [each.keys for plugin in self.group(FEATURES) for each in plugin.hooks if each.hook == "mtt_timeout"]
        classes += [keys for keys in (*mtt_key_classes(self._registry), *settings) if keys]
        return list(dict.fromkeys(classes))

    def loose_classes(self) -> list[type[Keys]]:
        """Key classes that plugins bind by themselves: no hook of a module says in which section they are read."""
        attached = [each.keys for plugin in self.plugins for each in plugin.hooks if each.keys and each.hook in USES]
        attached += [each.keys for plugin in self.group(FEATURES) for each in plugin.hooks if each.keys]
        return [
            keys for keys in loaded_key_classes(self._registry) if not any(issubclass(each, keys) for each in attached)
        ]

    def owners(self, key: str) -> list[str]:
        """What reads the key: modules, and features by the keys that switch them on."""
        found: dict[str, str] = {}
        for plugin in (*self.group(MODULES), *self.group(FEATURES)):
            infos = (info for each in plugin.hooks if each.keys for info in describe(each.keys))
            if any(key in (info.name, *info.aliases) for info in infos):
                owner = f"the module {plugin.word}" if plugin.entry.group == MODULES else f"use with {plugin.word}"
                found.setdefault(plugin.entry.target, owner)
        return list(found.values())

    def clashes(self) -> Iterator[str]:
        modules, funclets = defaultdict(dict), defaultdict(dict)  # type: ignore[var-annotated]
        for plugin in self.group(MODULES):
            for each in plugin.hooks:
                modules[plugin.word, USES.get(each.hook)][plugin.entry.target] = plugin.entry
        for plugin in self.group(FUNCLETS):
            for funclet in plugin.funclets:
                for name in (funclet.name, *funclet.aliases):
                    funclets[name].setdefault(funclet.function, plugin.entry)
        for (word, use), rivals in modules.items():
            if use and len(rivals) > 1:
                yield f"the module '{word}' for {use} comes from {' and '.join(map(str, rivals.values()))}; drop one"
        for name, rivals in funclets.items():
            if len(rivals) > 1:
                yield f"the funclet &{name}() comes from {' and '.join(map(str, rivals.values()))}; the first is used"


def _load(registry: Registry, entry: EntryPoint) -> Plugin:
    module = registry.load(entry)
    hooks = implementations(registry, entry)
    for keys in filter(None, (each.keys for each in hooks)):
        try:
            describe(keys)
        except (TypeError, NameError, KeyError, ValueError) as error:
            raise MttError(f"plugin {entry} declares {keys.__name__} wrongly: {error}") from error
    funclets = list(funclets_of(module)) if entry.group == FUNCLETS else []
    return Plugin(entry, inspect.getdoc(module) or "", hooks, funclets)
