"""List an INI file's mistakes. None of its commands is run, and nothing is written or sent."""

from __future__ import annotations

import argparse
from collections.abc import Sequence

from mttpy.api import ConfigError, Origin, plain
from mttpy.check.preflight import Problem, check
from mttpy.check.rehearsal import StaticEvaluator
from mttpy.loading import open_project
from mttpy.run.listener import WarningsTo

from . import arguments
from .terminal import Terminal


def configure(parser: argparse.ArgumentParser) -> None:
    parser.epilog = "The exit status is 2 if there is an error, and 0 if there are only warnings."
    arguments.add_files(parser)


def main(args: argparse.Namespace, terminal: Terminal) -> int:
    status = 0
    for name in arguments.files(args):
        problems = _problems(name, args)
        lines = {(problem.origin, problem.message): problem.is_error for problem in problems}
        for (origin, message), is_error in lines.items():
            kind, colour = ("error", "red") if is_error else ("warning", "yellow")
            terminal.print(f" {message}", colour, lead=plain(f"{origin}: {kind}:"))
        errors = sum(lines.values())
        terminal.print(f"{name}: {_count(errors, 'error')}, {_count(len(lines) - errors, 'warning')}")
        status = 2 if errors else status
    return status


def _problems(name: str, args: argparse.Namespace) -> Sequence[Problem]:
    problems: list[Problem] = []

    def report(error: ConfigError) -> None:
        problems.append(Problem(error.origin or Origin(name), error.message))

    def warn(text: str) -> None:
        place, _, message = text.partition(": ")
        file, _, line = place.rpartition(":")
        located = Problem(Origin(file, int(line)), message) if line.isdecimal() else Problem(Origin(name), text)
        problems.append(located._replace(is_error=False))

    listener = WarningsTo(warn)
    options = arguments.options(args)
    try:
        with open_project(name, options, listener, dry=True, report=report, evaluator=StaticEvaluator) as project:
            problems += check(project)
            redact = project.supervisor.secrets.redact
            problems = [problem._replace(message=redact(problem.message)) for problem in problems]
    except ConfigError as error:
        if error.origin is None:
            raise
        report(error)
    return sorted(problems, key=lambda problem: problem.origin)


def _count(number: int, noun: str) -> str:
    return f"{number or 'no'} {noun}{'' if number == 1 else 's'}"
