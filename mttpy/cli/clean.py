"""Delete old runs and builds from a scratch folder. History stays, and so does whatever mttpy did not make."""

from __future__ import annotations

import argparse

from mttpy.api import ConfigError, MttError, locked
from mttpy.store import retention
from mttpy.store.scratch import owned

from .arguments import add_scratch
from .terminal import Terminal


def configure(parser: argparse.ArgumentParser) -> None:
    add_scratch(parser)
    add = parser.add_argument
    add("--keep-runs", type=int, default=1, metavar="N", help="runs whose journal and logs stay (default: 1)")
    add("--keep-builds", type=int, default=1, metavar="N", help="versions of each build that stay (default: 1)")
    add("--all", action="store_true", help="delete every run, source and build")
    add("-n", "--dry-run", action="store_true", help="only list what would go")


def main(args: argparse.Namespace, terminal: Terminal) -> int:
    scratch = args.scratch.absolute()
    if not scratch.is_dir():
        raise ConfigError(f"there is no folder {scratch}; name the scratch or cache folder with -s")
    if min(args.keep_runs, args.keep_builds) < 1:
        raise ConfigError("--keep-runs and --keep-builds keep at least 1; use --all to keep nothing")

    def refuse(holder: str) -> None:
        raise MttError(f"{scratch} is in use by {holder}")

    with locked(scratch / "tmp" / "run.lock", refuse):
        if args.all:
            folders = [*owned(scratch / "runs"), *retention.work_folders(scratch)]
        else:
            folders = retention.expired(scratch, args.keep_runs, args.keep_builds)
        verb = "would delete" if args.dry_run else "deleting"
        for folder in folders:
            terminal.print(f"{verb} {folder}")
        if not args.dry_run:
            retention.delete(scratch, folders)
    if not folders:
        terminal.print("nothing to delete")
    return 0
