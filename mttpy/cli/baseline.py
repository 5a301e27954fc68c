"""Write the latest run's failures as a file for the `baseline` key, so that later runs fail only for other tests."""

from __future__ import annotations

import argparse
import sys
from pathlib import Path

from mttpy.api import FAILURES, ConfigError, write_atomically
from mttpy.plan.baseline import baseline_text, can_be_known
from mttpy.store.history import full_label
from mttpy.store.journal import read_run
from mttpy.store.scratch import find_run

from .arguments import add_scratch
from .terminal import Terminal


def configure(parser: argparse.ArgumentParser) -> None:
    add_scratch(parser)
    parser.add_argument("--run", metavar="ID", help="an earlier run")
    parser.add_argument("-o", "--output", type=Path, metavar="FILE", help="by default stdout")


def main(args: argparse.Namespace, terminal: Terminal) -> int:
    run = read_run(find_run(args.scratch, args.run))
    if run.state != "finished":
        raise ConfigError(f"run {run.info.id} did not finish, so not all of its failures are known")
    if run.info.partial or run.info.sample:
        terminal.warning(f"run {run.info.id} ran only some of the tests")
    for result in run.results:
        if not can_be_known(result) and result.status in FAILURES:
            terminal.warning(f"a baseline cannot allow for {full_label(result)}: {result.reason}")
    text = baseline_text(run)
    if args.output:
        write_atomically(args.output, text)
        terminal.print(f"Baseline: {args.output}")
    else:
        sys.stdout.write(text)
    return 0
