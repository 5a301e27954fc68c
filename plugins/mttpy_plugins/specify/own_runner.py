"""What the modules that stand in for a suite's own runner share."""

from __future__ import annotations

import re
import shlex
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from pathlib import Path

from mttpy.api import EMPTY, Cancelled, Command, MttError, Result, Scope, one_line

from ..analyze.logs import read_lines

_LISTING_TIME = 600
_SPECIAL_IN_DOUBLE_QUOTES = re.compile(r'["$`]|\\(\\|$)')


def ask(scope: Scope, what: str, argv: Sequence[str], folder: Path, env: Mapping[str, str] = EMPTY) -> str:
    """The output, stderr included, of a command that lists tests. `what` names it in an error."""
    context = scope.context
    ended = context.runner.run(Command(tuple(argv), folder, {**context.env, **env}, timeout=_LISTING_TIME))
    if ended.cancelled:
        raise Cancelled("the run was stopped")
    if ended.ok and not ended.dropped:
        return ended.output
    problem = ended.describe()
    if ended.dropped:
        problem = "its output outgrew max_log_size"
    elif last_lines := ended.output.strip().splitlines()[-3:]:
        problem += ": " + one_line(context.runner.redact(" ".join(last_lines)), 400)
    raise MttError(f"cannot list the tests: {what} in {folder}: {problem}", scope.origin("specify_module"))


def as_argv(words: Iterable[str]) -> str:
    return " ".join(map(_quoted, words))


def _quoted(word: str) -> str:
    """In double quotes where they will do: an `exec` that is not a script knows no others."""
    for_a_shell = shlex.quote(word)
    if for_a_shell == word or _SPECIAL_IN_DOUBLE_QUOTES.search(word):
        return for_a_shell
    return f'"{word}"'


def printed_lines(result: Result) -> Iterator[str]:
    """Those of stdout and stderr, also if they are kept apart."""
    yield from read_lines(result.log)
    yield from read_lines(result.files.get("stderr"))


def unless_built(program: Path) -> Callable[[], str]:
    """An obstacle, so that no namesake at the top of the build runs in its place."""
    return lambda: "" if program.is_file() else f"{program} does not exist"
