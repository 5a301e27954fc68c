"""Reading single values that no key class can read at once, because each is evaluated at its own moment."""

from __future__ import annotations

import re
from collections.abc import Callable
from typing import TypeVar

from mttpy.api import ConfigError, Scope, parse_names, parse_switch

T = TypeVar("T")

_SLIP = r"(\s*\)+)?(\s*[#;].*)?"
_FALSE = re.compile(rf"|(0|no|false|off){_SLIP}", re.IGNORECASE | re.DOTALL)
_TRUE = re.compile(rf"(-?[\d.]+|yes|true|on){_SLIP}", re.IGNORECASE | re.DOTALL)
_QUOTED_OR_VARIABLE = re.compile(r"""\"(?:[^"\\]|\\.)*"|'(?:[^'\\]|\\.)*'|@!?\w+@""", re.DOTALL)
_INNERMOST_CALL = re.compile(r"(&\s*[\w:]+\s*)?\([^()]*(\)|$)")


def convert(scope: Scope, key: str, text: str, parse: Callable[[str], T]) -> T:
    try:
        return parse(text)
    except ValueError as error:
        raise ConfigError(f"[{scope.section}] {key} = {text.strip()[:60]!r}: {error}", scope.origin(key)) from None


def switch(scope: Scope, key: str, text: str | None = None) -> bool:
    return convert(scope, key, scope.get(key) if text is None else text, parse_switch)


def means_yes(text: str) -> bool:
    """A condition's answer. Stray spaces, one `)` too many or a comment do not make a false answer true."""
    return not _FALSE.fullmatch(text.strip())


def condition(scope: Scope, key: str, written: str) -> bool:
    """The answer of a key such as `pass`, whose unevaluated text is `written`. Any text that a funclet gives is true,
    but not text beside the calls: `&test_wexitstatus() == 0` would pass everything."""
    answer = scope.get(key).strip()
    if means_yes(answer) and not _TRUE.fullmatch(answer) and _beside_calls(written):
        message = f"{key} gives {answer[:60]!r}, which is neither true nor false; write it with &eq, &and and the like"
        raise ConfigError(message, scope.origin(key))
    return means_yes(answer)


def _beside_calls(text: str) -> str:
    text, count = _QUOTED_OR_VARIABLE.sub("", text), 1
    while count:
        text, count = _INNERMOST_CALL.subn("", text)
    return text.strip()


def own_key(scope: Scope, prefix: str, key: str) -> str:
    """The name under which a test's group sets a key, or else the plain one."""
    return prefix + key if prefix and scope.has(prefix + key) else key


def names_in(scope: Scope, key: str) -> tuple[str, ...]:
    return parse_names(scope.get(key)) if scope.has(key) else ()
