"""A script's commands with their variables filled in. What only a shell could tell keeps a `$`."""

import re
from collections.abc import Iterator, Mapping
from typing import NamedTuple

from mttpy.process.shell_syntax import ShellCommand, simple_commands

_VARIABLE = re.compile(r"\$(\w+)|\$\{(\w+)(:?[-+][^{}]*)?\}")
_PATH_LISTS = ("PATH", "LD_LIBRARY_PATH")
_MPICH_VARIABLE = re.compile(r"(?<!\S)-g?env (\w+) (\S+)")


class Statement(NamedTuple):
    command: ShellCommand
    text: str  # its words
    env: Mapping[str, str]  # after all assignments so far


def statements(text: str, env: Mapping[str, str]) -> Iterator[Statement]:
    """Also those of a `sh -c`."""
    env = {"LD_LIBRARY_PATH": "", **env}
    for command in simple_commands(text):
        words = " ".join(command.texts)
        for name, value in (*command.variables(), *_MPICH_VARIABLE.findall(words)):
            env = {**env, name: _expanded(value, env)}
        if command.name.endswith("sh") and "-c" in command.texts[1:2]:
            yield from statements(" ".join(command.texts[2:3]), env)
        else:
            yield Statement(command=command, text=_expanded(words, env), env=env)


def _expanded(text: str, variables: Mapping[str, str]) -> str:
    def value(found: re.Match[str]) -> str:
        name = found[1] or found[2]
        if not found[3]:
            return variables.get(name, "$")
        if name in _PATH_LISTS:  # as in `/lib${PATH:+:$PATH}`
            return f":{variables.get(name, '')}:"
        return "$"

    return _VARIABLE.sub(value, text).replace("`", "$")
