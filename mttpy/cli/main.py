"""Chooses the command, and turns errors into messages and exit statuses."""

from __future__ import annotations

import argparse
import gc
import importlib
import os
import signal
import sys
from collections.abc import Sequence
from typing import NoReturn

COMMANDS = {
    "run": "fetch, build and test (the default)",
    "check": "list an INI's mistakes without running it",
    "plan": "show what a run would do",
    "explain": "show where a value comes from",
    "submit": "run as a Slurm batch job",
    "results": "list a run's results",
    "triage": "group failures by cause",
    "compare": "show what changed between two runs",
    "history": "show one test over time",
    "report": "write or resend reports",
    "repro": "write a script that repeats one test",
    "bisect": "find the commit that broke a test",
    "clean": "delete old runs and builds",
    "init": "write a first INI for this host",
    "doctor": "show what this host has and lacks",
    "convert": "turn a pymtt file into a native one",
    "plugins": "list the installed plugins",
    "help": "describe a module, funclet or key",
    "completion": "print the shell's completion script",
}


def console() -> NoReturn:
    """The `mttpy` program."""
    gc.set_threshold(100_000)  # start-up and planning make many objects and almost no garbage
    for name, mode in (("stdin", "r"), ("stdout", "w"), ("stderr", "w")):
        if getattr(sys, name) is None:  # closed by the caller; a pipe of ours must not take its number
            setattr(sys, name, open(os.devnull, mode))  # noqa: SIM115
    if "_ARGCOMPLETE" in os.environ:
        importlib.import_module("mttpy.cli.completion").complete()
    status = main(sys.argv[1:])
    gc.freeze()  # spares the last collection
    sys.exit(status)


def main(argv: Sequence[str]) -> int:
    if not argv or argv[0] in ("-h", "--help"):
        print(overview())
        return 0 if argv else 2
    from mttpy.api import ConfigError, MttError
    from mttpy_plugins.dialects.pymtt import flags

    from .terminal import Terminal

    terminal = Terminal(sys.stdout, sys.stderr, os.environ)
    try:
        argv = flags.native(argv, os.environ)
        name, rest = (argv[0], argv[1:]) if argv[0] in COMMANDS else ("run", argv)
        module = importlib.import_module(f"mttpy.cli.{name}")
        parser = argparse.ArgumentParser(prog=f"mttpy {name}", description=module.__doc__)
        module.configure(parser)
        args = getattr(module, "parse", argparse.ArgumentParser.parse_intermixed_args)(parser, rest)
        args.command_line = tuple(argv)
        status: int = module.main(args, terminal)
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
        terminal.error(f"{error.filename}: {error.strerror}" if error.filename else str(error))
        return 1
    finally:
        terminal.close()


def overview() -> str:
    entries = "\n".join(f"  {name:<11} {purpose}" for name, purpose in COMMANDS.items())
    return (
        "usage: mttpy -f FILE [-s DIR] [-j N] [-v] [key=value ...]\n"
        "       mttpy COMMAND [--help]\n"
        f"Fetches, builds and tests an MPI, OpenSHMEM, UCX or libfabric stack.\n{entries}\n"
        "Try: mttpy -f mtt_ucx_oshmem.ini"
    )
