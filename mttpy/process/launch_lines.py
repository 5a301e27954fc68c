"""Where a script starts a test's program, as far as its text shows it."""

from __future__ import annotations

import os
import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

_LOGICAL_LINE = re.compile(r"(?:.*(?:\\|\||&&)[ \t]*\n)*.*\n")
_SEPARATOR = re.compile(r"(&&|\|\||[;|(){}]|\b(?:do|then|else|time)\s)")
_ASSIGNMENT = re.compile(r"""\s*(?:export\s+|local\s+)?(\w+)=(?:"[^"]*"|'[^']*'|\S*)""")
_NAME = re.compile(r"\$?[\w.-]+")
_WORD = re.compile(r"""[^\s\\"']+""")
_BEFORE_A_PROGRAM = re.compile(r"env|eval|exec|nice|nohup|timeout|stdbuf|-.*|\d.*|\w+=.*")
# What names a program without starting it, and conditions, which decide for themselves.
_NO_LAUNCH = re.compile(
    r"killall|pkill|pgrep|pidof|ps|rm|cp|mv|ln|ls|mkdir|cat|e?grep|echo|printf|test|\[+|ldd|nm|readelf|objdump|file"
    r"|which|chmod|basename|dirname|for|case|if|elif|while|until|!|#.*"
)
_TESTS_STATUS = re.compile(r"(?:=|\b(?:if|case|test|exit|return)\s[^\n;]*|\[[^\n;]*)(?:\$\?|\$\{PIPESTATUS)")


class LaunchLine(NamedTuple):
    numbers: range  # more than one if the line is continued
    first_word: str  # of the command
    is_certain: bool  # the command is the program, a launcher or a variable, and not just some tool that names it
    is_fed: bool  # by a pipe
    is_piped: bool  # into another command
    is_chained: bool  # `&&` follows it, and no `||`
    is_tested: bool  # the script reads its status
    is_last: bool


def launch_lines(text: str, program: str, launchers: Sequence[str]) -> list[LaunchLine]:
    """Where none is certain, any command that names the program may be a launcher of the site's own."""
    found = list(_naming(text, program, launchers))
    return [each for each in found if each.is_certain] or found


def _naming(text: str, program: str, launchers: Sequence[str]) -> Iterator[LaunchLine]:
    """The commands that name the program, or a variable that holds its name."""
    names = {*_NAME.findall(program)[:1], "$MTT_TEST_EXECUTABLE"}
    lines = _LOGICAL_LINE.findall(re.sub(r"\$\{(\w+)\}", r"$\1", text))
    first_number = 1
    for place, line in enumerate(lines):
        numbers = range(first_number, first_number + line.count("\n"))
        first_number = numbers.stop
        parts = _SEPARATOR.split(line)  # commands, and what is between them
        for position in range(0, len(parts), 2):
            command = parts[position]
            while assignment := _ASSIGNMENT.match(command):
                if names.intersection(_NAME.findall(assignment[0])):
                    names.add(f"${assignment[1]}")
                command = command[assignment.end() :]
            if names.isdisjoint(_NAME.findall(command)):
                continue
            words = _WORD.findall(command)
            started = next((word for word in words if not _BEFORE_A_PROGRAM.fullmatch(word)), "")
            name = os.path.basename(started)
            if _NO_LAUNCH.fullmatch(name):
                continue
            after = "".join(parts[position + 1 :])
            yield LaunchLine(
                numbers=numbers,
                first_word=words[0].lstrip("$"),
                is_certain=name == program or name.startswith("$") or name.partition(".")[0] in launchers,
                is_fed=parts[position - 1 : position] == ["|"],
                is_piped=after.lstrip(") ").startswith("|") and not after.lstrip(") ").startswith("||"),
                is_chained=after.startswith("&&") and "||" not in after,
                is_tested=bool(_TESTS_STATUS.search(after + "".join(lines[place + 1 : place + 2]))),
                is_last=place == len(lines) - 1 and ";" not in after,
            )
