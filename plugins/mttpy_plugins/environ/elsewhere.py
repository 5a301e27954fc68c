"""Taking a command to a place with an environment of its own: another host or a container.

Its folder, variables and arguments travel as a script on stdin, so no value shows in any process's arguments.
"""

from __future__ import annotations

import os
import re
from collections.abc import Iterable, Sequence
from fnmatch import fnmatchcase
from pathlib import Path
from shlex import join, quote
from typing import Annotated, NamedTuple

from mttpy.api import Command, Context, Keys, Words, key, parse_words

# What to run over there. The script's length comes first, because stdin stays open after it.
RECEIVER = ("sh", "-c", 'read -r size && eval "$(head -c "$size")"')

# Here: the transport (ssh, podman) ignores signals, whose names go down its stdin instead. That is a FIFO, so the other
# side also sees the end of it if the transport is killed.
_SENDER = r"""
folder=$(mktemp -d) && mkfifo "$folder/line" && exec 3<>"$folder/line" && rm -r "$folder" || exit 125
script=$MTTPY_SCRIPT; unset MTTPY_SCRIPT
trap '' HUP INT TERM
"$@" <&3 3>&- &
transport=$!
printf %s "$script" >&3 &
for signal in HUP INT TERM; do trap "echo $signal >&3; woken=1" $signal; done
woken=1
while [ -n "$woken" ]; do woken=; wait $transport; status=$?; done
exit $status
"""

# There: the command's processes are known by a mark in their environment, which daemons keep too. The grace of one
# second is shorter than mttpy's own, so that they are gone before the transport is killed.
_WATCHER = r"""
mtt_signal() {
  for mtt_pid in $(grep -lszx "MTTPY_MARK=$mtt_mark" /proc/[0-9]*/environ | cut -d/ -f3); do
    kill -s "$1" "$mtt_pid"
  done 2>/dev/null
}
exec 3<&0
(
  trap '' HUP INT TERM
  read -r signal; mtt_signal "${signal:-TERM}"; sleep 1; mtt_signal KILL; kill -s KILL 0
) <&3 >/dev/null 2>&1 &
exec 3<&-
"""


class Bind(NamedTuple):
    outside: str
    inside: str
    read_only: bool = False

    def __str__(self) -> str:
        if self.read_only:
            return f"{self.outside}:{self.inside}:ro"
        return f"{self.outside}:{self.inside}"


def _parse_binds(text: str) -> tuple[Bind, ...]:
    binds = []
    for word in parse_words(text):
        match = re.fullmatch(r"(/[^:]*)(?::(/[^:]*))?(?::(ro|rw))?", word)
        if not match:
            raise ValueError(f"expected /path, /outside:/inside or either with :ro, not '{word}'")
        binds.append(Bind(match[1], match[2] or match[1], match[3] == "ro"))
    return tuple(binds)


class ContainerKeys(Keys):
    bind: Annotated[tuple[Bind, ...], _parse_binds] = key(
        "More to show inside, as words `/path` or `/outside:/inside`, with `:ro` for read-only.", default=()
    )
    bind_scratch: bool = key("Show the scratch inside, at the same path. Scripts are kept there.", default=True)
    options: Words = key("More words for the container program.", default=())

    def binds(self, context: Context) -> tuple[Bind, ...]:
        if not self.bind_scratch:
            return self.bind
        own = [Bind(str(path), str(path)) for path in (context.scratch, context.cache) if path]
        return (*own, *self.bind)


class PassKeys(Keys):
    pass_env: Words = key("Globs for variables to take along, beside those that the INI sets.", default=())


def wrap_local(context: Context, command: Command, transport: Sequence[str], passed: Iterable[str]) -> Command:
    """Through a transport whose processes stay among mttpy's descendants."""
    lines = [*_set_up(context, command, passed), f"{_input(command)} exec {join(command.argv)}"]
    return command._replace(argv=(*transport, *RECEIVER), cwd=context.scratch, stdin=_framed(lines))


def wrap_remote(context: Context, command: Command, argv: Sequence[str], passed: Iterable[str]) -> Command:
    """Through a transport, given with its receiver, beyond which mttpy can neither see nor signal."""
    lines = [f"mtt_mark={os.urandom(8).hex()}", _WATCHER, *_set_up(context, command, passed)]
    if command.script:  # the other side may not share the scratch
        lines.append(_recreate_script(*command.script))
    lines.append(f'{_input(command)} (export MTTPY_MARK="$mtt_mark"; exec {join(command.argv)})')
    lines.append("mtt_status=$?; mtt_signal KILL; exit $mtt_status")
    env = {**command.env, "MTTPY_SCRIPT": _framed(lines)}
    return command._replace(argv=("sh", "-c", _SENDER, "mttpy", *argv), cwd=context.scratch, env=env, stdin=None)


def _recreate_script(script: Path, text: str) -> str:
    """Shell code that writes the script if it is missing, and then removes it at the end."""
    path = quote(str(script))
    write = f"umask 077; mkdir -p {quote(str(script.parent))} && printf %s {quote(text)} >{path} && chmod u+x {path}"
    remove = quote(f"rm -f {path}")
    return f"[ -e {path} ] || {{ ({write}) && trap {remove} EXIT; }}"


def _framed(lines: Iterable[str]) -> str:
    script = "\n".join(lines) + "\n"
    return f"{len(os.fsencode(script))}\n{script}"


def _input(command: Command) -> str:
    if command.stdin is None:
        return "exec </dev/null;"
    return f"printf %s {quote(command.stdin)} |"


def _set_up(context: Context, command: Command, passed: Iterable[str]) -> list[str]:
    """Enter the folder and repeat the INI's changes to the environment."""
    folder = quote(str(command.cwd))
    lines = []
    if Path(command.cwd).is_relative_to(context.scratch):
        lines.append(f"mkdir -p {folder} 2>/dev/null")
    lines.append(f"cd {folder} || exit 125")
    lines += (f"unset {name}" for name in context.host_env if name not in command.env and _is_name(name))
    for name, value in command.env.items():
        if not _is_name(name):
            continue
        before = context.host_env.get(name)
        if any(fnmatchcase(name, pattern) for pattern in passed):
            lines.append(f"export {name}={quote(value)}")
        elif value != before:
            lines.append(f"export {name}={_changed(name, before, value)}")
    return lines


def _is_name(name: str) -> bool:
    return name.isascii() and name.isidentifier()


def _changed(name: str, before: str | None, value: str) -> str:
    """A search path that was extended here is extended there, around that place's own folders."""
    head, found, rest = f":{value}:".partition(f":{before}:")
    if not before or not found:
        return quote(value)
    separator = ":" if head else ""
    own_folders = f'"${{{name}:+{separator}${name}}}"'  # such as "${PATH:+:$PATH}"
    word = quote(head.removeprefix(":")) + own_folders
    if rest:
        word += quote(":" + rest.removesuffix(":"))
    return word
