"""The installed funclets, by name."""

from __future__ import annotations

import threading
from collections.abc import Iterable

from mttpy.api import Funclet

from .entry_points import FUNCLETS, EntryPoint
from .plugin import PluginError
from .registry import Registry


class Funclets:
    """Their modules are imported in order until one has the name; the first to have it wins."""

    def __init__(self, registry: Registry) -> None:
        self.problems: list[str] = []  # modules that could not be loaded
        self._registry = registry
        self._known: dict[str, Funclet] = {}
        self._searched: set[EntryPoint] = set()
        self._lock = threading.Lock()

    def find(self, name: str) -> Funclet | None:
        with self._lock:
            for entry in self._registry.group(FUNCLETS):
                if name in self._known:
                    break
                if entry not in self._searched:
                    self._search(entry)
        return self._known.get(name)

    def names(self) -> Iterable[str]:
        self.find("")  # no module has that one, so all are searched
        return self._known

    def _search(self, entry: EntryPoint) -> None:
        self._searched.add(entry)
        try:
            plugin = self._registry.load(entry)
        except PluginError as error:
            self.problems.append(str(error))
            return
        for funclet in plugin.funclets():
            for name in (funclet.name, *funclet.aliases):
                self._known.setdefault(name, funclet)
