"""Run the command in an Apptainer container, with the image's environment and the INI's variables."""

from __future__ import annotations

from mttpy.api import Command, Step, Words, hookimpl, key

from .elsewhere import ContainerKeys, PassKeys, wrap_local


class ApptainerKeys(ContainerKeys, PassKeys):
    image: str = key("A SIF file, a folder with a root file system, or a URL.")
    apptainer_command: Words = key("The program; `singularity` takes the same options.", default=("apptainer",))


@hookimpl
def mtt_wrap(step: Step, keys: ApptainerKeys, command: Command) -> Command:
    binds = (f"--bind={bind}" for bind in keys.binds(step.context))
    isolation = ("--cleanenv", "--no-home", "--no-privs", "--pwd=/")
    transport = (*keys.apptainer_command, "--silent", "exec", *isolation, *binds, *keys.options, keys.image)
    return wrap_local(step.context, command, transport, keys.pass_env)
