"""Fetch, build and test what an INI file describes."""

from __future__ import annotations

import argparse
import contextlib
import re
import signal
import sys
from collections import defaultdict
from collections.abc import Iterator, Sequence
from functools import partial

from mttpy import __version__
from mttpy.api import TITLES, Cancelled, ConfigError, RunView, human_duration
from mttpy.plan.options import Sharding
from mttpy.process.stop import Stop

from . import arguments
from .terminal import Terminal

_SIGNALS = (
    signal.SIGTERM,
    signal.SIGINT,
    signal.SIGHUP,
    signal.SIGABRT,
    signal.SIGUSR1,
    signal.SIGUSR2,
    signal.SIGXCPU,
)


def configure(parser: argparse.ArgumentParser) -> None:
    parser.usage = "mttpy -f FILE [options] [key=value ...] [--against key=value]"
    parser.epilog = "More flags: mttpy help flags. Other commands: mttpy --help."
    arguments.add_files(parser)
    arguments.add_run_flags(parser)
    parser.set_defaults(sharding=Sharding())
    add = parser.add_argument
    switch = argparse.BooleanOptionalAction
    hidden = partial(arguments.rare, parser)
    add("-v", "--verbose", action="store_true", help="say more")
    add("-d", "--debug", action="store_true", help="show commands and their output too")
    add("-n", "--no-execute", action="store_true", help="the same as `mttpy plan`")
    add("--json", action="store_true", help=hidden("with -n: as JSON"))
    add("--get-value", metavar="S,K", help=hidden("print a key's value and run nothing"))
    add("--wait", dest="wait_for_lock", action="store_true", default=None, help=hidden("the same"))
    add("--version", action="version", version=f"mttpy {__version__}", help=hidden("print the version"))
    add("--print-phases-time", action=switch, help=hidden("print the time of each phase"))
    add("--print-cmd-time", action=switch, help=hidden("print the time of each command"))
    add("-p", "--print-time", dest="print_times", action="store_true", help=hidden("both"))
    add(
        "--prepare-shards",
        dest="sharding",
        type=arguments.checked(_prepare),
        help=hidden("build, and deal the tests out to so many shards"),
    )
    add(
        "--shard",
        dest="sharding",
        type=arguments.checked(_shard),
        help=hidden("I/K: run one shard of the prepared run"),
    )
    add(
        "--merge-shards",
        dest="sharding",
        action="store_const",
        const=Sharding("merge"),
        help=hidden("end the prepared run, and report"),
    )


def parse(parser: argparse.ArgumentParser, words: Sequence[str]) -> argparse.Namespace:
    """As Perl's option parser does, take a long flag in any letter case, and `--noforce` for `--no-force`."""

    def usual(flag: re.Match[str]) -> str:
        return re.sub("^--no(?!-)", "--no-", flag[0].lower())

    return parser.parse_intermixed_args([re.sub(r"^--[\w-]+", usual, word) for word in words])


def all_flags() -> str:
    parser = argparse.ArgumentParser(prog="mttpy", description=__doc__)
    parser.set_defaults(every_flag=True)
    configure(parser)
    parser.epilog = None
    return parser.format_help()


def main(args: argparse.Namespace, terminal: Terminal) -> int:
    if args.get_value is not None:
        return _print_value(args, terminal)
    if args.no_execute:
        from . import plan

        return plan.main(args, terminal)
    options = arguments.options(args)._replace(sharding=args.sharding)
    names = arguments.files(args)
    stop = Stop()
    statuses = []
    with signals_to(stop), contextlib.suppress(Cancelled):  # before the run began, only a signal cancels
        from .several_files import run_files

        for finished in run_files(names, options, 2 if args.debug else int(args.verbose), terminal, stop):
            _print_times(finished.run, args, terminal)
            statuses.append(finished.exit_status)
    if stop.signal:
        return 128 + stop.signal
    return min(filter(None, statuses), default=0)


@contextlib.contextmanager
def signals_to(stop: Stop) -> Iterator[None]:
    """Also where the calling script has ignored or blocked them, as sbatch scripts do to outlive `scancel`."""
    before = {each: signal.signal(each, lambda signum, _: stop.interrupt(signum)) for each in _SIGNALS}
    signal.pthread_sigmask(signal.SIG_UNBLOCK, _SIGNALS)
    try:
        yield
    finally:
        for each, handler in before.items():
            signal.signal(each, handler)


def _prepare(text: str) -> Sharding:
    if not text.isdecimal() or not int(text):
        raise ValueError("expected a number of shards")
    return Sharding("prepare", int(text))


def _shard(text: str) -> Sharding:
    index, _, count = text.partition("/")
    if not (index.isdecimal() and count.isdecimal() and 1 <= int(index) <= int(count)):
        raise ValueError("expected I/K, with I from 1 to K")
    return Sharding("shard", shards=int(count), number=int(index))


def _print_value(args: argparse.Namespace, terminal: Terminal) -> int:
    """The value is the output, byte for byte, so it does not go through the terminal's filter."""
    from mttpy.loading import open_project
    from mttpy.plan.environment import edited
    from mttpy.run.listener import WarningsTo

    section, comma, key = args.get_value.rpartition(",")
    if not comma:
        raise ConfigError(f"--get-value {args.get_value}: expected SECTION,KEY")
    listener = WarningsTo(terminal.warning)
    for name in arguments.files(args):
        with open_project(name, arguments.options(args), listener) as project:
            scope = project.scope
            if not scope.context.scratch.is_dir():
                scope = scope.replace(cwd=project.options.cwd)
            values = scope.replace(env=edited(scope)).at(section.strip()).variants(key.strip())
            text = "\n".join(getattr(values, "texts", None) or [value.text for value in values]) + "\n"
            sys.stdout.buffer.write(text.encode(errors="surrogateescape"))
    return 0


def _print_times(run: RunView, args: argparse.Namespace, terminal: Terminal) -> None:
    timed = [result for result in run.results if result.started and not result.parent]
    if args.print_cmd_time or args.print_times:
        for result in timed:
            terminal.print(f"{human_duration(result.duration):>12}  [{result.section}] {result.label}")
    if args.print_phases_time or args.print_times:
        totals: dict[str, float] = defaultdict(float)
        for result in timed:
            totals[TITLES[result.phase]] += result.duration
        for phase, seconds in totals.items():
            terminal.print(f"{human_duration(seconds):>12}  phase {phase}")
