"""The installed entry points of mttpy's groups.

`importlib.metadata` gives the same answer, but importing it and reading every distribution's metadata would be a
quarter of a short run's time.
"""

import os
import sys
from collections.abc import Iterator
from typing import NamedTuple

MODULES = "mttpy.modules"
FEATURES = "mttpy.features"
FUNCLETS = "mttpy.funclets"
PLUGINS = "mttpy.plugins"


class EntryPoint(NamedTuple):
    group: str
    name: str
    target: str  # `package.module`, `package.module:attribute`, or the path of a site's own file
    distribution: str  # empty for a site's own file
    version: str  # for a site's own file, a digest of it

    @property
    def word(self) -> str:
        """The name without the `-tag` that lets one distribution give a word to several Python modules."""
        return self.name.lower().partition("-")[0]

    def __str__(self) -> str:
        if not self.distribution:
            return self.target
        return f"{self.target} ({self.distribution} {self.version})"


def discover() -> list[EntryPoint]:
    """mttpy's own first. Of two copies of a distribution, the first on `sys.path` counts."""
    found: dict[str, list[EntryPoint]] = {"mttpy": []}
    for folder in sys.path:
        folder = folder or "."
        if not os.path.isdir(folder):
            continue
        for name in sorted(name for name in os.listdir(folder) if name.endswith((".dist-info", ".egg-info"))):
            distribution, _, version = name.rpartition(".")[0].partition("-")
            distribution = distribution.lower().replace("_", "-")
            if not found.get(distribution):
                path = os.path.join(folder, name, "entry_points.txt")
                found[distribution] = list(_read(path, distribution, version.partition("-")[0]))
    return [entry for entries in found.values() for entry in entries]


def _read(path: str, distribution: str, version: str) -> Iterator[EntryPoint]:
    try:
        with open(path, encoding="utf-8", errors="replace") as file:
            text = file.read()
    except OSError:
        return
    group = ""
    for line in map(str.strip, text.splitlines()):
        name, equals, target = line.partition("=")
        if line.startswith("["):
            group = line.strip("[]")
        elif equals and group.startswith("mttpy."):
            yield EntryPoint(
                group=group, name=name.strip(), target=target.strip(), distribution=distribution, version=version
            )
