"""Print the completion script for a shell. For bash, put this in ~/.bashrc: source <(mttpy completion bash)"""

from __future__ import annotations

import argparse
import glob
import io
import os
from collections.abc import Mapping
from functools import partial
from importlib.resources import files

from argcomplete.finders import CompletionFinder
from argcomplete.shell_integration import shellcode

from mttpy.api import Subcommand
from mttpy.extensions.registry import Registry

from .main import subcommands
from .terminal import Terminal


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("shell", nargs="?", default="bash", choices=["bash", "zsh", "fish", "tcsh"])


def main(args: argparse.Namespace, terminal: Terminal) -> int:
    terminal.out.write(shellcode(["mttpy"], shell=args.shell))
    return 0


def complete() -> None:
    """Answer the shell and exit. Only the command on the line is imported."""
    line = os.environ.get("COMP_LINE", "")
    words = f"{line[: int(os.environ.get('COMP_POINT', len(line)))]}_".split()[1:]  # the last is being typed
    parser = argparse.ArgumentParser(prog="mttpy")
    commands = subcommands(Registry(), Terminal(io.StringIO(), io.StringIO(), {}))
    if len(words) == 1 and not words[0].startswith("-"):
        first = parser.add_argument("command")
        first.completer = partial(_commands_and_ini_files, commands)  # type: ignore[attr-defined]
    else:
        command = parser
        chosen = commands["run"]
        if words and words[0] in commands:
            chosen = commands[words[0]]
            command = parser.add_subparsers().add_parser(chosen.name)
        command.set_defaults(every_flag=True)
        if chosen.configure:
            chosen.configure(command)
        for action in command._actions:
            if action.dest == "words" or "--file" in action.option_strings:
                action.completer = _ini_files  # type: ignore[attr-defined]
    CompletionFinder()(parser, always_complete_options=False)


def _commands_and_ini_files(commands: Mapping[str, Subcommand], prefix: str, **_: object) -> dict[str, str]:
    """Files only where no command fits."""
    fitting = {name: command.summary for name, command in commands.items() if name.startswith(prefix)}
    return fitting or dict.fromkeys(_ini_files(prefix), "")


def _ini_files(prefix: str, **_: object) -> list[str]:
    """Those here, the folders that may hold more, and the shipped ones."""
    here = [f"{name}/" if os.path.isdir(name) else name for name in glob.glob(f"{glob.escape(prefix)}*")]
    shipped = [each.name for each in files("mttpy.ini").iterdir()]
    return [name for name in (*here, *shipped) if name.endswith((".ini", "/"))]
