"""Shell options under which a failure inside a script becomes its exit status. The script's text stays as written."""

from __future__ import annotations

import os
import re
import shlex
from typing import NamedTuple

_WITH_PIPEFAIL = ("bash", "ksh", "zsh")
_LOGICAL_LINE = re.compile(r"(?:.*(?:\\|\||&&)[ \t]*\n)*.*\n")
_READS_STATUS = re.compile(r"\$\?|PIPESTATUS")
_WORD = re.compile(r"""[^\s\\$"']+""")
_STATEMENT_END = re.compile(r"&&|\|\||[;|(){}]|\b(?:do|then|else|time)\s")
_ASSIGNMENT = re.compile(r"""\s*(?:export\s+|local\s+)?(\w+)=(?:"[^"]*"|'[^']*'|\S*)""")
# What may name a program without starting it, and conditions, which decide for themselves.
_NO_LAUNCH = re.compile(
    r"(\S*/)?(killall|pkill|pgrep|pidof|ps|rm|cp|mv|ln|ls|cat|e?grep|echo|printf|test|\[+|ldd|file|which|chmod"
    r"|basename|dirname|for|case|if|elif|while|until|!)|#.*"
)
# Bash traps. A failure is kept in a file, which outlives a subshell. In a pipe, $BASH_COMMAND is only the last command.
_ON_ERROR = """_mttpy_status=$? _mttpy_parts=${{#PIPESTATUS[@]}}; case $LINENO in {lines})
case $_mttpy_parts:$BASH_COMMAND in [2-9]*|{commands}) echo $_mttpy_status >"$0.failed";; esac;; esac"""
# A failure before `&&` is no error to bash, but it is the status that its line leaves.
_BEFORE_COMMAND = """_mttpy_status=$?; case $LINENO in {lines}) _mttpy_launched=1;;
*) case $_mttpy_launched:$_mttpy_status in 1:[1-9]*) echo $_mttpy_status >"$0.failed";; esac; _mttpy_launched=;; esac"""
_SOURCE = """. "$0"; _mttpy_last=$?; trap - ERR DEBUG
if test -e "$0.failed"; then _mttpy_first=$(cat "$0.failed"); rm "$0.failed"; fi
exit $((_mttpy_last ? _mttpy_last : _mttpy_first))"""


class _Launch(NamedTuple):
    lines: range  # more than one if it is continued
    first_words: list[str]
    is_chained: bool  # something follows it after `&&`


def stopping_at_failure(interpreter: tuple[str, ...]) -> tuple[str, ...]:
    if _is_one_of(interpreter, _WITH_PIPEFAIL):
        return (*interpreter, "-e", "-o", "pipefail")
    return (*interpreter, "-e")


def keeping_failure(interpreter: tuple[str, ...], text: str, program: str) -> tuple[str, ...]:
    """Neither a `tee` nor a clean-up hides that `program` failed. A script that reads `$?` decides for itself."""
    if not _is_one_of(interpreter, _WITH_PIPEFAIL):
        return interpreter
    interpreter = (*interpreter, "-o", "pipefail")
    is_one_command = text.count("\n") == 1 and ";" not in text
    if is_one_command or _READS_STATUS.search(text) or not _is_one_of(interpreter, ("bash",)):
        return interpreter
    launches = _launches(text, program)
    if not launches:
        return interpreter
    commands = "|".join(f"1:*{shlex.quote(word)}*" for launch in launches for word in launch.first_words)
    traps = f"set -E; trap {shlex.quote(_ON_ERROR.format(lines=_line_numbers(launches), commands=commands))} ERR; "
    if chained := [launch for launch in launches if launch.is_chained]:
        traps += f"set -T; trap {shlex.quote(_BEFORE_COMMAND.format(lines=_line_numbers(chained)))} DEBUG; "
    return (*interpreter, "-c", traps + _SOURCE)


def _is_one_of(interpreter: tuple[str, ...], shells: tuple[str, ...]) -> bool:
    """The second word counts too, for `env bash`."""
    return any(os.path.basename(word) in shells for word in interpreter[:2])


def _line_numbers(launches: list[_Launch]) -> str:
    return "|".join(str(number) for launch in launches for number in launch.lines)


def _launches(text: str, program: str) -> list[_Launch]:
    """The lines with a command that names the program, or a variable that holds its name."""
    names = [re.escape(program), r"\$MTT_TEST_EXECUTABLE"]
    launches = []
    first_line = 1
    for line in _LOGICAL_LINE.findall(text):
        first_words = []
        for statement in _STATEMENT_END.split(re.sub(r"\$\{(\w+)\}", r"$\1", line)):
            naming = re.compile(rf"(?<![\w.-])(?:{'|'.join(names)})(?![\w.-])")
            while assignment := _ASSIGNMENT.match(statement):
                if naming.search(assignment[0]):
                    names.append(rf"\${assignment[1]}")
                statement = statement[assignment.end() :]
            words = _WORD.findall(statement)
            if words and naming.search(statement) and not _NO_LAUNCH.fullmatch(words[0]):
                first_words.append(words[0])
        count = line.count("\n")
        if first_words:
            is_chained = "&&" in line.rpartition(first_words[-1])[2]
            launches.append(_Launch(range(first_line, first_line + count), first_words, is_chained))
        first_line += count
    return launches
