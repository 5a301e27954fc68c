"""Reading single values that no key class can read at once, because each is evaluated at its own moment."""

from __future__ import annotations

from collections.abc import Callable
from typing import TypeVar

from mttpy.api import ConfigError, Scope, parse_names, parse_switch

T = TypeVar("T")


def convert(scope: Scope, key: str, text: str, parse: Callable[[str], T]) -> T:
    try:
        return parse(text)
    except ValueError as error:
        raise ConfigError(f"[{scope.section}] {key} = {text.strip()[:60]!r}: {error}", scope.origin(key)) from None


def switch(scope: Scope, key: str, text: str | None = None) -> bool:
    return convert(scope, key, scope.get(key) if text is None else text, parse_switch)


def is_true(text: str) -> bool:
    """A condition's answer. Stray spaces and the words for no do not make a false answer true."""
    return text.strip().lower() not in ("", "0", "no", "false", "off")


def own_key(scope: Scope, prefix: str, key: str) -> str:
    """The name under which a test's group sets a key, or else the plain one."""
    return prefix + key if prefix and scope.has(prefix + key) else key


def names_in(scope: Scope, key: str) -> tuple[str, ...]:
    return parse_names(scope.get(key)) if scope.has(key) else ()
