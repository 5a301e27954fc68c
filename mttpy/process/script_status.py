"""Makes a failure inside a script its exit status, where the shell's own options would not.

Such a command becomes `{ COMMAND || _mttpy_failed; }`, which works in pipes, subshells, functions and the background.
Lines keep their numbers.
"""

from __future__ import annotations

import os
import re
import shlex
from collections.abc import Iterator, Sequence

from .builders import from_builder_on
from .launch_lines import is_launcher, launches, runs_its_arguments
from .shell_status import is_a_filter, is_tested, sets_a_flag, surroundings
from .shell_syntax import ShellCommand, simple_commands

_WITH_PIPEFAIL = ("bash", "ksh", "zsh")
_BOURNE_SHELLS = (*_WITH_PIPEFAIL, "sh", "dash")
_NO_TESTS = ("echo", "printf", "break", "continue")  # after `||`
_PREPARE = re.compile(r"cd|pushd|mkdir|cp|.*/configure")
_KILLS = ("kill", "pkill", "killall")
_END_A_LOOP = ("break", "return", "exit")
# The first failure is kept in a file, which outlives a subshell.
_AROUND_THE_SCRIPT = """_mttpy_record=$0.failed _mttpy_jobs=
_mttpy_failed() { set -- "${1-$?}"; test -e "$_mttpy_record" || echo $1 >"$_mttpy_record"; return $1; }
_mttpy_failed_if() { set -- $? "$@"; case " $3 " in *[" "/]"$2 "*) _mttpy_failed $1;; *) return $1;; esac; }
_mttpy_forget() { rm -f "$_mttpy_record"; }
_mttpy_exec() { "$@"; _mttpy_exit; }
_mttpy_exit() { set -- "${1-$?}"
if test -e "$_mttpy_record"; then test $1 != 0 || set -- $(cat "$_mttpy_record"); _mttpy_forget; fi; exit $1; }
. "$0"
{ _mttpy_status=$?; set +ex; } 2>/dev/null; ${_mttpy_jobs:+wait $_mttpy_jobs} 2>/dev/null
_mttpy_exit $_mttpy_status"""

Script = tuple[tuple[str, ...], str]  # the interpreter with its options, and the text
Insertion = tuple[int, str]


def stopping_at_failure(interpreter: tuple[str, ...], text: str, launchers: Sequence[str]) -> Script:
    """`-e` overlooks a command before `&&`, and one that a bare `wait` waits for."""
    options = ("-e", "-o", "pipefail") if _is_one_of(interpreter, _WITH_PIPEFAIL) else ("-e",)
    interpreter = (*interpreter, *options)
    if "&" not in text or not _is_one_of(interpreter, _BOURNE_SHELLS):
        return interpreter, text
    commands = simple_commands(text)
    work = [each for each in commands if is_launcher(each, launchers) or from_builder_on(each.texts)]
    watched = [each for each in _with_preparations(work) if any(map(_is_before_and, surroundings(each)))]
    if any(each.texts == ["wait"] for each in commands):
        watched += [each for each in commands if each.job and (each in work or (each.operator == "&" and each.words))]
    watched = [each for each in dict.fromkeys(watched) if _is_lost(each, only_show=())]
    return _watching(interpreter, text, [edit for each in watched for edit in _marked(each)])


def keeping_failure(interpreter: tuple[str, ...], text: str, program: str, launchers: Sequence[str]) -> Script:
    """No `tee` or clean-up hides that the launch failed. A script that tests its status decides for itself."""
    is_one_command = text.count("\n") == 1 and not any(operator in text for operator in ";|&")
    if is_one_command or not _is_one_of(interpreter, _BOURNE_SHELLS):
        return interpreter, text
    commands = simple_commands(text)
    found = launches(commands, program, launchers) or [each for each in commands if _feeds_tee(each)]
    hides_its_pipes = any(each.name == "eval" for each in found)
    if hides_its_pipes and _is_one_of(interpreter, _WITH_PIPEFAIL):
        interpreter = (*interpreter, "-o", "pipefail")
    lost = [each for each in _with_preparations(found) if _is_lost(each, _NO_TESTS)]
    lost += [wait for each in found for wait in _waits_before_its_end(each)]
    shown = [each for each in lost if not each.is_inside("$(")]  # else the script looks at what its pipe gives
    readers = dict.fromkeys(reader for each in shown for reader in each.rest_of_pipe() if reader.words)
    edits = [edit for each in dict.fromkeys(lost) for edit in _marked(each, program)]
    for reader in readers:
        if is_a_filter(reader):  # it has not failed when it drops every line
            edits += _enclosed(reader, "test $? = 1")
        elif reader not in lost and _is_lost(reader, _NO_TESTS):
            edits += _marked(reader)
    if all(each.job for each in found):  # else they may be servers for a launch in the foreground
        jobs = dict.fromkeys(each.job for each in lost)
        edits += [(job.operator_end, ' _mttpy_jobs="$_mttpy_jobs $!";') for job in jobs if job]
    return _watching(interpreter, text, edits)


