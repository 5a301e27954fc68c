"""The operators that arguments may use, with Perl's meaning."""

from __future__ import annotations

import math
import operator
from collections.abc import Callable
from typing import Any

from mttpy.api import ConfigError, Number, Value, Variants, as_number, as_text, check_count, check_length, is_true
from mttpy.api.values import MAX_TEXT, flatten, raw_text

Binary = Callable[[Value, Value], Value]

MAX_TOTAL_TEXT = 64 * MAX_TEXT  # characters in all variants of one value


def check_total(length: int) -> None:
    if length > MAX_TOTAL_TEXT:
        raise ConfigError(f"its variants together are longer than the limit of {MAX_TOTAL_TEXT:,} characters")


def _arithmetic(function: Callable[[Any, Any], Number]) -> Binary:
    def apply(left: Value, right: Value) -> Value:
        try:
            result = function(as_number(left), as_number(right))
        except ZeroDivisionError:
            raise ConfigError("division by zero") from None
        except (OverflowError, ValueError):
            raise ConfigError("the result of the arithmetic is too large, or not a number") from None
        return result if abs(result) < 2**63 else float(result)

    return apply


def _comparison(function: Callable[[Any, Any], bool], convert: Callable[[Value], Any]) -> Binary:
    return lambda left, right: 1 if function(convert(left), convert(right)) else ""


def _concatenate(left: Value, right: Value) -> Value:
    if not isinstance(left, list) and not isinstance(right, list):
        text = raw_text(left) + raw_text(right)
        check_length(len(text))
        return text
    heads = [raw_text(item) for item in flatten([left])]
    tails = [raw_text(item) for item in flatten([right])]
    check_count(len(heads) * len(tails))
    check_total(sum(map(len, heads)) * len(tails) + sum(map(len, tails)) * len(heads))
    combined = Variants(head + tail for head in heads for tail in tails)
    lists = [side for side in (left, right) if isinstance(side, Variants)]
    if len(lists) == 1:  # the same choices, with text added
        combined.axis = lists[0].axis
        combined.choices = lists[0].choices
    return combined


def _repeat(left: Value, right: Value) -> Value:
    text = raw_text(left)
    times = max(0, as_number(right))
    check_length(max(1, len(text)) * times)
    return text * int(times)


def negate(value: Value) -> Value:
    """`-word` is text."""
    text = as_text(value)
    if isinstance(value, str) and text[:1].isidentifier():
        return f"-{value}"
    return -as_number(value)


def integer_range(low: Value, high: Value) -> range:
    first, last = as_number(low), as_number(high)
    count = max(last - first, 0) + 1
    if not math.isfinite(first + last):
        count = math.inf
    check_count(count)
    return range(int(first), int(last) + 1)


_ORDER = {"<": "lt", ">": "gt", "<=": "le", ">=": "ge", "==": "eq", "!=": "ne"}

BINARY: dict[str, Binary] = {
    "+": _arithmetic(operator.add),
    "-": _arithmetic(operator.sub),
    "*": _arithmetic(operator.mul),
    "/": _arithmetic(operator.truediv),
    "%": _arithmetic(lambda left, right: int(left) % int(right)),
    "**": _arithmetic(math.pow),
    ".": _concatenate,
    "x": _repeat,
    **{symbol: _comparison(getattr(operator, word), as_number) for symbol, word in _ORDER.items()},
    **{word: _comparison(getattr(operator, word), as_text) for word in _ORDER.values()},
}

PREFIX: dict[str, Callable[[Value], Value]] = {
    "!": lambda value: "" if is_true(value) else 1,
    "-": negate,
    "+": lambda value: value,
}
