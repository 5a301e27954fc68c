"""Run an INI file as a batch job. Every flag and override of `mttpy run` may be given too."""

from __future__ import annotations

import argparse
import contextlib
import os
import re
import shutil
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from mttpy.api import ConfigError, Scheduler, did_you_mean, write_atomically
from mttpy.check.preflight import preflight
from mttpy.extensions.plugin_hooks import PluginHooks
from mttpy.gate.base import check_base
from mttpy.loading import STDIN, open_project
from mttpy.plan.secrets import learn_computed_secrets
from mttpy.process.secrets import is_secret_name
from mttpy.run.listener import WarningsTo
from mttpy.store.scratch import check_work_path, make_scratch

from . import arguments, run
from .batch_jobs import Submission, scripts, submit
from .follow import submit_and_follow
from .main import main as mttpy
from .terminal import Terminal

_SECRET_VARIABLE = "MTTPY_SECRET_"


class _Request(NamedTuple):
    hooks: PluginHooks
    scheduler: Scheduler
    run_words: list[str]  # what is meant for `mttpy run`, as it was typed
    run_args: argparse.Namespace


def configure(parser: argparse.ArgumentParser) -> None:
    parser.usage = "mttpy submit -f FILE [options] [key=value ...]"
    parser.allow_abbrev = False
    add = parser.add_argument
    add("--scheduler", metavar="NAME", help="by default the one whose job this is, or the first on PATH")
    add("--shards", type=arguments.checked(_count), metavar="K", help="build once, then test in K jobs of this size")
    add("--wait", "--follow", action="store_true", help="show the job's output, and exit with its status")
    add("--dry-run", action="store_true", help="print the batch scripts and submit nothing")
    add("--in-job", action="store_true", help=argparse.SUPPRESS)
    add("--status-file", type=Path, help=argparse.SUPPRESS)


def parse(parser: argparse.ArgumentParser, words: Sequence[str]) -> argparse.Namespace:
    """What is not meant for the scheduler is kept as it was typed, and checked as `run` would."""
    chooser = argparse.ArgumentParser(prog=parser.prog, add_help=False, allow_abbrev=False)
    chooser.add_argument("--scheduler")
    hooks = PluginHooks(parser.get_default("registry"))
    scheduler = _scheduler(hooks.schedulers(), chooser.parse_known_args(words)[0].scheduler)
    if scheduler.add_options:
        scheduler.add_options(parser)
    args, rest = parser.parse_known_args(words)
    if args.in_job:
        rest = [_revealed(word, os.environ) for word in rest]
    args.submit_request = _Request(hooks, scheduler, rest, _run_parser(parser).parse_intermixed_args(rest))
    return args


def main(args: argparse.Namespace, terminal: Terminal) -> int:
    request: _Request = args.submit_request
    if args.in_job:
        return _run_in_job(request.run_words, args.status_file)
    submission = _submission(args, request, terminal)
    if args.dry_run:
        for script in scripts(submission):
            terminal.print(script)
        return 0
    make_scratch(submission.scratch)
    if args.wait:
        return submit_and_follow(submission, terminal)
    submit(submission, terminal)
    terminal.print(f"Results: mttpy results -s {submission.scratch}")
    return 0


def _run_in_job(words: Sequence[str], status_file: Path | None) -> int:
    status = mttpy(["run", *words])
    if status_file:
        with contextlib.suppress(OSError):  # the scheduler has the status too
            write_atomically(status_file, str(status))
    return status


def _run_parser(submit_parser: argparse.ArgumentParser) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(prog=submit_parser.prog)
    run.configure(parser)
    parser.usage = submit_parser.usage
    return parser


def _scheduler(schedulers: Sequence[Scheduler], name: str | None) -> Scheduler:
    """Where none is installed, one is taken all the same: for `--help`, `--dry-run` and a message that names it."""
    usable = {each.name.lower(): each for each in schedulers if each.submit_program}
    if not usable:
        raise ConfigError("no plugin can submit batch jobs; see `mttpy plugins`")
    if name is None:
        installed = [each for each in usable.values() if shutil.which(each.submit_program)]
        around = [each for each in installed if not os.environ.keys().isdisjoint(each.job_id_variables)]
        return (around or installed or list(usable.values()))[0]
    if name.lower() not in usable:
        raise ConfigError(f"--scheduler: expected one of {', '.join(usable)}{did_you_mean(name, usable)}")
    return usable[name.lower()]


def _submission(args: argparse.Namespace, request: _Request, terminal: Terminal) -> Submission:
    """A mistake in the file is reported now, and not after hours in the queue."""
    names = arguments.files(request.run_args)
    if STDIN in names or (args.shards and len(names) > 1):
        raise ConfigError("a batch job cannot read its INI from stdin, and --shards takes one file")
    listener = WarningsTo(terminal.warning)
    words = list(request.run_words)
    env = dict(os.environ)
    for name in reversed(names):  # the first file decides the scratch
        with open_project(name, arguments.options(request.run_args), listener, dry=True) as project:
            errors = [str(problem) for problem in preflight(project) if problem.is_error]
            if errors and not request.run_args.keep_going:
                raise ConfigError("\n".join(errors))
            learn_computed_secrets(project)
            if project.options.against:
                check_base(project)
            scratch = check_work_path(project.scope.context.scratch, "scratch folder", "-s")
            for place, word in enumerate(words):
                keys = re.findall(r"(\w+)=", word)
                if project.supervisor.secrets.occur_in(word) or any(map(is_secret_name, keys)):
                    words[place] = f"{_SECRET_VARIABLE}{place}"
                    env[words[place]] = word
    return Submission(
        hooks=request.hooks,
        scheduler=request.scheduler,
        words=words,
        title=f"mttpy-{Path(names[0]).stem}",
        options=args,
        shards=args.shards or 0,
        scratch=scratch,
        env=env,
        has_secrets=words != request.run_words,
    )


def _revealed(word: str, env: Mapping[str, str]) -> str:
    """An argument that holds a secret travels in the job's environment, so it is in no script and no `ps`."""
    if not re.fullmatch(rf"{_SECRET_VARIABLE}\d+", word):
        return word
    if word not in env:
        raise ConfigError(f"{word} is not set: this job has a secret argument, so submit it with `mttpy submit`")
    return env[word]


def _count(text: str) -> int:
    if not text.isdecimal() or int(text) < 1:
        raise ValueError("expected a number above 0")
    return int(text)
