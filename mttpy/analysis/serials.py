"""Telling a job number from a setting by what it does: it is new in every run, and does not return."""

import re
from collections import Counter, defaultdict
from collections.abc import Collection, Hashable, Sequence
from itertools import groupby
from typing import NamedTuple

_NUMBERED = re.compile(r"(?<![^\W_])[^\W\d_]*\d[^\W_]*")  # a word with a digit in it
_ENOUGH = 5  # so many new values make a serial, and so many runs with one value make a set-up


class Use(NamedTuple):
    """A setting in one run."""

    text: str
    command: Hashable  # equal for runs that repeat each other
    passed: bool


class Serials:
    """Each numbered word of a setting is judged apart, as `-m 1024 -o out-77` holds both a size and a job number."""

    def __init__(self, uses: Sequence[Use]) -> None:
        """`uses` are in the order of their runs."""
        places: dict[tuple[str, int], list[Use]] = defaultdict(list)
        for use in uses:
            for place, word in _words(use.text).items():
                places[place].append(use._replace(text=word))
        self._settled = {place: _settled(words) for place, words in places.items()}
        self._serial = {place for place, words in places.items() if _is_serial(words, self._settled[place])}

    def without(self, text: str) -> tuple[str, list[str]]:
        """What is left of a setting: its shape, and the numbered words that last."""
        words = [
            "" if place in self._serial and word not in self._settled[place] else word
            for place, word in _words(text).items()
        ]
        return _NUMBERED.sub("0", text), words


def are_sizes(numbers: Collection[int]) -> bool:
    """Sizes are round, and a row of job numbers is not."""
    return max(numbers, default=0) > 2 and all(number.bit_count() == 1 or number % 100 == 0 for number in numbers)


def _words(text: str) -> dict[tuple[str, int], str]:
    shape = _NUMBERED.sub("0", text)
    return {(shape, index): word for index, word in enumerate(_NUMBERED.findall(text))}


def _settled(words: Sequence[Use]) -> set[str]:
    """Those with a history of their own. Trying a failed job again gives it none."""
    return {use.text for use, runs in Counter(words).items() if use.passed and runs >= _ENOUGH}


def _is_serial(words: Sequence[Use], settled: Collection[str]) -> bool:
    spells = Counter(word for word, _ in groupby(use.text for use in words) if word not in settled)
    returns = spells.total() - len(spells)  # a few are old jobs that were run again
    numbers = [int(digits) for digits in re.findall(r"\d{1,18}", " ".join(spells))]
    return len(spells) >= _ENOUGH and returns * _ENOUGH <= len(spells) and not are_sizes(numbers)
