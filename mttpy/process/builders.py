"""Makes a bash script record each compiler, `make` or `patch` that fails, and changes no exit status.

A trap would miss those in pipes, `&&` lists and the background, so such commands get a function put before them.
It also marks where the output of a make or script starts and ends, unless its status is tested.
"""

from __future__ import annotations

import re
from collections.abc import Sequence

from .scripts import RECORD_VARIABLE
from .shell_syntax import ShellCommand, simple_commands

START = "[start]"
END = "[end]"
_BUILDER = re.compile(
    r"(?:.*/)?(?:\w[\w.]*-)*(?:g?make|cmake|ninja|ld|g?cc|CC|[cg]\+\+|g?f(?:77|90|95|ortran)|ftn|(?:amd|arm)?[cf]lang"
    r"(?:\+\+)?|icp?[cx]|ifort|ifx|(?:nv|pg|xl|hip)(?:cc?|C|c\+\+|f|f77|f90|fortran)(?:_r)?"
    r"|(?:mpi|osh|shmem)i?(?:cc|CC|cxx|c\+\+|cp?x|cpc|f77|f90|f08|fc|fx|fort))(?:-[\d.]+|\.openmpi|\.mpich)?"
)
_APPLIES_A_PATCH = re.compile(r"(?:\S*/)?(?:patch|git (?:-C \S+ )?(?:apply|am))(?: |$)")
_STARTER = re.compile(r"(?:.*/)?(?:command|env|nice|nohup|timeout|stdbuf|taskset|xargs|ccache|libtool|sudo|srun)")
MAKE = re.compile(r"(?:.*/)?g?make|\$\{?MAKE\b.*")
_SCRIPT = re.compile(
    r"(?:.*/)?(?:(?:ba|da|k|z|t?c)?sh|perl|python[\d.]*|.*\.(?:sh|pl|py)|[\w-]*(?:build|compile)[\w-]*)|\.\.?/.*"
)

# Bash leaves out the ERR trap exactly where a script tests the status: under `if`, `while`, `!`, `||` and `&&`.
# A trace of `set -x` would land in the command's own redirections.
# The `sleep` lets a `tee` pass its last lines on before the mark.
_FUNCTIONS = rf"""
_mttpy_note() {{
  local IFS=' '; local _line="$*"; echo "${{_line//$'\n'/ }}" 2>/dev/null >>"${{{RECORD_VARIABLE}:-/dev/null}}" || :;
}};
_mttpy_mark() {{
  local IFS=' '; local _line="$*"; [ -p /proc/$$/fd/2 ] && echo "${{_line%%$'\n'*}}" >/proc/$$/fd/2;
  _mttpy_note ""; date -r "${RECORD_VARIABLE}" +%s%N;
}};
_mttpy_run() {{
  {{ declare -F -- "${{2-}}" >/dev/null || {{ local - || :; set +x; }}; }} 2>/dev/null;
  local _status=0 _use=${{1%+}} _deep=${{1##*[a-z]}} _began=; shift;
  declare -F -- "${{1-}}" >/dev/null 2>&1 && {{ "$@"; return; }};
  if [ $_use = ask ]; then _use=$(exec 2>/dev/null; set +e; u=tested; trap u=lost ERR; false; echo $u); fi;
  [[ $_deep && $_use != tested && ${{{RECORD_VARIABLE}-}} ]] && _began=$(_mttpy_mark "{START}" "$@" 2>/dev/null || :);
  "$@" || _status=$?;
  if [[ $_began ]]; then
    [[ -p /dev/stderr && ! /dev/stderr -ef /proc/$$/fd/2 ]] && sleep 0.1;
    _mttpy_note ran "$_began-$(_mttpy_mark "{END}" 2>/dev/null)" "$@";
  fi;
  [ $_status = 0 ] && return;
  _mttpy_last="$*"; _mttpy_note "$_use" "$_status" "$@"; return $_status;
}};
export -f _mttpy_run _mttpy_note _mttpy_mark;
"""
FUNCTION = " ".join(_FUNCTIONS.split()) + " "

_VARIABLE = re.compile(r"\$(?:\w+|[@*]|\{[^+]*\})")
_PLAIN_ASSIGNMENTS = re.compile(r"""(?:\w+=(?:[\w./:,+=-]|"[^"]*"|'[^']*')*+(?:\s|\\\n)+)+""")  # the same as words
_EXPANSION = re.compile(r""" "[^"]*" | '[^']*' | (\$\w+|\$\{[^}]*\}|\$\([^()]*\)) """, re.VERBOSE)
_PREPARES = re.compile(r"cd|pushd|.*/configure")


