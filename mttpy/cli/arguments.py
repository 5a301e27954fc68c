"""Flags that several commands share."""

from __future__ import annotations

import argparse
import os
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import TypeVar

from mttpy.api import TITLES, ConfigError, parse_duration
from mttpy.plan.keys import parse_jobs
from mttpy.plan.options import Options
from mttpy.plan.sections import PHASES
from mttpy.store.scratch import DEFAULT_SCRATCH

T = TypeVar("T")

# Flags that stand for the [MTT] key of the same name.
_SETTINGS = (
    *("jobs", "force", "trial", "seed", "retries", "maxfail", "deadline", "sample"),
    *("cache", "history", "fast_scratch", "wait_for_lock"),
)
_PHASE_FLAGS = {
    **{phase.replace("_", "-"): (phase,) for phase in PHASES},
    "mpi-phases": PHASES[:2],
    "test-phases": PHASES[2:],
    "trim": (),
}


def rare(parser: argparse.ArgumentParser, text: str) -> str:
    """Help that only `mttpy help flags` shows, so that `--help` fits a screen."""
    if parser.get_default("every_flag"):
        return text
    return argparse.SUPPRESS


def add_scratch(parser: argparse.ArgumentParser) -> None:
    """For commands that read a scratch folder."""
    parser.add_argument(
        "-s", "--scratch", type=Path, default=DEFAULT_SCRATCH, metavar="DIR", help="default: %(default)s"
    )


def add_files(parser: argparse.ArgumentParser) -> None:
    """For commands that load INI files; `files` and `options` read the result."""
    add = parser.add_argument
    add("words", nargs="*", metavar="key=value", help="set a key in every section; PATTERN:key=value in some")
    add("-f", "--file", action="append", default=[], metavar="FILE", help="an INI file, or - for stdin; repeatable")
    add("-s", "--scratch", metavar="DIR", help=f"the work folder (default: {DEFAULT_SCRATCH})")
    add("--section", action="append", default=[], metavar="RE", help="only sections that match")
    add("--no-section", action="append", default=[], metavar="RE", help=rare(parser, "leave out sections that match"))
    for flag, phases in _PHASE_FLAGS.items():
        what = f"only, or all but: {', '.join(TITLES[phase] for phase in phases)}" if phases else "no effect"
        add(f"--{flag}", action=argparse.BooleanOptionalAction, help=rare(parser, what))


def add_run_flags(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    switch = argparse.BooleanOptionalAction
    hidden = partial(rare, parser)
    add("-j", "--jobs", type=checked(parse_jobs), metavar="N", help="tests side by side, or auto")
    add("-k", dest="select", default="", metavar="EXPR", help="only tests that match, as 'put and np=2'")
    add("--failed", action="store_true", help="only tests that failed when they last ran")
    add(
        "--against",
        action="append",
        nargs="+",
        metavar="key=value",
        help=hidden("a gate: excuse what fails with this override too; repeatable"),
    )
    add("--only-new", action="store_true", help=hidden("skip tests that ran with the same inputs"))
    add("--force", action=switch, help="reuse no build, resume no run")
    add("--incremental", action="store_true", help=hidden("update each build's last tree, and compile what changed"))
    add("--keep-going", action="store_true", help=hidden("run what is right in an INI with mistakes"))
    add("--retries", type=int, metavar="N", help="try a failure again, alone")
    add("--maxfail", type=int, metavar="N", help=hidden("stop after N failures"))
    add("--deadline", type=checked(parse_duration), metavar="TIME", help=hidden("stop and report after this long"))
    add("--sample", choices=["pairwise", "all"], metavar="pairwise", help=hidden("cover only every pair of values"))
    add("--cache", type=_folder, metavar="DIR", help=hidden("share sources and builds between scratches"))
    add("--history", type=_folder, metavar="DIR", help=hidden("keep the history outside the scratch"))
    add("--fast-scratch", type=_folder, metavar="DIR", help=hidden("compile MPIs here"))
    add("--seed", type=int, metavar="N", help=hidden("repeat a shuffle"))
    add("--trial", action=switch, help=hidden("mark submitted results as a trial"))
    add("--wait-for-lock", action="store_true", default=None, help=hidden("wait for another run on this scratch"))
    add("--clean-start", action="store_true", help=hidden("first delete every source, install and build"))
    add("--reporter", action=switch, default=True, help=hidden("run the reporters, or none"))


def files(args: argparse.Namespace) -> list[str]:
    """Those named by -f, and bare arguments that are no override."""
    bare = [word for word in args.words if _is_file(word)]
    for word in bare:
        if word != "-" and not word.lower().endswith(".ini"):
            raise ConfigError(f"'{word}' is not a command, an INI file or a key=value override")
    if not args.file and not bare:
        raise ConfigError("name an INI file with -f, such as: mttpy -f mtt_ucx_oshmem.ini")
    return [*args.file, *bare]


def options(args: argparse.Namespace) -> Options:
    given = vars(args)
    return Options(
        overrides=[word for word in args.words if not _is_file(word)],
        scratch=args.scratch,
        settings={name: given[name] for name in _SETTINGS if given.get(name) is not None},
        sections=args.section,
        no_sections=args.no_section,
        phases=_phases(given),
        select=given.get("select", ""),
        against=[_one_override(words) for words in given.get("against") or ()],
        only_new=given.get("only_new", False),
        only_failed=given.get("failed", False),
        keep_going=given.get("keep_going", False),
        clean_start=given.get("clean_start", False),
        incremental=given.get("incremental", False),
        reporters=given.get("reporter", True),
        arguments=given.get("command_line", ()),
        registry=given.get("registry"),
    )


def checked(parse: Callable[[str], T]) -> Callable[[str], T]:
    """Lets argparse show the parser's own words."""

    def convert(text: str) -> T:
        try:
            return parse(text)
        except ValueError as error:
            raise argparse.ArgumentTypeError(str(error)) from None

    return convert


def _one_override(words: list[str]) -> str:
    """A second word could be meant for either side of a gate, and a wrong guess would test the wrong thing."""
    if len(words) > 1:
        raise ConfigError("give each override of the base its own --against, and put other arguments before it")
    return words[0]


def _is_file(word: str) -> bool:
    return "=" not in word or (word.endswith(".ini") and os.path.isfile(word))


def _folder(text: str) -> Path:
    return Path(os.path.abspath(text))


def _phases(given: dict[str, object]) -> tuple[str, ...]:
    """Any positive flag means only those; otherwise all but the negated."""
    flags = {flag: given[flag.replace("-", "_")] for flag in _PHASE_FLAGS}
    positive = any(flags.values())
    named = {phase for flag, value in flags.items() if value is positive for phase in _PHASE_FLAGS[flag]}
    return tuple(phase for phase in PHASES if (phase in named) == positive)
