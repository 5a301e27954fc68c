"""`key=value` arguments and `MTT_OPT_*` variables."""

from __future__ import annotations

import re
import shlex
from collections.abc import Iterator, Mapping, Sequence

from mttpy.api import ConfigError, Origin, Override

_PHASE = re.compile(r"(test|mpi)_(run|build|get|install|details)_")


def parse_overrides(arguments: Sequence[str], environ: Mapping[str, str]) -> Sequence[Override]:
    """The overrides in the order in which they apply."""
    overrides = [_from_word(word) for argument in arguments for word in _assignments(argument)]
    for name in sorted(name for name in environ if name.startswith("MTT_OPT_")):
        section, separator, key = name.removeprefix("MTT_OPT_").partition("__")
        if separator and key:
            origin = Origin(f"environment variable {name}")
            pattern = _pattern(_PHASE.sub(r"\1 \2: ", section.lower()), origin)
            overrides.append(Override(key.lower(), environ[name], pattern, origin))
    return overrides


def _assignments(argument: str) -> Iterator[str]:
    try:
        words = shlex.split(argument)
    except ValueError as error:
        message = f"{str(error).lower()}; an override is split as a shell would, so write \\' for an apostrophe"
        raise ConfigError(message, Origin(f"override {argument.partition('=')[0]}")) from None
    current: list[str] = []
    for word in words:
        if current and "=" in word and not word.startswith("-"):
            yield " ".join(current)
            current = []
        current.append(word)
    if current:
        yield " ".join(current)


def _from_word(word: str) -> Override:
    target, equals, value = word.partition("=")
    if ":" in target:
        patterns, key = target.split(":", 1)
    else:
        patterns, key = "", target
    if not equals or not key.strip():
        message = f"'{target}' is not an override: expected KEY=VALUE or SECTION_PATTERN:KEY=VALUE"
        if ":" in word:
            message += " (in a pattern, write . for a space or colon)"
        raise ConfigError(message)
    origin = Origin(f"override {target}")  # without the value, which may be a secret
    return Override(key.strip().lower(), value, _pattern(patterns, origin), origin)


def _pattern(patterns: str, origin: Origin) -> re.Pattern[str] | None:
    if not patterns:
        return None
    parts = patterns.split(",")
    try:
        return re.compile(f"{'.*'.join(parts)}|{'.*'.join(reversed(parts))}", re.IGNORECASE)
    except (re.error, OverflowError) as error:
        raise ConfigError(f"'{patterns}' is not a regular expression: {error}", origin) from None
