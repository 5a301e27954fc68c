"""List the installed plugins by distribution and version. The exit status is 1 if one is broken or two clash."""

from __future__ import annotations

import argparse
import textwrap

from mttpy.check.catalog import Catalog
from mttpy.extensions.entry_points import FEATURES, FUNCLETS, MODULES, PLUGINS
from mttpy.extensions.registry import Registry

from .terminal import Terminal

_GROUPS = {MODULES: "modules", FEATURES: "features", FUNCLETS: "funclets", PLUGINS: "always on"}


def configure(parser: argparse.ArgumentParser) -> None:
    parser.epilog = "`mttpy help NAME` describes one."


def main(args: argparse.Namespace, terminal: Terminal) -> int:
    registry: Registry = args.registry
    catalog = Catalog(registry)
    for distribution, version in dict.fromkeys((entry.distribution, entry.version) for entry in registry.entries):
        terminal.print(f"{distribution} {version}".strip(), "bold")
        for group, label in _GROUPS.items():
            plugins = [plugin for plugin in catalog.group(group) if plugin.entry.distribution == distribution]
            names = {plugin.word for plugin in plugins}
            if group == FUNCLETS:
                names = {f"&{each.name}" for plugin in plugins for each in plugin.funclets if not each.retired}
            text = " ".join(sorted(names))
            if group == FUNCLETS and len(names) > 30:
                text = f"{len(names)}; see `mttpy help funclets`"
            if text:
                terminal.print(textwrap.fill(text, 100, initial_indent=f"  {label:<10} ", subsequent_indent=" " * 13))
    for replacement in catalog.replacements:
        terminal.print(replacement, "yellow")
    troubles = [f"broken: {entry.name} in {entry.group}: {problem}" for entry, problem in catalog.broken]
    troubles += [f"clash: {clash}" for clash in catalog.clashes()]
    for trouble in troubles:
        terminal.print(trouble, "red")
    return 1 if troubles else 0
