"""Everything that the installed plugins declare. Making one imports them all."""

import inspect
from collections import defaultdict
from collections.abc import Iterator
from typing import NamedTuple

from mttpy.api import Funclet, Keys, MttError
from mttpy.config.binding import describe
from mttpy.extensions.entry_points import FEATURES, FUNCLETS, MODULES, EntryPoint
from mttpy.extensions.plugin import Implementation
from mttpy.extensions.registry import Registry
from mttpy.plan.keys import CORE_KEYS

from .declarations import plugin_key_classes


class Listed(NamedTuple):
    entry: EntryPoint
    doc: str
    hooks: list[Implementation]
    funclets: list[Funclet]

    @property
    def word(self) -> str:
        return self.entry.word.replace(".", "::")


class Catalog:
    def __init__(self, registry: Registry) -> None:
        self.plugins: list[Listed] = []
        self.broken: list[tuple[EntryPoint, str]] = []
        self._registry = registry
        for entry in registry.entries:
            try:
                self.plugins.append(_load(registry, entry))
            except MttError as error:
                self.broken.append((entry, error.message))
        self.replacements: list[str] = []
        self._drop_replaced()

    def _drop_replaced(self) -> None:
        """The hooks of built-in modules whose word another plugin has."""
        others = [plugin for plugin in self.group(MODULES) if plugin.entry.distribution != "mttpy"]
        taken = {(plugin.word, each.spec.use): plugin.entry for plugin in others for each in plugin.hooks}
        for plugin in self.group(MODULES):
            for each in list(plugin.hooks):
                use = each.spec.use
                if use and plugin not in others and (other := taken.get((plugin.word, use))):
                    plugin.hooks.remove(each)
                    self.replacements.append(f"{other} replaces the built-in module '{plugin.word}' for {use}")

    def group(self, group: str) -> list[Listed]:
        return [plugin for plugin in self.plugins if plugin.entry.group == group]

    def core_classes(self) -> list[type[Keys]]:
        """The keys that do not depend on a section's module or features."""
        classes = [keys for kind in CORE_KEYS.values() for keys in kind]
        classes += plugin_key_classes(self._registry, "mtt")
        features = [each for plugin in self.group(FEATURES) for each in plugin.hooks]
        classes += [each.keys for each in features if each.keys and each.spec.facts.for_plugins]
        return list(dict.fromkeys(classes))

    def loose_classes(self) -> list[type[Keys]]:
        """Key classes that plugins bind by themselves: no hook of a module says in which section they are read."""
        attached = [each.keys for plugin in self.plugins for each in plugin.hooks if each.keys and each.spec.use]
        attached += [each.keys for plugin in self.group(FEATURES) for each in plugin.hooks if each.keys]
        classes = [keys for keys in self._registry.key_classes() if not keys.__where__.grouped]
        return [keys for keys in classes if not any(issubclass(each, keys) for each in attached)]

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
        modules: dict[tuple[str, str], dict[object, EntryPoint]] = defaultdict(dict)
        funclets: dict[str, dict[object, EntryPoint]] = defaultdict(dict)
        for plugin in self.group(MODULES):
            for each in plugin.hooks:
                modules[plugin.word, each.spec.use][plugin.entry.target] = plugin.entry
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


def _load(registry: Registry, entry: EntryPoint) -> Listed:
    plugin = registry.load(entry)
    hooks = [each for each in registry.implementations(entry) if not each.is_wrapper]
    for keys in filter(None, (each.keys for each in hooks)):
        try:
            describe(keys)
        except (TypeError, NameError, KeyError, ValueError) as error:
            raise MttError(f"plugin {entry} declares {keys.__name__} wrongly: {error}") from error
    funclets = plugin.funclets() if entry.group == FUNCLETS else []
    return Listed(entry=entry, doc=inspect.getdoc(plugin.module) or "", hooks=hooks, funclets=funclets)
