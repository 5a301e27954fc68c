"""Which shell commands are stable read-only queries: safe to ask once, and to ask in a dry run.

A command counts only if every part of it is recognised. Anything else is run each time.
"""

from __future__ import annotations

import re
from collections.abc import Mapping

# Arguments are matched with a NUL before each. In these patterns a space stands for that NUL.
_OPTIONS = r"( --?[\w-]+)*"
_WORDS = r"( [^ ]*)*"
_OWN_JOB = r"( (-h|--noheader|(-j|--jobs?=?)( ?JOB)?))*"
_FIXED_FIELDS = r"(%[.\d]*[PNDCAijuaqBZ]|[^% ])+"  # not the state, the time used or the time left
_AWK_PRINT = r'(/[^/ ]*/)?\s*\{\s*print(\s|,|\$\d+|\$NF|"[^"\\ ]*")*;?\s*\}'
_SED_REPLACE = r"s(?P<d>[/,#|:])((?!(?P=d))[^\\ ]|\\[^ ])*(?P=d)((?!(?P=d))[^\\ ]|\\[^ ])*(?P=d)[gp]*"
_VERSIONED = "gcc g++ gfortran cc clang icc icx mpicc mpirun mpiexec oshcc oshrun srun"

SOURCES = {
    "hostname": r"( -[sfdiIaA]| --(short|fqdn|long|domain))*",
    **dict.fromkeys(["uname", "arch", "nproc", "whoami", "id", "lsb_release", "mpichversion"], _OPTIONS),
    **dict.fromkeys(["ompi_info", "oshmem_info", "basename", "dirname"], _WORDS),
    **dict.fromkeys(_VERSIONED.split(), r" (--version|-V|-dumpversion|-dumpfullversion|-dumpmachine)"),
    "ofed_info": r"( -[sn])*",
    "ucx_info": r"( -[vbd])+",
    "rpm": r" (-q[ail]*|--query)( (-[ail]|--qf|--queryformat|((--qf=|--queryformat=)|(?!-))(%\{[\w:]+\}|[^% ])+))*",
    "dpkg-query": r"( (-[Wsl]|-f[^ ]*|--show|--showformat=[^ ]*|(?!-)[^ ]+))+",
    "squeue": rf"(?=.* (-j|--job)){_OWN_JOB} (-h?o ?|--format=){_FIXED_FIELDS}{_OWN_JOB}",
    "scontrol": r" show hostnames?( [^-/ ][^ ]*)?",
    "cat": r" /etc/[\w-]*[-_](release|version)",
    "echo": r"( (?!-)[^\\ ]*)*",
}
FILTERS = {  # each reads only its pipe
    **dict.fromkeys(["grep", "egrep", "fgrep"], r"( -[EFPivwxoc]+| -m ?\d+)* (?!-)[^ ]+"),
    **dict.fromkeys(["head", "tail"], r"( -[nc]? ?[-+]?\d+)?"),
    **dict.fromkeys(["sort", "uniq", "wc"], r"( -[nruVlwc]+)*"),
    "cut": r"( -d ?[^ ]| -[fcb] ?[\d,-]+| -s)+",
    "tr": _WORDS,
    "awk": rf"( -F ?[^ ]+)? {_AWK_PRINT}",
    "sed": rf"( -[nEre]+)* {_SED_REPLACE}",
}

_VARIABLE = r"\$(?:([A-Za-z_]\w*)|\{([A-Za-z_]\w*)\})"
_PART = rf"""'[^']*'|"(?:[^"\\`$]|{_VARIABLE})*"|{_VARIABLE}|[\w%@+=:,./^-]"""
_TOKEN = rf"[ \t]*(?:2>[ \t]*/dev/null(?![^\s|])|2>&1(?![^\s|])|(?P<pipe>\|)|(?P<word>(?:{_PART})++))"
_SET_BY_THE_SHELL = r"S?RANDOM|SECONDS|EPOCH\w+|BASH\w*|PPID|(OLD)?PWD|LINENO|_"


def stable_program(command: str, env: Mapping[str, str]) -> str | None:
    """The first program of a pipeline that is a stable query, or None for any other command."""
    if len(command) >= 1000:
        return None
    stages = _pipeline(command.strip(), env)
    if not stages or not all(stages):
        return None
    job = re.escape(env.get("SLURM_JOB_ID") or env.get("SLURM_JOBID") or "")
    source, *filters = stages
    if _is_known(source, SOURCES, job) and all(_is_known(stage, FILTERS, job) for stage in filters):
        return source[0]
    return None


def _is_known(stage: list[str], patterns: Mapping[str, str], job: str) -> bool:
    program, *arguments = stage
    pattern = patterns.get(program.rpartition("/")[2])
    if pattern is None or "=" in program:
        return False
    pattern = pattern.replace(" ", "\0").replace("JOB", job)
    return re.fullmatch(pattern, "".join(f"\0{word}" for word in arguments)) is not None


def _pipeline(command: str, env: Mapping[str, str]) -> list[list[str]] | None:
    """The words of each stage as the shell will see them; None if it uses any other syntax."""
    stages: list[list[str]] = [[]]
    token = re.compile(_TOKEN, re.ASCII)
    position = 0
    while position < len(command):
        match = token.match(command, position)
        if match is None:
            return None
        position = match.end()
        if match["pipe"]:
            stages.append([])
        elif match["word"]:
            word = _unquote(match["word"], env)
            if word is None:
                return None
            if word or match["word"][0] != "$":
                stages[-1].append(word)
    return stages


def _unquote(word: str, env: Mapping[str, str]) -> str | None:
    text = ""
    for part in re.findall(r"""'[^']*'|"[^"]*"|[^'"]+""", word):
        if part[0] == "'":
            text += part[1:-1]
            continue
        for name in map("".join, re.findall(_VARIABLE, part)):
            if re.fullmatch(_SET_BY_THE_SHELL, name):
                return None
            # Unquoted, a value with spaces or wildcards would become other words, or file names.
            if part[0] != '"' and re.search(r"[\s*?]", env.get(name, "")):
                return None
        text += re.sub(_VARIABLE, lambda match: env.get(match[1] or match[2], ""), part.strip('"'))
    return text
