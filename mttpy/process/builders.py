"""Makes a bash script record each compiler or `make` that fails, wherever it stands, and changes no exit status.

A trap would miss those in pipes, `&&` lists and the background, so such commands get a function put before them.
It also marks where the output of a make or script starts and ends, unless its status is tested.
"""

from __future__ import annotations

import itertools
import re
from collections.abc import Iterator

# Names a file of lines: `lost`, `tested` or `skipped`, the status, the command; or `ran`, two times, the command.
RECORD_VARIABLE = "MTTPY_FAILED_BUILDERS"
START = "[start]"
END = "[end]"
BUILDER = re.compile(
    r"(?:.*/)?(?:\w[\w.]*-)*(?:g?make|cmake|ninja|ld|g?cc|CC|[cg]\+\+|g?f(?:77|90|95|ortran)|ftn|(?:amd|arm)?[cf]lang"
    r"(?:\+\+)?|icp?[cx]|ifort|ifx|(?:nv|pg|xl|hip)(?:cc?|C|c\+\+|f|f77|f90|fortran)(?:_r)?"
    r"|(?:mpi|osh|shmem)i?(?:cc|CC|cxx|c\+\+|cp?x|cpc|f77|f90|f08|fc|fx|fort))(?:-[\d.]+|\.openmpi|\.mpich)?"
)
STARTER = re.compile(r"(?:.*/)?(?:command|env|nice|nohup|timeout|stdbuf|taskset|xargs|ccache|libtool|sudo|srun)")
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

_PARENTHESES = r"\((?:[^()]|\((?:[^()]|\([^()]*\))*\))*\)"
_TOKEN = re.compile(
    rf"""(?P<blank>[ \t]+|\\\n|\#.*)
    |<<-?[ \t]*(?P<document>[^\s<;&|()>]+)
    |(?P<redirection>\d*(?:<<<|&>>?|[<>]&|>[>|]?|<))
    |(?P<word>\[\[\s[\s\S]*?\s\]\]|(?=\(\(){_PARENTHESES}
        |(?:[$=@?*+]{_PARENTHESES}|\$\{{[^}}]*\}}|\$'(?:\\.|[^'\\])*'|'[^']*'|`[^`]*`|\\[\s\S]
        |"(?:\${_PARENTHESES}|\\[\s\S]|[^"\\])*+"|[^\s;&|()<>])+)
    |;;&?|;&|[\s\S]""",
    re.VERBOSE,
)
_BEFORE_A_COMMAND = ("if", "then", "elif", "else", "while", "until", "do", "!", "{", "time", "-p")
_VARIABLE = re.compile(r"\$(?:\w+|[@*]|\{[^+]*\})")
_ASSIGNMENT = re.compile(r"\w+\+?=")
_PLAIN_ASSIGNMENTS = re.compile(r"""(?:\w+=(?:[\w./:,+=-]|"[^"]*"|'[^']*')*+(?:\s|\\\n)+)+""")  # the same as words
_STATEMENT = r"(?:\\\n|(?<=[&|])\n|[^\n;])*"
_CHAINED = re.compile(rf"{_STATEMENT}&&")
_EXPANSION = re.compile(r""" "[^"]*" | '[^']*' | (\$\w+|\$\{[^}]*\}|\$\([^()]*\)) """, re.VERBOSE)
_TEST = r"(?:\b(?:if|case|test|exit|return)\b|\[)[^\n;]*"
_TESTS_STATUS = re.compile(rf"{_STATEMENT}[;\s]+(?:(?={_TEST}\$\?)|(\w+)=\$\?[\s\S]*{_TEST}\$\{{?\1\b)")
_DECIDES = re.compile(r"\|\||\b(?:if|elif|while|until)\s(?!.*\b(?:then|do)\s)|&&\s*(?:export )?\w+=\S*\s*$")
_PIPED = re.compile(rf"(?:\\\n|;\s*\}}|[^\n;|])*\|(?!\|)(?!{_STATEMENT}(?:grep|(?:;.*)?\|\|\s*(?:true|:|echo)))")
_TESTS_PIPE = re.compile(rf"{_STATEMENT}[;\s]+[^\n;]*PIPESTATUS")
_CONTINUED = re.compile(r"(&&|\|\||\\|\bif)[ \t]*\n")
_IN_BACKGROUND = re.compile(r"""(?:'[^']*'|"[^"]*"|\\\n|[<>]&|&>|[^\n;&])*+&(?!&)""")
_PREPARES = re.compile(r"cd|pushd|.*/configure")
_THEN_BUILDS = re.compile(rf"{_STATEMENT}&&\s*([^\s;)]+)(?! \w*clean\b)")