def _watching(interpreter: tuple[str, ...], text: str, edits: Sequence[Insertion]) -> Script:
    if not edits:
        return interpreter, text
    exits = [(each.words[0].start(), "_mttpy_") for each in simple_commands(text) if _hands_on_a_status(each)]
    parts = []
    done = 0
    for place, inserted in sorted([*edits, *exits], key=lambda edit: edit[0]):
        parts += [text[done:place], inserted]
        done = place
    return (*interpreter, "-c", _AROUND_THE_SCRIPT), "".join(parts) + text[done:]


def _marked(command: ShellCommand, program: str = "") -> list[Insertion]:
    if runs_its_arguments(command):  # it may also be given harmless commands
        return _enclosed(command, _quietly(f'_mttpy_failed_if {shlex.quote(program)} "$*"'))
    if command.name == "exec" and command.readers():  # it would replace the shell that is to record the failure
        start, end = command.span
        return [(start, "{ ( "), (end, f" ) || {_quietly('_mttpy_failed')}; }}")]
    is_a_try = command.is_chained and any(each.name in _END_A_LOOP for each in command.rest_of_list())
    if is_a_try and command.is_inside("for", "while", "until"):  # the last one counts
        return _enclosed(command, _quietly("_mttpy_failed"), first="{ _mttpy_forget; } 2>/dev/null; ")
    return _enclosed(command, _quietly("_mttpy_failed"))


def _quietly(call: str) -> str:
    """It stays out of the trace of `set -x`."""
    return f"{{ {call}; }} 2>/dev/null"


def _enclosed(command: ShellCommand, on_failure: str, first: str = "") -> list[Insertion]:
    start, end = command.span
    return [(start, f"{{ {first}"), (end, f" || {on_failure}; }}")]


def _with_preparations(commands: Sequence[ShellCommand]) -> Iterator[ShellCommand]:
    """With the `cd` of `cd gone && make`."""
    for command in commands:
        yield command
        earlier = command.previous
        while earlier and earlier.operator == "&&":
            if _PREPARE.fullmatch(earlier.name):
                yield earlier
            earlier = earlier.previous


def _is_before_and(command: ShellCommand) -> bool:
    return command.is_chained and not sets_a_flag(command)


def _feeds_tee(command: ShellCommand) -> bool:
    return bool(command.words) and any(each.name == "tee" for each in command.readers())


def _waits_before_its_end(command: ShellCommand) -> Iterator[ShellCommand]:
    """A job that a watchdog may kill must keep its own process id, so it is `wait $pid` that records its failure."""
    if command.job is None or not _is_looked_after(command):
        return
    for each in command.script[command.job.end :]:
        if each.name in _KILLS and not each.job:
            return
        if each.name == "wait" and each.texts[1:] and not is_tested(each, _NO_TESTS):
            yield each


def _is_lost(command: ShellCommand, only_show: Sequence[str]) -> bool:
    return not (_is_last(command) or is_tested(command, only_show) or _is_looked_after(command))


def _is_last(command: ShellCommand) -> bool:
    """Is its failure the script's?"""
    rest = [command, *command.rest_of_list()]
    if command.parent or command.job or any(each.operator != "&&" for each in rest[:-1]):
        return False
    return rest[-1].end == len(command.script)


def _is_looked_after(command: ShellCommand) -> bool:
    """Is it in the background, and does the script end it, or decide by its status?"""
    job = command.job
    if job is None:
        return False
    later = command.script[job.end :]
    kept_in = [name for each in later[:1] for name, value in each.variables() if value == "$!"]
    others = {name for each in command.script for name, value in each.variables() if value == "$!"} - set(kept_in)
    for each in command.script:
        if each.name == "trap" and "kill" in each.text and others.isdisjoint(re.findall(r"\w+", each.text)):
            return True
    for each in later:
        if each.name == "wait" and is_tested(each):
            return True
        targets = {word.strip("${}") for word in each.texts[1:] if not word.startswith("-")}
        if each.name in _KILLS and not targets <= others:
            return True
    return False


def _hands_on_a_status(command: ShellCommand) -> bool:
    """`exit 0` is the script's own decision, but `exit $?` may be that of a `tee`."""
    is_bare_exit = command.text == "exit" and not command.is_inside(
        "function"
    )  # in a trap it keeps the script's status
    shows_a_log = command.name == "exec" and command.texts[1:2] in (["cat"], ["tail"])
    if not (is_bare_exit or shows_a_log or command.text.startswith(("exit $", 'exit "$'))):
        return False
    return not (command.is_inside("(", "$(") or command.rest_of_pipe() or command.job)


def _is_one_of(interpreter: tuple[str, ...], shells: tuple[str, ...]) -> bool:
    """The second word counts too, for `env bash`."""
    return any(os.path.basename(word) in shells for word in interpreter[:2])
