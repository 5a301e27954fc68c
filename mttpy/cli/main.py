"""Chooses the command, and turns errors into messages and exit statuses."""

from __future__ import annotations

import argparse
import os
import re
import signal
import sys
from collections.abc import Mapping, Sequence

from mttpy.api import ConfigError, MttError, Subcommand, did_you_mean
from mttpy.extensions.plugin_hooks import PluginHooks
from mttpy.extensions.registry import Registry

from .terminal import Terminal


def main(argv: Sequence[str]) -> int:
    terminal = Terminal(sys.stdout, sys.stderr, os.environ)
    try:
        status = _dispatch(argv, terminal)
        sys.stdout.flush()
        return status
    except MttError as error:
        terminal.error(str(error))
        return 2 if isinstance(error, ConfigError) else 1
    except KeyboardInterrupt:
        return 128 + signal.SIGINT
    except BrokenPipeError:  # as in `mttpy results | head`
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 128 + signal.SIGPIPE
    except OSError as error:
        if error.filename:
            terminal.error(f"{error.filename}: {error.strerror}")
        else:
            terminal.error(str(error))
        return 1
    finally:
        terminal.close()


def _dispatch(argv: Sequence[str], terminal: Terminal) -> int:
    registry = Registry()
    commands = subcommands(registry, terminal)
    if not argv or argv[0] in ("-h", "--help"):
        terminal.print(overview(commands))
        return 0 if argv else 2
    argv = PluginHooks(registry).arguments(argv, os.environ)
    if argv[0] in commands:
        command = commands[argv[0]]
        words = argv[1:]
    elif re.fullmatch(r"\w[\w-]*", argv[0]):
        causes = "".join(f"; {problem}" for problem in registry.broken)
        hint = did_you_mean(argv[0], commands)
        raise ConfigError(f"'{argv[0]}' is not a command, an INI file or a key=value override{hint}{causes}")
    else:
        command = commands["run"]
        words = argv
    parser = argparse.ArgumentParser(prog=f"mttpy {command.name}", description=command.summary)
    parser.set_defaults(registry=registry)
    if command.configure:
        command.configure(parser)
    args = command.parse(parser, words) if command.parse else parser.parse_intermixed_args(words)
    args.command_line = tuple(argv)
    return command.main(args, terminal)


def subcommands(registry: Registry, terminal: Terminal) -> dict[str, Subcommand]:
    """By name. A plugin cannot replace one that is there already."""
    found: dict[str, Subcommand] = {}
    for command in PluginHooks(registry).subcommands(lambda _, error: terminal.warning(str(error))):
        if found.setdefault(command.name, command) is not command:
            terminal.warning(f"two plugins provide the command '{command.name}'; the first is used")
    return found


def overview(commands: Mapping[str, Subcommand]) -> str:
    entries = "\n".join(f"  {command.name:<11} {command.summary}" for command in commands.values())
    return (
        "usage: mttpy -f FILE [-s DIR] [-j N] [-v] [key=value ...]\n"
        "       mttpy COMMAND [--help]\n"
        f"Fetches, builds and tests an MPI, OpenSHMEM, UCX or libfabric stack.\n{entries}\n"
        "Try: mttpy -f mtt_ucx_oshmem.ini"
    )
