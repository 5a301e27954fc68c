"""How to start a test whose suite gives its whole command.

The INI's launcher takes the place of `mpiexec -n N`. Any other command runs once, as it is written.
"""

from __future__ import annotations

import itertools
import os
import re
from collections.abc import Sequence
from typing import NamedTuple

from mttpy.api import Scope

from .own_runner import as_argv

LAUNCHER = re.compile(r"(mpiexec|mpirun|oshrun|srun)(\.\S*)?")

_COUNT_FLAGS = ("-n", "-np", "--np", "--n", "--ntasks")
_LAUNCHERS_BUSINESS = ("--oversubscribe", "-oversubscribe", "--allow-run-as-root")
_QUOTABLE_WORD = re.compile(r'[^"$`\\\n]+')  # within double quotes, a shell and `exec` read it alike


class Start(NamedTuple):
    executable: str
    arguments: str
    np: int
    direct: bool


def start_of(scope: Scope, command: Sequence[str]) -> Start:
    ranks = ranks_in(command)
    program = _launched_program(command)
    if ranks and program and "mpi_details" in scope.context.sections:
        return Start(executable=program[0], arguments=as_argv(program[1:]), np=ranks, direct=False)
    return Start(executable=command[0], arguments=as_argv(command[1:]), np=max(ranks, 1), direct=True)


def ranks_in(command: Sequence[str]) -> int:
    """How many the command asks for; 0 if it does not show. A script of the project's own may take `-np`."""
    flags: Sequence[str] = ("-np",)
    for word, following in itertools.pairwise(command):
        if LAUNCHER.fullmatch(os.path.basename(word)):
            flags = _COUNT_FLAGS
        elif word in flags and following.isdecimal():
            return int(following)
    return 0


def _launched_program(command: Sequence[str]) -> Sequence[str]:
    """What follows `mpiexec -n N`. Nothing if another launcher might not do the same with it."""
    if not LAUNCHER.fullmatch(os.path.basename(command[0])) or ":" in command:
        return ()
    words = list(command[1:])
    while words and words[0].startswith("-"):
        if words[0] in _COUNT_FLAGS:
            del words[:2]
        elif words[0] in _LAUNCHERS_BUSINESS:
            del words[0]
        else:
            return ()
    if not all(map(_QUOTABLE_WORD.fullmatch, words)):
        return ()
    return words
