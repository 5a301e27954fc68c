"""Run the command on another host, with the INI's variables. Nothing of it outlives a stop or a lost connection."""

from __future__ import annotations

import re
import shlex
from typing import Annotated

from mttpy.api import Command, Context, Step, Words, hookimpl, key

from .elsewhere import RECEIVER, PassKeys, wrap_remote


def parse_host(text: str) -> str:
    if not re.fullmatch(r"\w[\w.@:%+-]*", text.strip()):
        raise ValueError(f"expected a host name or user@host, not '{text.strip()}'")
    return text.strip()


class LoginKeys(PassKeys):
    ssh_command: Words = key("The ssh program with its options. It must not ask for a password.", default=("ssh",))


class SSHKeys(LoginKeys):
    host: Annotated[str, parse_host] = key("The host, or `user@host`.")


@hookimpl
def mtt_wrap(step: Step, keys: SSHKeys, command: Command) -> Command:
    return on_host(step.context, keys, keys.host, command)


def on_host(context: Context, keys: LoginKeys, host: str, command: Command) -> Command:
    # The first value of an option counts, so the user's own beat these.
    options = ("-T", "-o", "BatchMode=yes", "-o", "ConnectTimeout=30", "-o", "ServerAliveInterval=30")
    argv = (*keys.ssh_command, *options, host, "exec " + shlex.join(RECEIVER))
    return wrap_remote(context, command, argv, keys.pass_env)
