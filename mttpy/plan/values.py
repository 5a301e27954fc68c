"""Reading single values that no key class can read at once, because each is evaluated at its own moment."""

from __future__ import annotations

from collections.abc import Callable
from typing import TypeVar

from mttpy.api import ConfigError, Scope, Section, parse_names, parse_switch
from mttpy.config.conditions import stray_text

from .keys import CONDITIONS

T = TypeVar("T")


def convert(scope: Scope, key: str, text: str, parse: Callable[[str], T]) -> T:
    try:
        return parse(text)
    except ValueError as error:
        raise ConfigError(f"[{scope.section}] {key} = {text.strip()[:60]!r}: {error}", scope.origin(key)) from None


def switch(scope: Scope, key: str) -> bool:
    return convert(scope, key, scope.get(key), parse_switch)


def check_condition(section: Section, key: str) -> None:
    """Refuse a key such as `pass` that would always be true."""
    stray = stray_text(section, key)
    origin = section.entries[key].origin
    if key == "when":
        if stray and stray.lower() not in CONDITIONS:
            raise ConfigError(
                f"when = {section[key].strip()[:40]}: expected {', '.join(CONDITIONS)} or a funclet", origin
            )
    elif stray:
        raise ConfigError(f"{key} is neither true nor false: it has {stray[:40]!r} outside its calls", origin)


def own_key(scope: Scope, prefix: str, key: str) -> str:
    """The name under which a test's group sets a key, or else the plain one."""
    if prefix and scope.has(prefix + key):
        return prefix + key
    return key


def names_in(scope: Scope, key: str) -> tuple[str, ...]:
    return parse_names(scope.get(key))