def watching_builders(text: str) -> str:
    """The script with the call put in. Its lines keep their numbers."""
    parts = []
    done = 0
    for start, program in _programs(text):
        name = program[0].replace('"', "").replace("'", "")
        is_definition = text[program.end() :].lstrip(" \t").startswith("(")
        mode = _mode(text, start, name)
        if is_definition or not mode:
            continue
        assignments = _EXPANSION.sub(_quoted, text[start : program.start()])
        if not assignments:
            parts += [text[done:start], f"_mttpy_run {mode} "]
            done = start
        elif _is_a_file(text, name) and _PLAIN_ASSIGNMENTS.fullmatch(assignments):
            parts += [text[done:start], f"_mttpy_run {mode} env {assignments}"]  # in old bashes they outlive a function
            done = program.start()
    return "".join(parts) + text[done:]


def _is_a_file(text: str, name: str) -> bool:
    """Can `env` start it? `build_one` may be a function from a file that the script has sourced."""
    if name == "command" or _VARIABLE.fullmatch(name) or re.search(rf"\b{re.escape(name)}\s*\(\)", text):
        return False
    return "/" in name or name in ("sh", "bash") or bool(BUILDER.fullmatch(name) or STARTER.fullmatch(name))


def _quoted(match: re.Match[str]) -> str:
    if match[1]:
        return f'"{match[1]}"'
    return match[0]


def _mode(text: str, start: int, name: str) -> str:
    """The function's first argument, which ends in `+` if compilers may run further down. Nothing for `rm` or `cp`."""
    if _PREPARES.fullmatch(name):
        follower = _THEN_BUILDS.match(text, start)
        if follower and BUILDER.fullmatch(follower[1]) and _use(text, start) == "lost":
            return "skipped"
        return ""
    if _IN_BACKGROUND.match(text, start) and not BUILDER.fullmatch(name):  # `kill $!` must reach a helper itself
        return ""
    starts_another = _VARIABLE.fullmatch(name) or STARTER.fullmatch(name)
    words = [name]
    if starts_another:
        words += text[start:].partition("\n")[0].split()[:4]
    if any(MAKE.fullmatch(word) or _SCRIPT.fullmatch(word) for word in words):
        return _use(text, start) + "+"
    if starts_another or BUILDER.fullmatch(name):
        return _use(text, start)
    return ""


def _use(text: str, start: int) -> str:
    """What becomes of the command's status, in the cases in which bash's own answer would be wrong."""
    if _TESTS_PIPE.match(text, start):
        return "tested"
    if _PIPED.match(text, start) and "pipefail" not in text[:start]:  # a test sees only the pipe's last command
        return "lost"
    if _TESTS_STATUS.match(text, start):
        return "tested"
    if chain := _CHAINED.match(text, start):
        before = _CONTINUED.sub(r"\1 ", text[:start]).rpartition("\n")[2]
        after = text[chain.end() :].lstrip().partition("\n")[0]
        if not _DECIDES.search(before) and not _DECIDES.search(chain[0] + after):
            return "lost"
    return "ask"


def _programs(text: str) -> Iterator[tuple[int, re.Match[str]]]:
    """For each simple command, where it starts, and its first word after any assignments."""
    expected = "program"
    assignments: list[int] = []
    for previous, token in itertools.pairwise([None, *_tokens(text)]):
        if token is None or (previous and previous["redirection"]):
            continue
        word = token[0]
        if word in (";;", ";&", ";;&") or (expected, word) == ("in", "in"):
            expected = "pattern"
        elif expected == "pattern":
            expected = {")": "program", "esac": "argument"}.get(word, expected)
            assignments = []
        elif (token.lastgroup is None and expected != "in") or (expected, word) == ("name", "{"):
            expected = "program"
            assignments = []
        elif expected == "program" and token["word"] and _ASSIGNMENT.match(word):
            assignments.append(token.start())
        elif expected == "program" and token["word"] and word not in _BEFORE_A_COMMAND:
            yield min(assignments, default=token.start()), token
            expected = {"case": "in", "function": "name"}.get(word, "argument")


def _tokens(text: str) -> Iterator[re.Match[str]]:
    """Without blanks, comments and the text of here-documents."""
    position = 0
    terminators = []
    while token := _TOKEN.match(text, position):
        position = token.end()
        if token["document"]:
            terminators.append(re.sub(r"""["'\\]""", "", token["document"]))
        elif not token["blank"]:
            yield token
        while terminators and token[0] == "\n":
            end = re.compile(rf"^\t*{re.escape(terminators.pop(0))}\n|\Z", re.MULTILINE).search(text, position)
            assert end
            position = end.end()
