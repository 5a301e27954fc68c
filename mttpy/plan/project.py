"""An INI file, loaded and ready to be evaluated."""

import random
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from mttpy.api import ConfigError, Scope, did_you_mean, heading
from mttpy.config.binding import convert, describe
from mttpy.config.ini.document import Document
from mttpy.extensions.funclets import Funclets
from mttpy.extensions.plugin_hooks import PluginHooks
from mttpy.extensions.registry import Registry
from mttpy.process.supervisor import Supervisor
from mttpy.store.history import History
from mttpy.store.products import ProductStore

from .environment import edited
from .graph import Graph, Node
from .keys import MttKeys
from .options import Options
from .sections import Selection


class Project(NamedTuple):
    document: Document
    registry: Registry
    funclets: Funclets
    supervisor: Supervisor
    scope: Scope  # at `[MTT]`, in the scratch folder, with mttpy's own environment
    options: Options
    selection: Selection
    products: ProductStore
    restarts: Sequence[Path]  # the folders of the runs in `restart_file`

    @property
    def hooks(self) -> PluginHooks:
        return PluginHooks(self.registry)

    def settings(self) -> MttKeys:
        known = {info.attribute: info for info in describe(MttKeys)}
        given = dict(self.options.settings)
        for name, value in given.items():
            if name not in known:
                raise ConfigError(f"there is no setting '{name}'{did_you_mean(name, known)}")
            if isinstance(value, str):
                given[name] = convert(self.scope, known[name], name, value)
        return self.scope.bind(MttKeys).replace(**given)

    def history(self, settings: MttKeys) -> History:
        return History(settings.history or self.scope.context.scratch / "history")

    def reporters(self) -> list[str]:
        if not self.options.reporters:
            return []
        found = [each for each in map(heading, self.scope.sections()) if each.kind == "reporter"]
        return [each.section for each in found if not self.selection.leaves_out(each)]

    def nodes(self, settings: MttKeys, seed: int, broken: Mapping[str, ConfigError]) -> list[Node]:
        """In the order of a serial run. `broken` has the sections that `keep_going` passes over."""
        shuffle = None
        if "sections" in settings.shuffle_tests:
            shuffle = random.Random(seed)
        scope = self.scope.replace(env=edited(self.scope))
        nodes = Graph(scope, self.selection, self.products.get, broken).nodes(shuffle)
        errors = dict.fromkeys(str(node.error) for node in nodes if node.error and not node.known)
        if errors and not self.options.keep_going:
            raise ConfigError("\n".join(errors))
        return nodes
