"""Build with a script. As in a shell, a line may fail, and is noted; a compiler or make that fails fails the build."""

from __future__ import annotations

import shutil
from pathlib import Path

from mttpy.api import Built, Failed, Install, Script, Step, hookimpl, key

from .inspection import CompilerKeys, SubdirKeys, described


class ShellBuildKeys(SubdirKeys):
    shell_build_command: Script = key("The script, run at the top of the build's copy of the source.")


class ShellInstallKeys(CompilerKeys, SubdirKeys):
    shell_install_command: Script = key(
        "The script, run at the top of the source. It must install under $MTT_INSTALL_PREFIX (also $PREFIX).",
        aliases=["shell_build_command"],
    )
    shell_install_in_place: bool = key("Copy the source to the prefix, and run the script there.", default=False)


@hookimpl
def mtt_test_build(step: Step, keys: ShellBuildKeys) -> Built:
    try:
        step.shell(keys.shell_build_command, cwd=keys.top(step))
    except Failed as error:
        return Built(keys.top(step), error=error)
    return Built(keys.top(step))


@hookimpl
def mtt_mpi_install(step: Step, keys: ShellInstallKeys, prefix: Path) -> Install:
    prefix.mkdir(parents=True, exist_ok=True)
    env = {**step.env, "MTT_INSTALL_PREFIX": str(prefix), "PREFIX": str(prefix)}
    folder = keys.top(step)
    if keys.shell_install_in_place:
        shutil.copytree(folder, prefix, symlinks=True, dirs_exist_ok=True)
        folder = prefix
    step.replace(env=env).shell(keys.shell_install_command, cwd=folder)
    if not any(prefix.iterdir()):  # or else its tests would run with whatever PATH holds
        raise Failed("the script installed nothing under $MTT_INSTALL_PREFIX")
    return described(step, prefix, keys)
