"""Figures of any program, found by regular expressions.

Each named group of `regex_pattern` is a figure of that name, except `size` (bytes, or with k, M or G), `unit`, and
`name`, which names the group `value`.
"""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator
from functools import partial
from typing import Annotated, Literal

from mttpy.api import Failed, Findings, Keys, Metric, MttError, Result, Step, hookimpl, key, parse_names, parse_size

from .figures import NOT_FINITE, are_numbers, direction, measure, output_of
from .keys import parse_patterns
from .logs import quoted

BENCHMARK = True

_LABELS = ("size", "unit", "name")
_NOT_FINITE = re.compile(rf"(?<![\w.])(?<!\w-){NOT_FINITE}(?:\(\w*\))?(?P<tail>(?:[^\W\d][\w/]*)?)(?!\w)")


def _parse_figures(text: str) -> tuple[re.Pattern[str], ...]:
    patterns = parse_patterns(text)
    for pattern in patterns:
        if not set(pattern.groupindex).difference(_LABELS):
            raise ValueError(f"'{pattern.pattern}' has no named group for a figure, such as (?P<latency>[0-9.]+)")
    return patterns


def _parse_units(text: str) -> dict[str, str]:
    units = {}
    for item in parse_names(text):
        name, _, unit = item.rpartition("=")
        units[name.strip()] = unit.strip()
    return units


class RegexKeys(Keys):
    regex_pattern: Annotated[tuple[re.Pattern[str], ...], _parse_figures] = key(
        "Regular expressions with named groups, one a line. Each is tried on each line of the output.", strict=True
    )
    regex_unit: Annotated[dict[str, str], _parse_units] | None = key(
        "The figures' unit, or a list such as `latency=us, bandwidth=MB/s`.", strict=True, default=None
    )
    regex_better: Literal["lower", "higher"] | None = key(
        "Which way is better. By default lower for times and higher for rates.", strict=True, default=None
    )


@hookimpl
def mtt_test_analyze(step: Step, keys: RegexKeys, result: Result) -> Findings | None:
    return measure(step, result, "matching", figures(output_of(result), keys))


def figures(lines: Iterable[str], keys: RegexKeys) -> Iterator[Metric]:
    for line in lines:
        for pattern in keys.regex_pattern:
            if _misses_a_figure(pattern, line):
                raise Failed(f"impossible figure: {quoted(line)}")
            for match in pattern.finditer(line):
                try:
                    yield from _figures(match.groupdict(), keys)
                except ValueError as error:
                    raise MttError(f"regex_pattern matched '{quoted(line)}': {error}") from None


def _misses_a_figure(pattern: re.Pattern[str], line: str) -> bool:
    """A pattern that is written for digits would pass over `nan` or `inf` in their place."""
    if not _NOT_FINITE.search(line):
        return False

    def as_number(digits: str, word: re.Match[str]) -> str:
        """Letters after it must be a unit, or a word of the pattern: `nanus` is a figure, and `info` is not."""
        tail = word["tail"]
        if not tail or direction(tail) or re.search(rf"[)*?|]{tail}\b", pattern.pattern):
            return digits + tail
        return word[0]

    found = len(pattern.findall(line))
    lines = (_NOT_FINITE.sub(partial(as_number, digits), line) for digits in ("1", "1.0"))
    return any(len(pattern.findall(each)) > found for each in lines)


def _figures(groups: dict[str, str | None], keys: RegexKeys) -> Iterator[Metric]:
    units = keys.regex_unit or {}
    size, stated_unit, label = (groups.pop(name, None) for name in _LABELS)
    for group, text in groups.items():
        if text is None:
            continue
        if not are_numbers([text.strip()]):
            raise ValueError(f"'{text}' is not a number")
        name = _name(label, group)
        unit = stated_unit or units.get(name) or units.get(group) or units.get("", "")
        yield Metric(
            name=name,
            value=float(text),
            unit=unit,
            size=parse_size(size) if size else None,
            better=keys.regex_better or direction(unit),
        )


def _name(label: str | None, group: str) -> str:
    if not label:
        return group
    if group == "value":
        return label
    return f"{label} {group}"
