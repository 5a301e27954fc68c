"""Where a script starts a test's program, as far as its text shows it."""

from __future__ import annotations

import os
import re
from collections.abc import Iterator, Sequence

from .shell_syntax import ShellCommand

_NAME = re.compile(r"\$?[\w.-]+")
_PARAMETER = re.compile(r"\$\{?[@*1-9]\}?")
_BEFORE_A_PROGRAM = re.compile(r"env|eval|exec|nice|nohup|timeout|stdbuf|-.*|\d.*|\w+=.*")
_PREFIXES = re.compile(r"taskset|numactl|hwloc-bind|time|perf|strace|valgrind|sudo|setsid|flock|prlimit|salloc|ssh")
# What names a program without starting it.
_NO_LAUNCH = re.compile(
    r"killall|pkill|pgrep|pidof|ps|rm|cp|mv|ln|ls|mkdir|cat|e?grep|echo|printf|test|\[+|ldd|nm|readelf|objdump|file"
    r"|which|chmod|basename|dirname|for|case|export|local|"
)


def launches(commands: Sequence[ShellCommand], program: str, launchers: Sequence[str]) -> list[ShellCommand]:
    """Those that start the program, a launcher or a variable. Else any that names it may be the site's own launcher.

    For a function that is given the program, those in it.
    """
    naming = [each for each in _naming(commands, program) if may_start_a_program(each)]
    functions = {part.defines for each in commands for part in each.outwards() if part.defines}
    called = {each.name for each in naming} & functions
    naming = [each for each in naming if each.name not in functions]
    for command in commands:
        is_called = any(part.defines in called for part in command.outwards())
        if is_called and _PARAMETER.search(command.text) and may_start_a_program(command):
            naming.append(command)
    certain = []
    for command in naming:
        name = os.path.basename(started_by(command))
        if name == program or name.startswith("$") or is_launcher(command, launchers):
            certain.append(command)
    return certain or naming or [each for each in commands if is_launcher(each, launchers)]


def is_launcher(command: ShellCommand, launchers: Sequence[str]) -> bool:
    """Also behind a prefix such as `taskset`, or in a variable that the script has set."""
    if not may_start_a_program(command) or command.texts[:2] == ["command", "-v"]:
        return False
    started = started_by(command)
    words = " ".join(command.texts).split()
    if started.startswith("$"):
        values = [value for each in command.script for name, value in each.variables() if name == started.strip("${}")]
        words = " ".join(values).split()[:1]
    elif not _PREFIXES.fullmatch(os.path.basename(started)):
        words = [started]
    return any(os.path.basename(word).partition(".")[0] in launchers for word in words)


def runs_its_arguments(command: ShellCommand) -> bool:
    """As in `run() { echo "+ $*"; "$@"; }`."""
    return _PARAMETER.fullmatch(started_by(command)) is not None


def may_start_a_program(command: ShellCommand) -> bool:
    started = started_by(command)
    is_of_the_system = "/" not in started or started.startswith(("/bin/", "/usr/bin/"))
    return not (is_of_the_system and _NO_LAUNCH.fullmatch(os.path.basename(started)))


def started_by(command: ShellCommand) -> str:
    words = " ".join(command.texts).split()
    return next((word for word in words if not _BEFORE_A_PROGRAM.fullmatch(word)), "")


def _naming(commands: Sequence[ShellCommand], program: str) -> Iterator[ShellCommand]:
    """The commands that name the program, a copy of it, or a variable or file that holds its name."""
    names = {*_NAME.findall(program)[:1], "$MTT_TEST_EXECUTABLE"}

    def names_it(word: str) -> bool:
        found = _NAME.findall(word.replace("${", "$"))
        return any(name in names for name in found if name.strip("."))

    for command in commands:
        for name, value in command.variables():
            if names_it(value):
                names.add(f"${name}")
        if any(map(names_it, command.texts)):
            yield command
            if command.name in ("cp", "ln"):
                names.update(_NAME.findall(command.texts[-1])[-1:])
            elif command.name in ("echo", "printf"):
                names.update(name for file in command.files[:1] for name in _NAME.findall(file)[-1:])
