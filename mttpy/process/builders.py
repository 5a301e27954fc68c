"""Makes a bash script record each compiler, `make` or `patch` that fails, and changes no exit status.

A trap would miss those in pipes, `&&` lists and the background, so such commands get a function put before them.
It also marks where the output of a make or script starts and ends, unless `|| true` excuses it.
"""

from __future__ import annotations

import os
import re
from collections.abc import Sequence

from .scripts import RECORD_VARIABLE
from .shell_status import is_excused, is_tested, sets_a_flag
from .shell_syntax import ShellCommand, simple_commands

START = "[start]"
END = "[end]"
FORGIVEN = "[failed, as the script allows]"
_BUILDER = re.compile(
    r"(?:.*/)?(?:\w[\w.]*-)*(?:g?make|cmake|ninja|ld|g?cc|CC|[cg]\+\+|g?f(?:77|90|95|ortran)|ftn|(?:amd|arm)?[cf]lang"
    r"(?:\+\+)?|icp?[cx]|ifort|ifx|(?:nv|pg|xl|hip)(?:cc?|C|c\+\+|f|f77|f90|fortran)(?:_r)?"
    r"|(?:mpi|osh|shmem)i?(?:cc|CC|cxx|c\+\+|cp?x|cpc|f77|f90|f08|fc|fx|fort))(?:-[\d.]+|\.openmpi|\.mpich)?"
)
_APPLIES_A_PATCH = re.compile(r"(?:\S*/)?(?:patch|git (?:-C \S+ )?(?:apply|am))(?: |$)")
_STARTER = re.compile(r"(?:.*/)?(?:command|env|nice|nohup|timeout|stdbuf|taskset|xargs|ccache|libtool|sudo|srun)")
MAKE = re.compile(r"(?:.*/)?g?make|\$\{?MAKE\b.*")
_SCRIPT = re.compile(
    r"(?:.*/)?(?:(?:ba|da|k|z|t?c)?sh|perl|python[\d.]*|.*\.(?:sh|pl|py)|[\w-]*(?:build|compile)[\w-]*|find)|\.\.?/.*"
)

# A test of a script's status allows for the errors in it only if the script did fail.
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
  [[ $_deep && $_use != excused && ${{{RECORD_VARIABLE}-}} ]] && _began=$(_mttpy_mark "{START}" "$@" 2>/dev/null || :);
  "$@" || _status=$?;
  if [[ $_began ]]; then
    [[ -p /dev/stderr && ! /dev/stderr -ef /proc/$$/fd/2 ]] && sleep 0.1;
    if [[ $_use = tested && $_status != 0 ]]; then _mttpy_mark "{FORGIVEN}" &>/dev/null;
    else _mttpy_note ran "$_began-$(_mttpy_mark "{END}" 2>/dev/null)" "$@"; fi;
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
        mode = _mode(command)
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
    if "command" in words[:1] and {"-v", "-V"}.intersection(words[1:2]):
        return []
    for place, word in enumerate(words):
        if "=" not in word and (_BUILDER.fullmatch(word) or _APPLIES_A_PATCH.match(" ".join(words[place:]))):
            return words[place:]
        if not _STARTER.fullmatch(words[0]):
            break
    return []


def compiles_untested(text: str, source: str = "") -> list[bool]:
    """For each compile in the script, or each of `source`: could the script go on without asking whether it failed?"""
    commands = [each for each in simple_commands(text) if from_builder_on(each.texts) or _VARIABLE.fullmatch(each.name)]
    return [_use(each) == "lost" for each in commands if not source or source in map(os.path.basename, each.texts)]


def _is_a_file(text: str, name: str) -> bool:
    """Can `env` start it? `build_one` may be a function from a file that the script has sourced."""
    if name == "command" or _VARIABLE.fullmatch(name) or re.search(rf"\b{re.escape(name)}\s*\(\)", text):
        return False
    return "/" in name or name in ("sh", "bash") or bool(_BUILDER.fullmatch(name) or _STARTER.fullmatch(name))


def _quoted(match: re.Match[str]) -> str:
    if match[1]:
        return f'"{match[1]}"'
    return match[0]


def _mode(command: ShellCommand) -> str:
    """The function's first argument, which ends in `+` if compilers may run further down. Nothing for `rm` or `cp`."""
    name = command.name
    if not name or (command.is_inside("$(") and not _makes_something(command)):
        return ""
    if _PREPARES.fullmatch(name):
        if _guards_a_builder(command) and _use(command) == "lost":
            return "skipped"
        return ""
    is_builder = bool(from_builder_on(command.texts))
    if command.is_in_background and not is_builder:  # `kill $!` must reach a helper itself
        return ""
    starts_another = _VARIABLE.fullmatch(name) or _STARTER.fullmatch(name)
    programs = command.texts[:4] if starts_another else [name]
    if any(MAKE.fullmatch(word) or _SCRIPT.fullmatch(word) for word in programs):
        return _use(command) + "+"
    if starts_another or is_builder:
        return _use(command)
    return ""


def _makes_something(command: ShellCommand) -> bool:
    """Not `$(mpicc --showme)`, `$(cc -E x.h)` or `$(make print-flags)`."""
    words = from_builder_on(command.texts)
    if not words:
        return False
    if MAKE.fullmatch(words[0]):
        return "1" in command.files  # `2>&1`: it is the log that is wanted
    return "-o" in words or "-c" in words


def _guards_a_builder(command: ShellCommand) -> bool:
    for each in command.rest_of_list():
        if words := from_builder_on(each.texts):
            return not any(word.endswith("clean") for word in words[1:2])
    return False


def _use(command: ShellCommand) -> str:
    """What becomes of the command's status."""
    if is_excused(command):
        return "excused"
    if is_tested(command) or (command.is_chained and sets_a_flag(command)):
        return "tested"
    return "lost"
