"""`mttpy init`."""

from __future__ import annotations

from mttpy.api import Subcommand, hookimpl


@hookimpl
def mtt_subcommands() -> list[Subcommand]:
    return [Subcommand.from_module("init", "write a first INI for this host", "mttpy_plugins.commands.init")]
