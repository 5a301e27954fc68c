"""How funclets run programs."""

from __future__ import annotations

import os
from pathlib import Path

from mttpy.api import Cancelled, Command, ConfigError, Context, Duration, Exit, Keys, Scope, key

_PACKAGE_DATABASES = ("/var/lib/rpm", "/var/lib/dpkg/status")


class ShellKeys(Keys, sections=["mtt"]):
    shell_timeout: Duration = key("The time limit of `&shell`, `&perl` and `&executable`; 0 for none.", default=600.0)


def run(scope: Scope, command: Command, shown: str) -> Exit:
    """Run a command to its end, with its output in the answer."""
    timeout = scope.at("MTT").bind(ShellKeys).shell_timeout
    ended = scope.context.runner.run(command._replace(timeout=timeout if timeout > 0 else None))
    return _whole(ended, shown, "; [MTT] shell_timeout sets the limit")


def query(context: Context, program: str, *argv: str) -> Exit:
    """Run a read-only command once, and again only after `program` or the installed packages have changed."""
    stamps = " ".join(str(_modified(path)) for path in (find_program(context, program), *_PACKAGE_DATABASES))
    env = {**context.env, "FUNCLET_QUERY_STAMP": stamps}  # answers are remembered by command and environment
    cwd = context.cwd if context.cwd.is_dir() else Path("/")
    return _whole(context.runner.query(*argv, env=env, cwd=cwd), program)


def output_of(scope: Scope, *argv: str) -> str:
    """The stdout of a read-only program; empty if it cannot run."""
    if not argv:
        return ""
    program = find_program(scope.context, argv[0])
    if program is None:
        return ""
    return query(scope.context, program, program, *argv[1:]).output


def find_program(context: Context, name: str) -> str | None:
    folders = context.env.get("PATH", os.defpath).split(":")
    if "/" in name:  # a path is not searched for
        folders = [""]
    for folder in folders:
        path = os.path.join(context.cwd, folder, name)
        if os.path.isfile(path) and os.access(path, os.X_OK):
            return path
    return None


def _modified(path: str | None) -> int:
    try:
        return os.stat(path or "").st_mtime_ns
    except OSError:
        return 0


def _whole(ended: Exit, shown: str, hint: str = "") -> Exit:
    """A partial answer must not pass for the whole."""
    if ended.cancelled:
        raise Cancelled("the run was stopped")
    if ended.timed_out:
        raise ConfigError(f"`{shown[:200]}` {ended.describe()}{hint}")
    if ended.dropped:
        raise ConfigError(f"`{shown[:200]}` printed more than [MTT] max_log_size")
    return ended
