"""Run the command in a named network namespace, which a service's `start` can make."""

from __future__ import annotations

from mttpy.api import Command, Keys, Words, hookimpl, key


class NetnsKeys(Keys):
    netns: str = key("The namespace, as `ip netns list` names it.")
    ip_command: Words = key("The ip program.", default=("ip",))


@hookimpl
def mtt_wrap(keys: NetnsKeys, command: Command) -> Command:
    return command._replace(argv=(*keys.ip_command, "netns", "exec", keys.netns, *command.argv))
