"""Where a script starts a test's program, as far as its text shows it."""

from __future__ import annotations

import os
import re
from collections.abc import Iterator, Sequence

from .shell_syntax import ShellCommand

_NAME = re.compile(r"\$?[\w.-]+")
_BEFORE_A_PROGRAM = re.compile(r"env|eval|exec|nice|nohup|timeout|stdbuf|-.*|\d.*|\w+=.*")
# What names a program without starting it.
_NO_LAUNCH = re.compile(
    r"killall|pkill|pgrep|pidof|ps|rm|cp|mv|ln|ls|mkdir|cat|e?grep|echo|printf|test|\[+|ldd|nm|readelf|objdump|file"
    r"|which|chmod|basename|dirname|for|case|export|local|"
)


def launches(commands: Sequence[ShellCommand], program: str, launchers: Sequence[str]) -> list[ShellCommand]:
    """Those that start the program, a launcher or a variable. Else any that names it may be the site's own launcher."""
    naming = [each for each in _naming(commands, program) if may_start_a_program(each)]
    certain = []
    for command in naming:
        name = os.path.basename(started_by(command))
        if name == program or name.startswith("$") or name.partition(".")[0] in launchers:
            certain.append(command)
    return certain or naming


def may_start_a_program(command: ShellCommand) -> bool:
    started = started_by(command)
    is_of_the_system = "/" not in started or started.startswith(("/bin/", "/usr/bin/"))
    return not (is_of_the_system and _NO_LAUNCH.fullmatch(os.path.basename(started)))


def started_by(command: ShellCommand) -> str:
    words = " ".join(command.texts).split()
    return next((word for word in words if not _BEFORE_A_PROGRAM.fullmatch(word)), "")


def _naming(commands: Sequence[ShellCommand], program: str) -> Iterator[ShellCommand]:
    """The commands that name the program, or a variable that holds its name."""
    names = {*_NAME.findall(program)[:1], "$MTT_TEST_EXECUTABLE"}

    def names_it(word: str) -> bool:
        return not names.isdisjoint(_NAME.findall(word.replace("${", "$")))

    for command in commands:
        for name, value in command.variables():
            if names_it(value):
                names.add(f"${name}")
        if any(map(names_it, command.texts)):
            yield command
