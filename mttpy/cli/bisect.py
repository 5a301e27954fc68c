"""Find the commit of a git source that made a test fail, fail more often or slow down."""

from __future__ import annotations

import argparse
import contextlib
import math
from collections.abc import Iterator

from mttpy.bisection.bench import IniBench, Interrupted
from mttpy.bisection.culprit import Culprit, Request, failed_repeat, find_culprit
from mttpy.bisection.inquiry import MOST_REPEATS
from mttpy.process.stop import Stop
from mttpy.store.lookup import find_result

from .arguments import add_scratch, checked
from .run import signals_to
from .terminal import Terminal

_FEWEST_REPEATS = 8  # fewer could not show even a failure that always strikes
_MOST_CONFIDENCE = 0.999  # more would claim too much for the model behind it


def configure(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("id", metavar="ID", help="a failed test's or build's id, or its start")
    add("overrides", nargs="*", metavar="key=value", help="added to those of the failed run")
    add_scratch(parser)
    add("--from", dest="run_id", metavar="RUN", help="the run in which it failed, if not the latest")
    add("--good", metavar="COMMIT", help="start from this commit or tag, not from the history")
    add("--source", metavar="NAME", help="look only at this get")
    add(
        "--max-repeats",
        type=checked(_repeats),
        default=MOST_REPEATS,
        metavar="N",
        help="give up judging a commit after so many tries (default: %(default)s)",
    )


def main(args: argparse.Namespace, terminal: Terminal) -> int:
    def say(text: str) -> None:
        terminal.print(text)
        terminal.flush()

    run, result = find_result(args.scratch, args.id, args.run_id)
    result = failed_repeat(run, result)
    request = Request(run=run, result=result, most_repeats=args.max_repeats, good=args.good, source=args.source)
    bench = IniBench(run, result, args.overrides, say, _stop_on_signals)
    try:
        culprit = find_culprit(request, bench)
    except Interrupted as interrupted:
        if interrupted.signal:
            return 128 + interrupted.signal
        raise
    finally:
        bench.tidy()
    _print(culprit, terminal)
    return 0


def _print(culprit: Culprit, terminal: Terminal) -> None:
    finding = culprit.finding
    confidence = math.floor(1000 * min(finding.confidence, _MOST_CONFIDENCE)) / 1000
    terminal.print(f"Confidence {confidence:.1%}: {finding.evidence}.")
    if len(finding.commits) == 1:
        terminal.print(f"The first bad commit of [{culprit.section}] is {finding.commits[0]}", "bold")
        return
    terminal.print(f"Some commits could not be judged. The first bad one of [{culprit.section}] is one of:", "bold")
    for commit in finding.commits:
        terminal.print(f"  {commit}")


@contextlib.contextmanager
def _stop_on_signals() -> Iterator[Stop]:
    stop = Stop()
    with signals_to(stop):
        yield stop


def _repeats(text: str) -> int:
    if not text.isdecimal() or int(text) < _FEWEST_REPEATS:
        raise ValueError(f"expected a number from {_FEWEST_REPEATS} up")
    return int(text)
