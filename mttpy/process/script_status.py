"""Shell options under which a failure inside a script becomes its exit status. The script's text stays as written."""

from __future__ import annotations

import os
import re
import shlex
from collections.abc import Sequence

_WITH_PIPEFAIL = ("bash", "ksh", "zsh")
# Bash traps. A failure is kept in a file, which outlives a subshell. In a pipe, $BASH_COMMAND is only the last command.
_ON_ERROR = """_mttpy_status=$? _mttpy_parts=${{#PIPESTATUS[@]}}; case $LINENO in {lines})
case $_mttpy_parts:$BASH_COMMAND in [2-9]*|{commands}) echo $_mttpy_status >"$0.failed";; esac;; esac"""
# A failure before `&&` is no error to bash, but it is the status that its line leaves.
_BEFORE_COMMAND = """_mttpy_status=$?; case $LINENO in {lines}) _mttpy_launched=1;;
*) case $_mttpy_launched:$_mttpy_status in 1:[1-9]*) echo $_mttpy_status >"$0.failed";; esac; _mttpy_launched=;; esac"""
_SOURCE = """_mttpy_launched= _mttpy_first=0; {traps}. "$0"; {{ _mttpy_last=$?; set +x; trap - ERR DEBUG; }} 2>/dev/null
if test -e "$0.failed"; then _mttpy_first=$(cat "$0.failed"); rm "$0.failed"; fi
exit $((_mttpy_last ? _mttpy_last : _mttpy_first))"""


def stopping_at_failure(interpreter: tuple[str, ...]) -> tuple[str, ...]:
    if _is_one_of(interpreter, _WITH_PIPEFAIL):
        return (*interpreter, "-e", "-o", "pipefail")
    return (*interpreter, "-e")


def keeping_failure(interpreter: tuple[str, ...], text: str, judged_by: Sequence[str]) -> tuple[str, ...]:
    """No `tee` or clean-up hides that the launch failed. A script that tests its status decides for itself."""
    is_one_command = text.count("\n") == 1 and ";" not in text and "|" not in text
    if is_one_command or not _is_one_of(interpreter, _WITH_PIPEFAIL):
        return interpreter
    from .launch_lines import launch_lines

    launches = launch_lines(text, judged_by[0], judged_by[1:])
    if not launches or any(re.search(r"(?<!\|)\|(?!\|)", each.after) for each in launches):
        interpreter = (*interpreter, "-o", "pipefail")
    watched = [each for each in launches if not each.is_tested and not each.is_last]
    if not watched or not _is_one_of(interpreter, ("bash",)):
        return interpreter
    commands = "|".join(f"1:*{shlex.quote(each.first_word)}*" for each in watched)
    lines = "|".join(str(number) for each in watched for number in each.numbers)
    traps = "set -E; " + _trap(_ON_ERROR.format(lines=lines, commands=commands), "ERR")
    chained = [each for each in watched if "&&" in each.after and re.fullmatch(r"(cd\s[^&]*&&)?", each.before)]
    if chained:
        lines = "|".join(str(number) for each in chained for number in each.numbers)
        traps += "set -T; " + _trap(_BEFORE_COMMAND.format(lines=lines), "DEBUG")
    return (*interpreter, "-c", _SOURCE.format(traps=traps))


def _trap(code: str, event: str) -> str:
    """It stays out of the trace of `set -x`."""
    quiet = f"{{ {code}; }} 2>/dev/null"
    return f"trap {shlex.quote(quiet)} {event}; "


def _is_one_of(interpreter: tuple[str, ...], shells: tuple[str, ...]) -> bool:
    """The second word counts too, for `env bash`."""
    return any(os.path.basename(word) in shells for word in interpreter[:2])
