"""Types of the keys that hold regular expressions."""

from __future__ import annotations

import re
from typing import Annotated

from mttpy.api import Keys, key, parse_lines


def parse_pattern(text: str) -> re.Pattern[str]:
    try:
        return re.compile(text.strip())
    except re.error as error:
        raise ValueError(f"'{text}' is not a regular expression: {error}") from None


def parse_patterns(text: str) -> tuple[re.Pattern[str], ...]:
    return tuple(map(parse_pattern, parse_lines(text)))


def parse_labelled(text: str) -> tuple[tuple[str, re.Pattern[str]], ...]:
    """Lines of one word and a regular expression."""
    pairs = [line.split(None, 1) for line in parse_lines(text)]
    for pair in pairs:
        if len(pair) < 2:
            raise ValueError(f"expected a regular expression after '{pair[0]}'")
    return tuple((word, parse_pattern(pattern)) for word, pattern in pairs)


Pattern = Annotated[re.Pattern[str], parse_pattern]
Patterns = Annotated[tuple[re.Pattern[str], ...], parse_patterns]
Labelled = Annotated[tuple[tuple[str, re.Pattern[str]], ...], parse_labelled]


class AllowKeys(Keys):
    allowed_output: Patterns = key(
        "Regular expressions, one a line, for lines that fail nothing.", strict=True, default=()
    )

    def allows(self, line: str) -> bool:
        return any(pattern.search(line) for pattern in self.allowed_output)
