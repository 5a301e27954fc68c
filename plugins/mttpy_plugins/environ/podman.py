"""Run the command in a Podman or Docker container with the host's network and shared memory, the image's
environment and the INI's variables. The container is removed afterwards, also after a stop."""

from __future__ import annotations

import os

from mttpy.api import Command, Step, Words, hookimpl, key

from .elsewhere import RECEIVER, ContainerKeys, PassKeys, wrap_remote


class PodmanKeys(ContainerKeys, PassKeys):
    image: str = key("The image. It needs `sh`, `head`, `grep`, `cut` and `sleep`.")
    engine_command: Words = key("The program with its global options. By default the module's name.", default=())


@hookimpl
def mtt_wrap(step: Step, keys: PodmanKeys, command: Command) -> Command:
    engine = step.scope.get("module").strip().lower()
    argv = list(keys.engine_command or [engine])
    argv += ["run", "--rm", "--interactive", "--network=host", f"--entrypoint={RECEIVER[0]}"]
    # A container's own /dev/shm has 64 MB, too little for shared-memory transports and symmetric heaps.
    if not any(option.startswith(("--ipc", "--shm-size")) for option in keys.options):
        argv.append("--ipc=host")
    # Podman's root is the user already; Docker's would leave files in the scratch that the user cannot remove.
    if engine == "docker":
        argv.append(f"--user={os.getuid()}:{os.getgid()}")
    argv += [f"--volume={bind}" for bind in keys.binds(step.context)]
    argv += [*keys.options, keys.image, *RECEIVER[1:]]
    return wrap_remote(step.context, command, argv, keys.pass_env)