def watching_builders(text: str) -> str:
    """The script with the call put in. Its lines keep their numbers."""
    parts = []
    done = 0
    for command in simple_commands(text):
        mode = _mode(command, text)
        if not mode:
            continue
        program = command.words[0].start()
        assignments = _EXPANSION.sub(_quoted, text[command.start : program])
        if not assignments:
            parts += [text[done : command.start], f"_mttpy_run {mode} "]
            done = command.start
        elif _is_a_file(text, command.name) and _PLAIN_ASSIGNMENTS.fullmatch(assignments):
            # In old bashes, assignments before a function outlive it.
            parts += [text[done : command.start], f"_mttpy_run {mode} env {assignments}"]
            done = program
    return "".join(parts) + text[done:]


def from_builder_on(words: Sequence[str]) -> Sequence[str]:
    """Nothing if the command starts no builder."""
    for place, word in enumerate(words):
        if "=" not in word and (_BUILDER.fullmatch(word) or _APPLIES_A_PATCH.match(" ".join(words[place:]))):
            return words[place:]
        if not _STARTER.fullmatch(words[0]):
            break
    return []


def has_untested_builder(text: str) -> bool:
    """Could the script go on after a compiler has failed, without having asked whether it did?"""
    for command in simple_commands(text):
        is_builder = from_builder_on(command.texts) or _VARIABLE.fullmatch(command.name)
        if is_builder and not (command.is_in_condition or command.has_fallback or command.status_reader()):
            return True
    return False


def _is_a_file(text: str, name: str) -> bool:
    """Can `env` start it? `build_one` may be a function from a file that the script has sourced."""
    if name == "command" or _VARIABLE.fullmatch(name) or re.search(rf"\b{re.escape(name)}\s*\(\)", text):
        return False
    return "/" in name or name in ("sh", "bash") or bool(_BUILDER.fullmatch(name) or _STARTER.fullmatch(name))


def _quoted(match: re.Match[str]) -> str:
    if match[1]:
        return f'"{match[1]}"'
    return match[0]


def _mode(command: ShellCommand, script: str) -> str:
    """The function's first argument, which ends in `+` if compilers may run further down. Nothing for `rm` or `cp`."""
    name = command.name
    if not name or command.is_inside("$("):  # such as `$(mpicc --showme)`
        return ""
    if _PREPARES.fullmatch(name):
        if _guards_a_builder(command) and _use(command, script) == "lost":
            return "skipped"
        return ""
    is_builder = bool(from_builder_on(command.texts))
    if command.is_in_background and not is_builder:  # `kill $!` must reach a helper itself
        return ""
    starts_another = _VARIABLE.fullmatch(name) or _STARTER.fullmatch(name)
    programs = command.texts[:4] if starts_another else [name]
    if any(MAKE.fullmatch(word) or _SCRIPT.fullmatch(word) for word in programs):
        return _use(command, script) + "+"
    if starts_another or is_builder:
        return _use(command, script)
    return ""


def _guards_a_builder(command: ShellCommand) -> bool:
    for each in command.rest_of_list():
        if words := from_builder_on(each.texts):
            return not any(word.endswith("clean") for word in words[1:2])
    return False


def _use(command: ShellCommand, script: str) -> str:
    """What becomes of the command's status, in the cases in which bash's own answer would be wrong."""
    reader = command.status_reader()
    if "PIPESTATUS" in reader:
        return "tested"
    if _is_lost_in_a_pipe(command) and "pipefail" not in script[: command.start]:
        return "lost"
    if reader:
        return "tested"
    if any(each.is_chained for each in command.outwards()) and not _is_a_probe(command):
        return "lost"
    return "ask"


def _is_lost_in_a_pipe(command: ShellCommand) -> bool:
    """A test sees only a pipe's last command. A `grep` there is meant to decide, and `|| true` allows any failure."""
    pipe = command.rest_of_pipe()
    if not pipe or any(each.name.endswith("grep") for each in pipe):
        return False
    last = pipe[-1]
    return not (last.operator == "||" and last.next and last.next.name in ("true", ":", "echo"))


def _is_a_probe(command: ShellCommand) -> bool:
    """Of a command before `&&`."""
    only_notes = any(each.name == "export" or (each.assignments and not each.words) for each in command.rest_of_list())
    return command.is_in_condition or command.has_fallback or only_notes
