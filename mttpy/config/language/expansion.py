"""What a value expands to, and the names of its axes."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from typing import overload

from mttpy.api import Choices, Variant

_NUMBERED = re.compile(r"\.\d+\Z")


def label(row: Choices) -> Choices:
    """Number the axes that share a name: `argv.1`, `argv.2`."""
    if len(row) < 2 or len(dict(row)) == len(row):
        return row
    names = [name for name, _ in row]
    labelled = []
    for index, (name, item) in enumerate(row):
        if names.count(name) > 1:
            number = names[: index + 1].count(name)
            name = f"{name}.{number}"
        labelled.append((name, item))
    return tuple(labelled)


def unlabel(choices: Choices) -> Choices:
    return tuple((_NUMBERED.sub("", name), item) for name, item in choices)


def follow(pins: Choices, row: Choices) -> Choices | None:
    """The pinned choices that remain after those in `row`, or None if `row` chooses otherwise."""
    for name, item in row:
        for index, (pinned_name, pinned_item) in enumerate(pins):
            if pinned_name == name:
                if pinned_item != item:
                    return None
                pins = pins[:index] + pins[index + 1 :]
                break
    return pins


class Expansion(Sequence[Variant]):
    """The variants of a value. Each `Variant` is made on request: those who want only `texts` do not pay for it."""

    __slots__ = ("_rows", "texts", "volatile")

    def __init__(self, texts: list[str], rows: Sequence[Choices], volatile: bool) -> None:
        self.texts = texts
        self.volatile = volatile
        self._rows = rows

    def __len__(self) -> int:
        return len(self.texts)

    def __iter__(self) -> Iterator[Variant]:
        for text, row in zip(self.texts, self._rows, strict=True):
            yield Variant(text, label(row), self.volatile)

    @overload
    def __getitem__(self, index: int) -> Variant: ...

    @overload
    def __getitem__(self, index: slice) -> Sequence[Variant]: ...

    def __getitem__(self, index: int | slice) -> Variant | Sequence[Variant]:
        if isinstance(index, slice):
            return Expansion(self.texts[index], self._rows[index], self.volatile)
        return Variant(self.texts[index], label(self._rows[index]), self.volatile)
