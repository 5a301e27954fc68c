"""Run the command in a Podman or Docker container on the host's network, with the image's environment and the INI's
variables. The container is removed afterwards, also after a stop."""

from __future__ import annotations

import os

from mttpy.api import Command, Step, Words, hookimpl, key

from .elsewhere import RECEIVER, ContainerKeys, PassKeys, tethered


class PodmanKeys(ContainerKeys, PassKeys):
    image: str = key("The image. It needs `sh`, `head`, `grep`, `cut` and `sleep`.")
    engine_command: Words = key("The program with its global options. By default the module's name.", default=())


@hookimpl
def mtt_wrap(step: Step, keys: PodmanKeys, command: Command) -> Command:
    engine = step.scope.get("module").strip().lower()
    # Podman's root is the user already; Docker's would leave files in the scratch that the user cannot remove.
    user = (f"--user={os.getuid()}:{os.getgid()}",) if engine == "docker" else ()
    binds = (f"--volume={bind}" for bind in keys.binds(step.context))
    run = ("run", "--rm", "--interactive", "--network=host", f"--entrypoint={RECEIVER[0]}", *user, *binds)
    argv = (*(keys.engine_command or (engine,)), *run, *keys.options, keys.image, *RECEIVER[1:])
    return tethered(step.context, command, argv, keys.pass_env)
