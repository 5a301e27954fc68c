"""Lists, loops, and the values of other keys."""

from __future__ import annotations

import itertools
import re
from collections.abc import Iterator, Sequence

from mttpy.api import (
    ConfigError,
    Evaluation,
    Value,
    Variants,
    as_text,
    check_count,
    check_length,
    flatten,
    funclet,
    is_true,
    raw_text,
)


@funclet("enumerate")
def enumerate_(*items: Value) -> Variants:
    """A list of the items. Each gives a variant of the value."""
    if len(items) == 1 and isinstance(items[0], Variants):
        return items[0]
    return Variants(flatten(items))


@funclet()
def enumerate_join(*items: Value) -> Variants:
    """A list of the items that are defined."""
    return Variants(item for item in flatten(items) if item is not None)


@funclet()
def enumerate_notempty(*items: Value) -> Variants:
    """A list of the items that are not empty."""
    return Variants(item for item in flatten(items) if raw_text(item))


@funclet()
def array_fill(count: int, item: Value) -> Variants:
    """A list of copies of one item."""
    items = flatten([item])
    check_count(count * max(1, len(items)))
    return Variants(items * count)


@funclet()
def prepend(prefix: Value, *items: Value) -> Variants:
    """A list of the items with a prefix before each, stopping at the first that is empty or 0."""
    start = raw_text(prefix)
    kept = list(itertools.takewhile(is_true, flatten(items)))
    check_length(len(start) * len(kept) // 64)
    return Variants(start + raw_text(item) for item in kept)


@funclet()
def split(text: str, index: int | None = None) -> list[str] | str | None:
    """A list of the words; or one of them, counting from 0, or back from -1. Leading space gives an empty first."""
    words = []
    if text.strip():
        words = re.split(r"\s+", text.rstrip(), flags=re.ASCII)
    if index is None:
        return words
    if -len(words) <= index < len(words):
        return words[index]
    return None


@funclet()
def stringify(*items: Value) -> str:
    """The items joined, with nothing between."""
    texts = [raw_text(item) for item in flatten(items)]
    check_length(sum(map(len, texts)))
    return "".join(texts)


@funclet()
def enumerate_ex(evaluation: Evaluation, text: Value, *names_and_values: Value) -> Variants:
    """A list from nested loops, the first outermost: the text is evaluated for each, and `&val(name)` reads a loop."""
    if len(names_and_values) % 2:
        raise ConfigError("each name needs its values")
    loops = list(zip(map(as_text, names_and_values[::2]), names_and_values[1::2], strict=True))
    results = Variants()
    for result in _loop(evaluation, raw_text(text), loops, 1):
        results += flatten([result])
        check_count(len(results))
    return results


def _loop(evaluation: Evaluation, text: str, loops: Sequence[tuple[str, Value]], outer: int) -> Iterator[Value]:
    if not loops:
        yield evaluation.expand(text)
        return
    name, values = loops[0]
    if isinstance(values, str):
        values = evaluation.expand(values)
    items = flatten([values])
    check_count(outer * len(items))
    for item in items:
        with evaluation.looping(name, item):
            yield from _loop(evaluation, text, loops[1:], outer * len(items))


@funclet()
def val(evaluation: Evaluation, name: str) -> Value:
    """The current item of a loop of `&enumerate_ex`."""
    return evaluation.loops.get(name)


@funclet()
def evaluate(evaluation: Evaluation, text: Value) -> Value:
    """Evaluate text now, even text from outside the INI. Use it only on text that you trust."""
    return evaluation.expand(as_text(text))


@funclet()
def get_ini_val(evaluation: Evaluation, section: str, key: str) -> Value:
    """The value of a key in another section; undefined if it is missing."""
    value = evaluation.lookup(section, key)
    if value is None and evaluation.scope.context.strict and not evaluation.scope.at(section).has(key):
        raise ConfigError(f"[{section}] has no key '{key}'")
    return value
