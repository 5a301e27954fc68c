"""Print the completion script for a shell. For bash, put this in ~/.bashrc: source <(mttpy completion bash)"""

from __future__ import annotations

import argparse
import glob
import importlib
import os
from importlib.resources import files

from argcomplete.finders import CompletionFinder
from argcomplete.shell_integration import shellcode

from .main import COMMANDS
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
    if len(words) == 1 and not words[0].startswith("-"):
        first = parser.add_argument("command")
        first.completer = _commands_and_ini_files  # type: ignore[attr-defined]
    else:
        name = words[0] if words and words[0] in COMMANDS else ""
        command = parser.add_subparsers().add_parser(name) if name else parser
        command.set_defaults(every_flag=True)
        importlib.import_module(f"mttpy.cli.{name or 'run'}").configure(command)
        for action in command._actions:
            if action.dest == "words" or "--file" in action.option_strings:
                action.completer = _ini_files  # type: ignore[attr-defined]
    CompletionFinder()(parser, always_complete_options=False)


def _commands_and_ini_files(prefix: str, **_: object) -> dict[str, str]:
    """Files only where no command fits."""
    fitting = {name: purpose for name, purpose in COMMANDS.items() if name.startswith(prefix)}
    return fitting or dict.fromkeys(_ini_files(prefix), "")


def _ini_files(prefix: str, **_: object) -> list[str]:
    """Those here, the folders that may hold more, and the shipped ones."""
    here = [f"{name}/" if os.path.isdir(name) else name for name in glob.glob(f"{glob.escape(prefix)}*")]
    shipped = [each.name for each in files("mttpy.ini").iterdir()]
    return [name for name in (*here, *shipped) if name.endswith((".ini", "/"))]
