"""An INI file, loaded and ready to be evaluated."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from mttpy.api import ConfigError, Scope, did_you_mean, heading
from mttpy.config.binding import convert, describe
from mttpy.config.ini.document import Document
from mttpy.extensions.registry import Registry
from mttpy.process.supervisor import Supervisor
from mttpy.store.products import ProductStore

from .fingerprint import environment_fingerprint
from .keys import MttKeys
from .options import Options
from .sections import Selection


class Project(NamedTuple):
    document: Document
    registry: Registry
    supervisor: Supervisor
    scope: Scope  # at `[MTT]`, in the scratch folder, with mttpy's own environment
    options: Options
    selection: Selection
    shelf: ProductStore
    restarts: Sequence[Path]  # the folders of the runs in `restart_file`

    def settings(self) -> MttKeys:
        known = {info.attribute: info for info in describe(MttKeys)}
        given = dict(self.options.settings)
        for name, value in given.items():
            if name not in known:
                raise ConfigError(f"there is no setting '{name}'{did_you_mean(name, known)}")
            if isinstance(value, str):
                given[name] = convert(self.scope, known[name], name, value)
        return self.scope.bind(MttKeys).replace(**given)

    def surroundings(self) -> str:
        """The parts of a sharded run belong together, whatever their nodes add to the environment."""
        return "" if self.options.sharding else environment_fingerprint(self.document, self.scope.context.host_env)

    def reporters(self) -> list[str]:
        found = [each for each in map(heading, self.scope.sections()) if each.kind == "reporter"]
        return [each.section for each in found if self.options.reporters and not self.selection.leaves_out(each)]
