"""Run an INI file as a Slurm batch job. Every flag and override of `mttpy run` may be given too."""

from __future__ import annotations

import argparse
import os
import re
from collections.abc import Mapping, Sequence
from pathlib import Path

from mttpy.api import ConfigError
from mttpy.check.preflight import preflight
from mttpy.loading import STDIN, open_project
from mttpy.plan.secrets import learn_computed_secrets
from mttpy.process.secrets import is_secret_name
from mttpy.run.listener import WarningsTo
from mttpy.store.scratch import check_work_path, make_scratch

from . import arguments, run
from .follow import follow
from .sbatch import Submission, batch_jobs, submit
from .terminal import Terminal

_SBATCH_FLAGS = {
    "nodes": "-N",
    "partition": "-p",
    "time": "-t",
    "ntasks": "-n",
    "ntasks-per-node": "",
    "cpus-per-task": "-c",
    "account": "-A",
    "qos": "-q",
    "constraint": "-C",
    "nodelist": "-w",
    "job-name": "-J",
    "reservation": "",
    "gres": "",
    "mem": "",
}
_SECRET_VARIABLE = "MTTPY_SECRET_"


def configure(parser: argparse.ArgumentParser) -> None:
    parser.usage = "mttpy submit -f FILE [-N NODES] [options] [key=value ...]"
    parser.allow_abbrev = False
    add = parser.add_argument
    add("--shards", type=arguments.checked(_count), metavar="K", help="build once, then test in K jobs of this size")
    add("--wait", "--follow", action="store_true", help="show the job's output, and exit with its status")
    add("--dry-run", action="store_true", help="print the batch scripts and submit nothing")
    add("--in-job", action="store_true", help=argparse.SUPPRESS)
    add("--sbatch", action="append", default=[], metavar="OPTION", help="for sbatch, as --sbatch=--mail-type=END")
    add("--exclusive", action="store_true", help=argparse.SUPPRESS)
    for name, short in _SBATCH_FLAGS.items():
        add(*filter(None, (short, f"--{name}")), dest=name, help=argparse.SUPPRESS)
    flags = " ".join(short or f"--{name}" for name, short in _SBATCH_FLAGS.items())
    parser.epilog = f"As for sbatch: {flags} --exclusive. Without a number of tasks, the job takes whole nodes."


def parse(parser: argparse.ArgumentParser, words: Sequence[str]) -> argparse.Namespace:
    """What is not meant for sbatch is kept as it was typed, and checked as `run` would."""
    args, rest = parser.parse_known_args(words)
    args.run_words = [_revealed(word, os.environ) for word in rest] if args.in_job else rest
    run_parser = argparse.ArgumentParser(prog=parser.prog)
    run.configure(run_parser)
    run_parser.usage = parser.usage
    args.run = run_parser.parse_intermixed_args(args.run_words)
    return args


def main(args: argparse.Namespace, terminal: Terminal) -> int:
    if args.in_job:
        args.run.command_line = tuple(args.run_words)
        return run.main(args.run, terminal)
    submission = _submission(args, terminal)
    if args.dry_run:
        for job in batch_jobs(submission):
            terminal.print(job.script)
        return 0
    make_scratch(submission.scratch)
    queued = submit(submission, terminal.print)
    if args.wait:
        return follow(queued, submission.env, terminal)
    terminal.print(f"Results: mttpy results -s {submission.scratch}")
    return 0


def _submission(args: argparse.Namespace, terminal: Terminal) -> Submission:
    """A mistake in the file is reported now, and not after hours in the queue."""
    names = arguments.files(args.run)
    if STDIN in names or (args.shards and len(names) > 1):
        raise ConfigError("a batch job cannot read its INI from stdin, and --shards takes one file")
    listener = WarningsTo(terminal.warning)
    words, env = list(args.run_words), dict(os.environ)
    for name in reversed(names):  # the first file decides the scratch
        with open_project(name, arguments.options(args.run), listener, dry=True) as project:
            errors = [str(problem) for problem in preflight(project) if problem.is_error]
            if errors and not args.run.keep_going:
                raise ConfigError("\n".join(errors))
            learn_computed_secrets(project)
            scratch = check_work_path(project.scope.context.scratch, "scratch folder", "-s")
            for place, word in enumerate(words):
                keys = re.findall(r"(\w+)=", word)
                if project.supervisor.secrets.redact(word) != word or any(map(is_secret_name, keys)):
                    words[place] = f"{_SECRET_VARIABLE}{place}"
                    env[words[place]] = word
    command = ["run", *words] if words == args.run_words else ["submit", "--in-job", *words]
    title = vars(args)["job-name"] or f"mttpy-{Path(names[0]).stem}"
    return Submission(command, title, _sbatch_options(args), args.shards or 0, scratch, Path.cwd(), env)


def _sbatch_options(args: argparse.Namespace) -> list[str]:
    given = vars(args)
    options = [f"--{name}={given[name]}" for name in _SBATCH_FLAGS if given[name] and name != "job-name"]
    options += args.sbatch
    if args.exclusive or not any(
        option.startswith(("--ntasks", "--exclusive", "--oversubscribe")) for option in options
    ):
        options.append("--exclusive")
    return options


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
