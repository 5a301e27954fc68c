"""Keep a step's output as `@name@` variables for the sections that need it."""

from __future__ import annotations

import re
from collections.abc import Callable
from typing import Annotated

from mttpy.api import PASSES, Failed, Job, Keys, Result, Step, hookimpl, key, parse_lines

from ..analyze.keys import parse_pattern
from ..analyze.logs import read_lines
from .common import failed

STDOUT_ONLY = True

_LONGEST = 2**16

Captures = dict[str, re.Pattern[str] | None]


def _parse_captures(text: str) -> Captures:
    captures: Captures = {}
    for line in parse_lines(text):
        name, *pattern = line.split(None, 1)
        if not re.fullmatch(r"\w+", name):
            raise ValueError(f"a variable's name has only letters, digits and _, unlike '{name}'")
        captures[name.lower()] = parse_pattern(pattern[0]) if pattern else None
    return captures


class CaptureKeys(Keys):
    capture: Annotated[Captures, _parse_captures] | None = key(
        "Lines `NAME`, for the whole of stdout, or `NAME REGEX`, for its first match (or that match's first group).",
        default=None,
    )


@hookimpl
def mtt_around_job(step: Step, keys: CaptureKeys, job: Job, run: Callable[[Step], Result]) -> Result:
    result = run(step)
    log = result.log and str(step.context.runner.as_printed(result.log))
    for name, pattern in (keys.capture or {}).items():
        try:
            value = _first_match(log, pattern) if pattern else _whole(log)
            result = result._replace(variables={**result.variables, name: value.replace("\0", "")})
        except Failed as failure:
            if result.status in PASSES:
                result = failed(result, f"cannot capture {name}: {failure}")
    return result


def _whole(log: str | None) -> str:
    text = ""
    for line in read_lines(log):
        text += line + "\n"
        if len(text) > _LONGEST:
            raise Failed(f"the output is longer than {_LONGEST:,} characters")
    return text.strip()


def _first_match(log: str | None, pattern: re.Pattern[str]) -> str:
    for line in read_lines(log):
        if match := pattern.search(line):
            group = 1 if pattern.groups else 0
            return match[group] or ""
    raise Failed(f"no line of output matches '{pattern.pattern}'")
