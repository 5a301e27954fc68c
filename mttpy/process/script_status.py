"""Shell options under which a failure inside a script becomes its exit status. The script's text stays as written."""

from __future__ import annotations

import os
import re
import shlex

_WITH_PIPEFAIL = ("bash", "ksh", "zsh")
_LOGICAL_LINE = re.compile(r"(?:.*(?:\\|\||&&)[ \t]*\n)*.*\n")
_READS_STATUS = re.compile(r"\$\?|PIPESTATUS")
# In a pipe, $BASH_COMMAND is only the last command, so the line's number has to tell.
_REMEMBER = (
    "_mttpy_status=$? _mttpy_parts=${{#PIPESTATUS[@]}}; case $LINENO in {lines}) "
    "[[ $_mttpy_parts = 1 && $BASH_COMMAND != *{program}* && $BASH_COMMAND != *MTT_TEST_EXECUTABLE* ]] "
    "|| _mttpy_failed=$_mttpy_status;; esac"
)
_SOURCE = 'set -E; trap {remember} ERR; . "$0" ; _mttpy_last=$?; exit $((_mttpy_last ? _mttpy_last : _mttpy_failed))'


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
    lines = _lines_naming(text, (program, "MTT_TEST_EXECUTABLE"))
    if not lines:
        return interpreter
    remember = _REMEMBER.format(lines="|".join(map(str, lines)), program=shlex.quote(program))
    return (*interpreter, "-c", _SOURCE.format(remember=shlex.quote(remember)))


def _is_one_of(interpreter: tuple[str, ...], shells: tuple[str, ...]) -> bool:
    """The second word counts too, for `env bash`."""
    return any(os.path.basename(word) in shells for word in interpreter[:2])


def _lines_naming(text: str, words: tuple[str, ...]) -> list[int]:
    """With the lines that continue them."""
    numbers: list[int] = []
    first = 1
    for logical_line in _LOGICAL_LINE.findall(text):
        count = logical_line.count("\n")
        if any(word in logical_line for word in words):
            numbers += range(first, first + count)
        first += count
    return numbers
