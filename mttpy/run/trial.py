"""A test's launch with a stand-in for its program. It shows a refusal that the launcher does not put in words."""

import os
import re
from collections.abc import Callable
from functools import partial
from pathlib import Path

from mttpy.api import Command, Exit, Job, Step, digest, excerpt, write_atomically
from mttpy.plan.launchers import command_text
from mttpy.process.shell_syntax import ShellCommand, simple_commands, unquoted

from .launchers import Launchers, find_test_program

_TIME_LIMIT = 60.0
_WRITES_FILES = re.compile(r"\s-[oe](?!nv)|\s--?(?:output|error|outfile|errfile|xml-file)")
_REPEATABLE = ("", "export", "unset", "set", "cd", "echo", "printf", "ulimit", "hostname", "mkdir", "touch", "cat")


def try_launch(
    launchers: Launchers, step: Step, job: Job, command: Command, run: Callable[[Command], Exit]
) -> Exit | None:
    """How the launch ends if it cannot start the stand-in either. None if it can, or if that cannot be asked."""
    program = find_test_program(job.executable, step)
    if program is None or not excerpt(program, 256).startswith(("#!", "\x7fELF")):  # a class, or a driver's input
        return None
    launch = _before_program(command, os.path.basename(job.executable))
    if launch is None:
        return None
    text = command_text(launch)
    if not launchers.named_in(text) or " : " in text:  # the other programs of a job would wait for this one
        return None
    if _WRITES_FILES.search(text):  # it would overwrite those of the test
        return None
    assert step.context.test
    hosts = [share.host for share in step.context.test.placement]
    env = sorted((name, value) for name, value in command.env.items() if not name.startswith("MTT"))
    shape = digest(job.section, job.np, text, str(command.cwd), hosts, env)
    stand_in = step.context.scratch / "tmp" / f"stand-in-{shape}-{os.getpid()}"
    launch = launch._replace(log=None, stderr=None, timestamps=False, timeout=step.time_limit(_TIME_LIMIT))
    ended = step.core.once(str(stand_in), partial(_attempt, launch, stand_in, run))
    if ended and stand_in.name in ended.output and excerpt(program, 256).startswith("#!"):
        return None  # the launch may name the script's interpreter, which cannot read the stand-in
    return ended


def _before_program(command: Command, name: str) -> Command | None:
    """The command up to its program, so without its redirections and clean-up. None if that is in doubt."""
    if not command.script:
        places = [at for at, word in enumerate(command.argv) if os.path.basename(word) == name]
        if len(places) != 1:
            return None
        return command._replace(argv=command.argv[: places[0]])
    path, text = command.script
    text = command.as_written or text
    names = (name, "$MTT_TEST_EXECUTABLE", "${MTT_TEST_EXECUTABLE}")
    commands = simple_commands(text)
    found = [(each, word) for each in commands for word in each.words if os.path.basename(unquoted(word[0])) in names]
    if len(found) != 1:
        return None
    launch, program = found[0]
    before = commands[: commands.index(launch)]
    if (
        launch.parent
        or not all(_is_repeatable(each, launch) for each in before)
        or re.search("[<>`(]", text[launch.start : program.start()])
    ):
        return None
    return command._replace(script=(path, text[: program.start()]), as_written="")


def _is_repeatable(command: ShellCommand, launch: ShellCommand) -> bool:
    """It may write a hostfile again, but must not add to one, or wipe the launch's output."""
    is_plain = command.parent is None and command.operator in ("\n", ";", "&&")
    start, end = command.span
    adds_to_a_file = any(">>" in word.string[start:end] for word in command.words[:1])
    return (
        is_plain and command.name in _REPEATABLE and not adds_to_a_file and set(command.files).isdisjoint(launch.files)
    )


def _attempt(launch: Command, stand_in: Path, run: Callable[[Command], Exit]) -> Exit | None:
    started = stand_in.with_suffix(".started")
    write_atomically(stand_in, f'#!/bin/sh\n"touch" "{started}"\n', 0o777)  # quoted, it is valid Python too
    try:
        ended = run(_ending_with(launch, str(stand_in)))
        if started.exists() or ended.timed_out or ended.cancelled:
            return None
    finally:
        stand_in.unlink()
        started.unlink(missing_ok=True)
    # A debugger wants a binary, and a host may not see the scratch.
    if not ended.ok and not _has_failed(run(_ending_with(launch, "/bin/true"))):
        return None
    return ended


def _ending_with(launch: Command, program: str) -> Command:
    if launch.script:
        path, text = launch.script
        return launch._replace(script=(path, f"{text}{program}\n"))
    return launch._replace(argv=(*launch.argv, program))


def _has_failed(ended: Exit) -> bool:
    return not (ended.ok or ended.timed_out or ended.cancelled)
