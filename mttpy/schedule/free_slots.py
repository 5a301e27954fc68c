"""Which slots and GPUs of an allocation are free, and where a job of a given shape fits."""

from __future__ import annotations

import copy
import math
from bisect import bisect_left, insort
from collections.abc import Iterable, Sequence
from itertools import groupby
from typing import NamedTuple

from mttpy.api import Host, Need


class Shape(NamedTuple):
    """How a job lies on hosts. It depends on the allocation alone, so a verdict never depends on the neighbours."""

    groups: tuple[tuple[int, int], ...]  # (slots on a host, number of such hosts), the most slots first
    gpus: int = 0
    whole_nodes: bool = False
    slots_per_rank: int = 1


class Claim(NamedTuple):
    """What a job holds on one host, as bit sets."""

    host: int
    slots: int
    gpus: int
    used: int  # fewer than its slots if it has the host to itself


def nodes_wanted(need: Need) -> int:
    """The number of hosts that the need fixes, or 0."""
    if need.nodes:
        return need.nodes
    if need.ranks_per_node:
        return math.ceil(need.slots / need.ranks_per_node)
    return 0


def shape_of(need: Need, hosts: Sequence[Host]) -> Shape | None:
    """None if the hosts have too few slots for it."""
    width = need.slots_per_rank(hosts)
    sizes = sorted((host.slots // width for host in hosts if host.gpus >= need.gpus), reverse=True)
    left = max(need.slots, need.nodes, 1)
    ranks = []
    if need.nodes:
        for sharers, size in zip(range(need.nodes, 0, -1), reversed(sizes[: need.nodes]), strict=False):
            ranks.append(min(size, left // sharers))
            left -= ranks[-1]
    else:
        for size in sizes:
            ranks.append(min(left, need.ranks_per_node or size))
            if ranks[-1] > size:
                return None
            left -= ranks[-1]
            if not left:
                break
    if left or 0 in ranks:
        return None
    if need.ranks_per_node and max(ranks) > need.ranks_per_node:
        return None
    groups = tuple((count * width, len(list(same))) for count, same in groupby(sorted(ranks, reverse=True)))
    return Shape(groups, gpus=need.gpus, whole_nodes=need.whole_nodes, slots_per_rank=width)


def bits(bit_set: int, count: int = -1) -> tuple[int, ...]:
    """The members of a bit set, or the lowest `count` of them."""
    found: list[int] = []
    while bit_set and len(found) != count:
        lowest_bit = bit_set & -bit_set
        found.append(lowest_bit.bit_length() - 1)
        bit_set ^= lowest_bit
    return tuple(found)


def _lowest(bit_set: int, count: int) -> int:
    """The bit set of the lowest `count` members."""
    rest = bit_set
    for _ in range(count):
        rest &= rest - 1  # drops the lowest
    return bit_set ^ rest


class FreeSlots:
    """Hosts are kept in order of their free slots, so that the best fit is one bisection away."""

    def __init__(self, hosts: Sequence[Host]) -> None:
        self._sizes = [host.slots for host in hosts]
        self._smallest = min(self._sizes, default=0)
        self._slots = [(1 << host.slots) - 1 for host in hosts]
        self._gpus = [(1 << host.gpus) - 1 for host in hosts]
        self._by_room = sorted((host.slots, index) for index, host in enumerate(hosts))
        self._barred: dict[int, Claim] = {}

    def without(self, claims: Sequence[Claim]) -> FreeSlots:
        """A copy in which these are never free."""
        other = copy.copy(self)
        other._slots = self._slots.copy()
        other._gpus = self._gpus.copy()
        other._by_room = self._by_room.copy()
        other._barred = {claim.host: claim for claim in claims}
        other.hold(claims)
        return other

    def find(self, shape: Shape, prefer_first_host: bool = False) -> list[Claim] | None:
        """The fullest hosts that have room, which keeps the empty ones for wide jobs."""
        starts = []
        needed = 0
        for used, count in shape.groups:
            least_room = max(used, self._smallest) if shape.whole_nodes else used
            starts.append(bisect_left(self._by_room, (least_room, 0)))
            needed += count
            if len(self._by_room) - starts[-1] < needed:
                return None
        if prefer_first_host and needed == 1:
            used, _ = shape.groups[0]
            if claim := self._claim(0, used, shape):
                return [claim]
        claims: dict[int, Claim] = {}
        for start, (used, count) in zip(starts, shape.groups, strict=True):
            goal = len(claims) + count
            for place in range(start, len(self._by_room)):
                host = self._by_room[place][1]
                if host not in claims and (claim := self._claim(host, used, shape)):
                    claims[host] = claim
                    if len(claims) == goal:
                        break
            else:
                return None
        return sorted(claims.values())

    def hold(self, claims: Iterable[Claim]) -> None:
        for host, slots, gpus, _ in claims:
            self._set(host, self._slots[host] & ~slots, self._gpus[host] & ~gpus)

    def give_back(self, claims: Iterable[Claim]) -> None:
        for host, slots, gpus, _ in claims:
            if barred := self._barred.get(host):
                slots &= ~barred.slots
                gpus &= ~barred.gpus
            self._set(host, self._slots[host] | slots, self._gpus[host] | gpus)

    def _claim(self, host: int, used: int, shape: Shape) -> Claim | None:
        slots = self._slots[host]
        gpus = self._gpus[host]
        room = slots.bit_count()
        if room < used or gpus.bit_count() < shape.gpus:
            return None
        if not shape.whole_nodes:
            slots = _lowest(slots, used)
        elif room < self._sizes[host]:
            return None
        gpus = _lowest(gpus, shape.gpus)
        return Claim(host, slots, gpus, used)

    def _set(self, host: int, slots: int, gpus: int) -> None:
        del self._by_room[bisect_left(self._by_room, (self._slots[host].bit_count(), host))]
        insort(self._by_room, (slots.bit_count(), host))
        self._slots[host] = slots
        self._gpus[host] = gpus
