"""List an INI file's mistakes. None of its commands is run, and nothing is written or sent."""

from __future__ import annotations

import argparse
from collections.abc import Sequence

from mttpy.api import ConfigError, Origin, plain
from mttpy.check.preflight import check
from mttpy.check.problem import Problem, warning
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
        problems = _problems(name, args, terminal)
        lines = {(problem.origin, problem.message): problem.is_error for problem in problems}
        for (origin, message), is_error in lines.items():
            if is_error:
                terminal.print(f" {message}", "red", lead=plain(f"{origin}: error:"))
            else:
                terminal.print(f" {message}", "yellow", lead=plain(f"{origin}: warning:"))
        errors = sum(lines.values())
        terminal.print(f"{name}: {_count(errors, 'error')}, {_count(len(lines) - errors, 'warning')}")
        if errors:
            status = 2
    return status


def _problems(name: str, args: argparse.Namespace, terminal: Terminal) -> Sequence[Problem]:
    problems: list[Problem] = []

    def report(error: ConfigError) -> None:
        problems.append(Problem.of(error, Origin(name)))

    def warn(text: str) -> None:
        place, _, message = text.partition(": ")
        file, _, line = place.rpartition(":")
        if line.isdecimal():
            problems.append(warning(Origin(file, int(line)), message))
        else:
            problems.append(warning(Origin(name), text))

    listener = WarningsTo(warn)
    options = arguments.options(args)
    try:
        with open_project(name, options, listener, dry=True, report=report, evaluator=StaticEvaluator) as project:
            terminal.mask = project.supervisor.secrets.redact_message
            problems += check(project)
    except ConfigError as error:
        if error.origin is None:
            raise
        report(error)
    return sorted(problems, key=lambda problem: problem.origin)


def _count(number: int, noun: str) -> str:
    if number == 1:
        return f"1 {noun}"
    return f"{number or 'no'} {noun}s"
