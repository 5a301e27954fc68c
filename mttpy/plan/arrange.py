"""Thinning and ordering a section's launches: pairwise sampling, shuffling and sharding."""

from __future__ import annotations

import heapq
import itertools
import random
from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from typing import TypeVar

from .jobs import Launch
from .keys import SHUFFLE_LEVELS

T = TypeVar("T")


def pairwise(items: Sequence[T], axes: Sequence[Mapping[str, object]]) -> list[T]:
    """Few items that between them show every pair of axis values that any item shows. `axes` has each item's values.

    Greedy: each pass takes the items that still add at least so many pairs, starting from the most.
    """
    values = defaultdict(set)
    for each in axes:
        for axis, value in each.items():
            values[axis].add(value)
    varying = {axis for axis, seen in values.items() if len(seen) > 1}
    if len(varying) < 3:
        return list(items)
    rows = [sorted(pair for pair in each.items() if pair[0] in varying) for each in axes]
    covered: set[object] = set()
    chosen = set()
    for wanted in range(len(varying) * (len(varying) - 1) // 2, 0, -1):
        for number, row in enumerate(rows):
            pairs = set(itertools.combinations(row, min(len(row), 2))) - covered
            if len(pairs) >= wanted:
                covered |= pairs
                chosen.add(number)
    return [items[number] for number in sorted(chosen)]


def sampled(launches: Sequence[Launch]) -> list[Launch]:
    def axes(launch: Launch) -> dict[str, object]:
        return {**launch.job.params, " test": launch.position[0], "np": str(launch.job.np)}

    return pairwise(launches, [axes(launch) for launch in launches])


def shuffled(launches: Sequence[Launch], levels: Collection[str], chance: random.Random) -> list[Launch]:
    """The loops keep their nesting; those named in `levels` go in random order."""
    ranks: dict[tuple[int, ...], float] = defaultdict(chance.random)

    def place(launch: Launch) -> list[float]:
        position = launch.position
        return [
            ranks[position[: at + 1]] if level in levels else position[at] for at, level in enumerate(SHUFFLE_LEVELS)
        ]

    return sorted(launches, key=place)


def balanced(durations: Mapping[str, float], count: int) -> dict[str, int]:
    """A shard, from 1, for each id: longest first, each onto the lightest. An unknown duration (0) is the mean."""
    known = [seconds for seconds in durations.values() if seconds]
    usual = 1.0
    if known:
        usual = sum(known) / len(known)
    loads = [(0.0, shard) for shard in range(1, count + 1)]
    shards = {}
    for test_id in sorted(durations, key=lambda each: -(durations[each] or usual)):
        load, shards[test_id] = loads[0]
        heapq.heapreplace(loads, (load + (durations[test_id] or usual), shards[test_id]))
    return shards
