"""One finding."""

from __future__ import annotations

from collections.abc import Iterable
from typing import NamedTuple

from mttpy.api import ConfigError, MttError, Origin, did_you_mean


class Problem(NamedTuple):
    origin: Origin
    message: str
    section: str = ""  # the one that it breaks, as written; empty if it concerns the whole file
    is_error: bool = True
    in_skipped_section: bool = False
    kind: type[MttError] = ConfigError

    @classmethod
    def of(cls, error: MttError, origin: Origin, section: str = "") -> Problem:
        """`origin` counts if the error has none."""
        return cls(error.origin or origin, error.message, section, kind=type(error))

    def __str__(self) -> str:
        return f"{self.origin}: {self.message}"


def warning(origin: Origin, message: str) -> Problem:
    return Problem(origin, message, is_error=False)


def typo_hint(word: str, choices: Iterable[str]) -> str:
    """`did_you_mean`, but only where a letter or two is wrong. It is quick to find nothing."""
    word = word.lower()
    if len(word) <= 2:
        return ""
    letters = set(word)
    alike = [each for each in choices if abs(len(each) - len(word)) <= 2 and len(letters ^ set(each)) <= 3]
    alike = [each for each in alike if 0 < _differing_letters(word, each) <= _most_typos(each)]
    if not alike:
        return ""
    return did_you_mean(word, alike, cutoff=0.5)


def _most_typos(word: str) -> int:
    if len(word) < 7:
        return 1
    return 2


def _differing_letters(left: str, right: str) -> int:
    import difflib

    shared = sum(block.size for block in difflib.SequenceMatcher(None, left, right).get_matching_blocks())
    return max(len(left), len(right)) - shared
