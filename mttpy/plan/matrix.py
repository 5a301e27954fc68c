"""A section's `matrix`: one cell for each combination of its axes."""

from __future__ import annotations

import itertools
import math
import shlex

from mttpy.api import Choices, ConfigError, Scope, did_you_mean, parse_lines, parse_names

MAX_CELLS = 10_000


def cells(scope: Scope) -> list[Choices]:
    """One empty cell for a section without a matrix."""
    axes = {axis: _values(scope, axis) for axis in parse_names(scope.get("matrix").lower())}
    if (count := math.prod(map(len, axes.values()))) > MAX_CELLS:
        raise ConfigError(f"the matrix has {count:,} cells; the limit is {MAX_CELLS:,}", scope.origin("matrix"))
    excluded = [_exclusion(scope, line, axes) for line in parse_lines(scope.get("matrix_exclude"))]
    every = (tuple(zip(axes, values, strict=True)) for values in itertools.product(*axes.values()))
    return [cell for cell in every if not any(exclusion.issubset(cell) for exclusion in excluded)]


def _values(scope: Scope, axis: str) -> list[str]:
    if not scope.has(axis):
        message = f"the matrix axis '{axis}' is not a key of [{scope.section}]{did_you_mean(axis, scope.keys())}"
        raise ConfigError(message, scope.origin("matrix"))
    # Without the value that an input gave this axis: the section's own list must be able to rule that out.
    scope = scope.replace(variables={name: text for name, text in scope.context.variables.items() if name != axis})
    return list(dict.fromkeys(variant.text.strip() for variant in scope.variants(axis)))


def _exclusion(scope: Scope, line: str, axes: dict[str, list[str]]) -> set[tuple[str, str]]:
    origin = scope.origin("matrix_exclude")
    try:
        words = [word.partition("=") for word in shlex.split(line)]
    except ValueError as error:
        raise ConfigError(f"matrix_exclude: {error}", origin) from None
    for axis, equals, _ in words:
        if not equals or axis.lower() not in axes:
            message = f"matrix_exclude: expected AXIS=VALUE for an axis of the matrix, not '{axis}'"
            raise ConfigError(message + did_you_mean(axis, axes), origin)
    return {(axis.lower(), value) for axis, _, value in words}
