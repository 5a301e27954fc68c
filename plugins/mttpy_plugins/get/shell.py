"""Fetch with a script. It runs in an empty folder, and what it leaves there is the source."""

from __future__ import annotations

from mttpy.api import Keys, Script, Source, Step, hookimpl, key, remove_tree

from .copytree import snapshot


class ShellGetKeys(Keys):
    shell_get_command: Script = key("The script. It fails at its first failing command, unless it has a `#!` line.")


@hookimpl
def mtt_mpi_get(step: Step, keys: ShellGetKeys) -> Source:
    folder = step.workdir / "fetched"
    remove_tree(folder)
    folder.mkdir()
    step.shell(keys.shell_get_command, cwd=folder, strict=True)
    source = snapshot(step, [("", folder)], "source")
    remove_tree(folder)
    return source._replace(version=source.identity[:10])


mtt_test_get = mtt_mpi_get
