"""Find the first bad commit of a git source, between the last run in which a test passed and the one where it fails."""

from __future__ import annotations

import argparse

from mttpy.api import Cancelled
from mttpy.bisection import Bisection
from mttpy.process.stop import Stop
from mttpy.store.lookup import find_result

from .arguments import add_scratch
from .run import signals_to
from .terminal import Terminal


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("id", metavar="ID", help="a failed test's or build's id, or its start")
    parser.add_argument("overrides", nargs="*", metavar="key=value", help="added to those of the failed run")
    add_scratch(parser)
    parser.add_argument("--good", metavar="COMMIT", help="start from this commit or tag, not from the history")
    parser.add_argument("--source", metavar="NAME", help="look only at this get")


def main(args: argparse.Namespace, terminal: Terminal) -> int:
    def say(text: str) -> None:
        terminal.print(text)
        terminal.flush()

    stop = Stop()
    run, result = find_result(args.scratch, args.id)
    bisection = Bisection(run, result, args.overrides, say, stop)
    try:
        with signals_to(stop):
            culprit = bisection.culprit(args.good, args.source)
    except Cancelled:
        if stop.signal:
            return 128 + stop.signal
        raise
    if len(culprit.commits) == 1:
        terminal.print(f"The first bad commit of [{culprit.section}] is {culprit.commits[0]}", "bold")
        return 0
    terminal.print(f"Some commits could not be tested. The first bad one of [{culprit.section}] is one of:", "bold")
    for commit in culprit.commits:
        terminal.print(f"  {commit}")
    return 0
