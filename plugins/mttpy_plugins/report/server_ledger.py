"""What a results server has accepted from this scratch, so that nothing is sent twice."""

from __future__ import annotations

import re
from collections.abc import Mapping
from pathlib import Path

from mttpy.api import digest

from ..get.trees import read_mark
from ..http_client import Remote


class Ledger:
    """The server's id for each key. A key is `DAY/NAME`, and each day has a file, so old nights are never read."""

    def __init__(self, scratch: Path, place: Remote) -> None:
        self._folder = scratch / "submitted" / digest(place.url)
        self._days: dict[str, dict[str, int]] = {}

    def get(self, key: str) -> int | None:
        day, _, name = key.partition("/")
        return self._day(day).get(name)

    def add(self, ids: Mapping[str, int]) -> None:
        self._folder.mkdir(parents=True, exist_ok=True)
        for key, number in ids.items():
            day, _, name = key.partition("/")
            self._day(day)[name] = number
            with (self._folder / day).open("a", encoding="utf-8") as file:
                file.write(f"\n{name} {number}.")  # the full stop tells a whole line from a torn one

    def _day(self, day: str) -> dict[str, int]:
        if day not in self._days:
            lines = re.findall(r"^(.+) (\d+)\.$", read_mark(self._folder / day), re.MULTILINE)
            self._days[day] = {name: int(number) for name, number in lines}
        return self._days[day]
