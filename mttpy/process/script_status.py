"""Shell options under which a failure inside a script becomes its exit status. The script's text stays as written."""

from __future__ import annotations

import os
import re
import shlex
from collections.abc import Sequence

from .launch_lines import launches
from .shell_syntax import ShellCommand, simple_commands

_WITH_PIPEFAIL = ("bash", "ksh", "zsh")
# Bash traps. A failure is kept in a file, which outlives a subshell. In a pipe, $BASH_COMMAND is only the last command.
_ON_ERROR = """_mttpy_status=$? _mttpy_parts=${{#PIPESTATUS[@]}}; case $LINENO:$_mttpy_parts:$BASH_COMMAND in
{launches}) echo $_mttpy_status >"$0.failed";; esac"""
# A failure before `&&` is no error to bash, but it is the status that the next command finds. The last try counts.
# Only on a trap's first line is $LINENO the script's.
_BEFORE_COMMAND = """_mttpy_status=$? _mttpy_line=$LINENO
case $_mttpy_launched in chained) echo $_mttpy_status >"$0.chained";; job) _mttpy_jobs+=" ${{!-}}";; esac
case $_mttpy_line:1:$BASH_COMMAND in
{chained}) _mttpy_launched=chained;; {jobs}) _mttpy_launched=job;; *) _mttpy_launched=;; esac"""
# It notes the status of each launch in the background, which a bare `wait` would forget.
_WAIT = """wait() { { local - _job _status=0; set +x; } 2>/dev/null
if [[ $* = *[-%]* ]]; then builtin wait "$@"; return; fi
for _job in ${*:-$_mttpy_jobs}; do _status=0; builtin wait $_job 2>/dev/null || _status=$?
if [[ "$_mttpy_jobs " = *" $_job "* && $_status != 0 && $_status != 127 ]]; then echo $_status >"$0.failed"; fi; done
if test $# = 0; then builtin wait; else return $_status; fi; }; """
# `grep -v` has not failed when it drops every line.
_FILTER = """grep() { command grep "$@" || { test $? = 1 && [[ " $* " =~ \\ -[a-zA-Z]*v && -p /dev/stdin ]]; }; }; """
_SOURCE = """_mttpy_launched= _mttpy_jobs= _mttpy_first=0; {before}. "$0"
{{ _mttpy_last=$?; set +x; trap - ERR DEBUG; }} 2>/dev/null; {after}
for _mttpy_file in "$0.chained" "$0.failed"; do
if test -e "$_mttpy_file"; then read _mttpy_first <"$_mttpy_file"; rm "$_mttpy_file"; fi; done
exit $((_mttpy_last ? _mttpy_last : _mttpy_first))"""


def stopping_at_failure(interpreter: tuple[str, ...]) -> tuple[str, ...]:
    if _is_one_of(interpreter, _WITH_PIPEFAIL):
        return (*interpreter, "-e", "-o", "pipefail")
    return (*interpreter, "-e")


def keeping_failure(interpreter: tuple[str, ...], text: str, judged_by: Sequence[str]) -> tuple[str, ...]:
    """No `tee` or clean-up hides that the launch failed. A script that tests its status decides for itself."""
    is_one_command = text.count("\n") == 1 and not any(operator in text for operator in ";|&")
    if is_one_command or not _is_one_of(interpreter, _WITH_PIPEFAIL):
        return interpreter
    commands = simple_commands(text)
    found = launches(commands, judged_by[0], judged_by[1:])
    if not found or any(each.rest_of_pipe() for each in found):
        interpreter = (*interpreter, "-o", "pipefail")
    if not _is_one_of(interpreter, ("bash",)):
        return interpreter
    if code := _watching_code(text, commands, found):
        return (*interpreter, "-c", code)
    return interpreter


def _watching_code(text: str, commands: Sequence[ShellCommand], found: Sequence[ShellCommand]) -> str:
    """Empty if the script's own status tells all."""
    untested = [each for each in found if not each.is_in_condition and not each.status_reader()]
    watched = [each for each in untested if not each.is_in_background and not _is_last(each)]
    chained = [each for each in watched if each.is_chained]
    jobs = []
    if not any(map(_looks_after_jobs, commands)):
        jobs = [each for each in untested if each.is_in_background]
    before = ""
    after = ""
    if any(_is_a_filter(each) for launch in found for each in launch.rest_of_pipe()):
        before += _FILTER
    if jobs:
        before += _WAIT
    if jobs and jobs == found:  # else they may be servers for a launch in the foreground
        after = "${_mttpy_jobs:+wait $_mttpy_jobs} || :"
    if watched:
        before += "set -E; " + _trap(_ON_ERROR.format(launches=_patterns(text, watched)), "ERR")
    if chained or jobs:
        code = _BEFORE_COMMAND.format(chained=_patterns(text, chained), jobs=_patterns(text, jobs))
        before += "set -T; " + _trap(code, "DEBUG")
    if not before:
        return ""
    return _SOURCE.format(before=before, after=after)


def _looks_after_jobs(command: ShellCommand) -> bool:
    """Does it end a command in the background, or decide by the status of one?"""
    if command.name == "wait":
        return command.is_in_condition or command.has_fallback or bool(command.status_reader())
    return command.name in ("kill", "pkill", "killall") and any(
        each.is_in_background for each in command.script[: command.end]
    )


def _is_last(command: ShellCommand) -> bool:
    """Is its failure the script's?"""
    end = max(each.end for each in (command, *command.rest_of_list()))
    return command.parent is None and end == len(command.script)


def _is_a_filter(command: ShellCommand) -> bool:
    return command.name == "grep" and any(re.fullmatch(r"-\w*v\w*", word) for word in command.texts)


def _patterns(text: str, commands: Sequence[ShellCommand]) -> str:
    """For `case`, on a line's number, how many commands its pipe has, and the command."""
    patterns = []
    for command in commands:
        whole = [each for each in command.outwards() if each.words]  # with the command that has it in `$(...)`
        last_words = [each.words[-1] for each in (*whole, *command.rest_of_pipe()) if each.words]
        first_line = text.count("\n", 0, command.start) + 1
        last_line = text.count("\n", 0, max(word.end() for word in last_words)) + 1
        first_word = command.name.partition(" ")[0].strip("${}")
        for number in range(first_line, last_line + 1):
            patterns.append(f"{number}:1:*{shlex.quote(first_word)}*")
            if command.rest_of_pipe() or command.is_fed:
                patterns.append(f"{number}:[2-9]*")
    return "|".join(patterns) or "none"


def _trap(code: str, event: str) -> str:
    """It stays out of the trace of `set -x`."""
    quiet = f"{{ {code}; }} 2>/dev/null"
    return f"trap {shlex.quote(quiet)} {event}; "


def _is_one_of(interpreter: tuple[str, ...], shells: tuple[str, ...]) -> bool:
    """The second word counts too, for `env bash`."""
    return any(os.path.basename(word) in shells for word in interpreter[:2])
