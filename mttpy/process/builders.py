"""Makes a bash script record each compiler or `make` that fails, wherever it stands, and changes no exit status.

A trap would miss those in pipes, `&&` lists and the background, so such commands get a function put before them.
"""

from __future__ import annotations

import itertools
import re
from collections.abc import Iterator

RECORD_VARIABLE = "MTTPY_FAILED_BUILDERS"  # names a file of lines: `lost` or `tested`, the status, the command
BUILDER = re.compile(
    r"(?:.*/)?(?:\w[\w.]*-)*(?:g?make|cmake|ninja|ld|g?cc|CC|[cg]\+\+|g?f(?:77|90|95|ortran)|ftn|(?:amd|arm)?[cf]lang"
    r"(?:\+\+)?|icp?[cx]|ifort|ifx|(?:nv|pg|xl|hip)(?:cc?|C|c\+\+|f|f77|f90|fortran)(?:_r)?"
    r"|(?:mpi|osh|shmem)i?(?:cc|CC|cxx|c\+\+|cp?x|cpc|f77|f90|f08|fc|fx|fort))(?:-[\d.]+|\.openmpi|\.mpich)?"
)
STARTER = re.compile(r"(?:.*/)?(?:env|nice|nohup|timeout|stdbuf|taskset|xargs|ccache|libtool|sudo|srun)")

# Bash leaves out the ERR trap exactly where a script tests the status: under `if`, `while`, `!`, `||` and `&&`.
FUNCTION = (
    """_mttpy_run() { local _status=0 _use=$1; shift; declare -F -- "${1-}" >/dev/null && { "$@"; return; }; """
    """"$@" || _status=$?; [ $_status = 0 ] && return; _mttpy_last="$*"; ( set +e; """
    """[ $_use = ask ] && { _use=tested; trap _use=lost ERR; false; }; """
    rf"""echo "$_use $_status ${{_mttpy_last//$'\n'/ }}" >>"${{{RECORD_VARIABLE}:-/dev/null}}"; exit 0 ) """
    """2>/dev/null; return $_status; }; export -f _mttpy_run; """
)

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
_TESTS_STATUS = re.compile(rf"{_STATEMENT}[;\s]+(?:if|case|test|\[)[^\n;]*\$\?")
_DECIDES = re.compile(r"\|\||\b(?:if|elif|while|until)\s(?!.*\b(?:then|do)\s)|&&\s*(?:export )?\w+=\S*\s*$")


def watching_builders(text: str) -> str:
    """The script with the call put in. Its lines keep their numbers."""
    parts = []
    done = 0
    for start, program in _programs(text):
        name = program[0].replace('"', "").replace("'", "")
        is_variable = _VARIABLE.fullmatch(name)
        is_definition = text[program.end() :].lstrip(" \t").startswith("(")
        assignments = text[start : program.start()]
        if is_definition or not (is_variable or BUILDER.fullmatch(name) or STARTER.fullmatch(name)):
            continue
        if not assignments:
            parts += [text[done:start], f"_mttpy_run {_use(text, start)} "]
            done = start
        elif not is_variable and _PLAIN_ASSIGNMENTS.fullmatch(assignments):  # in old bashes they outlive a function
            parts += [text[done:start], f"_mttpy_run {_use(text, start)} env "]
            done = start
    return "".join(parts) + text[done:]


def _use(text: str, start: int) -> str:
    """What becomes of the command's status, in the two cases in which bash's own answer would be wrong."""
    if _TESTS_STATUS.match(text, start):
        return "tested"
    if chain := _CHAINED.match(text, start):
        before = text[:start].rpartition("\n")[2]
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
