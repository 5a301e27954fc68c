"""Print the completion script for a shell. For bash, put this in ~/.bashrc: source <(mttpy completion bash)"""

from __future__ import annotations

import argparse
import importlib
import os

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
    typed = "".join(os.environ.get("COMP_LINE", "").split()[1:2])
    parser = argparse.ArgumentParser(prog="mttpy")
    parser.set_defaults(every_flag=True)
    if typed.startswith("-"):
        importlib.import_module("mttpy.cli.run").configure(parser)
    else:
        commands = parser.add_subparsers()
        for name, purpose in COMMANDS.items():
            command = commands.add_parser(name, help=purpose)
            command.set_defaults(every_flag=True)
            if name == typed:
                importlib.import_module(f"mttpy.cli.{name}").configure(command)
    CompletionFinder()(parser)
