"""Shell options under which a failure inside a script becomes its exit status. The script's text stays as written."""

from __future__ import annotations

import os
import shlex
from collections.abc import Sequence
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from .launch_lines import LaunchLine

_WITH_PIPEFAIL = ("bash", "ksh", "zsh")
# Bash traps. A failure is kept in a file, which outlives a subshell. In a pipe, $BASH_COMMAND is only the last command.
_ON_ERROR = """_mttpy_status=$? _mttpy_parts=${{#PIPESTATUS[@]}}; case $LINENO:$_mttpy_parts:$BASH_COMMAND in
{launches}) echo $_mttpy_status >"$0.failed";; esac"""
# A failure before `&&` is no error to bash, but it is the status that the next command finds. The last try counts.
# Only on a trap's first line is $LINENO the script's.
_BEFORE_COMMAND = """_mttpy_status=$? _mttpy_line=$LINENO
case $_mttpy_launched in 1) echo $_mttpy_status >"$0.chained";; esac
case $_mttpy_line:1:$BASH_COMMAND in {launches}) _mttpy_launched=1;; *) _mttpy_launched=;; esac"""
_SOURCE = """_mttpy_launched= _mttpy_first=0; {traps}. "$0"; {{ _mttpy_last=$?; set +x; trap - ERR DEBUG; }} 2>/dev/null
for _mttpy_file in "$0.chained" "$0.failed"; do
if test -e "$_mttpy_file"; then read _mttpy_first <"$_mttpy_file"; rm "$_mttpy_file"; fi; done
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
    if not launches or any(each.is_piped for each in launches):
        interpreter = (*interpreter, "-o", "pipefail")
    watched = [each for each in launches if not each.is_tested and not each.is_last]
    if not watched or not _is_one_of(interpreter, ("bash",)):
        return interpreter
    traps = "set -E; " + _trap(_ON_ERROR.format(launches=_patterns(watched)), "ERR")
    if chained := [each for each in watched if each.is_chained]:
        traps += "set -T; " + _trap(_BEFORE_COMMAND.format(launches=_patterns(chained)), "DEBUG")
    return (*interpreter, "-c", _SOURCE.format(traps=traps))


def _patterns(launches: Sequence[LaunchLine]) -> str:
    """For `case`, on a line's number, how many commands its pipe has, and the command."""
    patterns = []
    for launch in launches:
        for number in launch.numbers:
            patterns.append(f"{number}:1:*{shlex.quote(launch.first_word)}*")
            if launch.is_piped or launch.is_fed:
                patterns.append(f"{number}:[2-9]*")
    return "|".join(patterns)


def _trap(code: str, event: str) -> str:
    """It stays out of the trace of `set -x`."""
    quiet = f"{{ {code}; }} 2>/dev/null"
    return f"trap {shlex.quote(quiet)} {event}; "


def _is_one_of(interpreter: tuple[str, ...], shells: tuple[str, ...]) -> bool:
    """The second word counts too, for `env bash`."""
    return any(os.path.basename(word) in shells for word in interpreter[:2])
