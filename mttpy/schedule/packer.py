"""Decides which waiting job starts next, and on which slots. Bookkeeping only: no threads and no clock.

The longest job goes first. If it does not fit, the slots on which it can start soonest are reserved for it, and others
may pass it only outside those slots or if history says that they end in time. So no job starves.
"""

from __future__ import annotations

from bisect import bisect_left, bisect_right, insort
from collections import deque
from collections.abc import Sequence
from itertools import count
from typing import Generic, NamedTuple, TypeVar

from mttpy.api import Host, Need, Placement, Share

from .free_slots import Claim, FreeSlots, Shape, bits, nodes_wanted, shape_of

T = TypeVar("T")

_NOWHERE = Shape(())


class _Line(Generic[T]):
    """The waiting jobs that have the same need. If one of them does not fit, none does."""

    def __init__(self, need: Need, first: bool, shape: Shape, alone: bool) -> None:
        self.need, self.first, self.shape, self.alone = need, first, shape, alone
        self.estimates: list[float] = []  # distinct, rising
        self.jobs: dict[float, deque[tuple[int, T]]] = {}

    def push(self, estimate: float, number: int, item: T) -> None:
        if estimate not in self.jobs:
            insort(self.estimates, estimate)
            self.jobs[estimate] = deque()
        self.jobs[estimate].append((number, item))

    def pop(self, estimate: float) -> tuple[int, T]:
        job = self.jobs[estimate].popleft()
        if not self.jobs[estimate]:
            del self.jobs[estimate], self.estimates[bisect_left(self.estimates, estimate)]
        return job

    def longest_within(self, seconds: float) -> float:
        """The longest known estimate that is no longer; 0 for none."""
        place = bisect_right(self.estimates, seconds)
        return self.estimates[place - 1] if place else 0

    def precedence(self) -> tuple[bool, float, int]:
        longest = self.estimates[-1]
        return not self.first, -longest, self.jobs[longest][0][0]


class _Running(NamedTuple):
    ends: float  # by its estimate
    number: int
    claims: Sequence[Claim]
    locks: tuple[str, ...]


class _Reservation(NamedTuple, Generic[T]):
    line: _Line[T]
    estimate: float
    starts: float
    spare: FreeSlots  # free now, and not wanted by the reserved job


class Packer(Generic[T]):
    """Places jobs on `hosts`, at most `limit` at a time."""

    def __init__(self, hosts: Sequence[Host], limit: int) -> None:
        self._hosts = hosts
        self._limit = limit
        self._free = FreeSlots(hosts)
        self._lines: dict[tuple[Need, bool], _Line[T]] = {}
        self._shapes: dict[Need, Shape | None] = {}
        self._problems: dict[Need, str] = {}
        self._numbers = count()
        self._waiting = 0
        self._running: dict[T, _Running] = {}
        self._by_end: list[_Running] = []
        self._locks: set[str] = set()
        self._exclusive = False
        self._reservation: _Reservation[T] | None = None

    def __len__(self) -> int:
        return self._waiting

    def problem(self, need: Need) -> str:
        """Why a job with this need can never run here; empty if it can."""
        if need not in self._problems:
            self._problems[need] = _problem(need, self._hosts)
        return self._problems[need]

    def add(self, item: T, need: Need, estimate: float, first: bool = False) -> None:
        """Queue a job. `estimate` is in seconds, 0 if unknown. `first` puts it ahead of tests, on the first host."""
        if (need, first) not in self._lines:
            self._lines[need, first] = self._new_line(need, first)
        self._lines[need, first].push(estimate, next(self._numbers), item)
        self._waiting += 1

    def take(self, now: float) -> tuple[T, Placement] | None:
        """A job to start now, if there is one. Its slots are held until `release`."""
        if not self._waiting or self._exclusive or len(self._running) >= self._limit:
            return None
        lines = sorted(self._lines.values(), key=_Line.precedence)
        front, estimate = lines[0], lines[0].estimates[-1]
        if self._reservation and self._reservation.line.first == front.first:
            front, estimate = self._reservation.line, self._reservation.estimate
        else:
            self._reservation = None
        if (claims := self._fit(front, self._free)) is not None:
            self._reservation = None
            return self._start(front, estimate, claims, now)
        for line in lines:
            if line is not front and (claims := self._fit(line, self._free)) is not None:
                self._reservation = self._reservation or self._reserve(front, estimate)
                if started := self._backfill(line, claims, self._reservation, now):
                    return started
        return None

    def release(self, item: T) -> None:
        """The job has ended, and nothing that it started is alive."""
        job = self._running.pop(item)
        del self._by_end[bisect_left(self._by_end, job[:2])]
        self._free.give_back(job.claims)
        if self._reservation:
            self._reservation.spare.give_back(job.claims)
        self._locks.difference_update(job.locks)
        self._exclusive = False

    def drain(self) -> list[T]:
        """Remove the waiting jobs, and return them in the order in which they were added."""
        waiting = sorted(job for line in self._lines.values() for jobs in line.jobs.values() for job in jobs)
        self._lines, self._waiting, self._reservation = {}, 0, None
        return [item for _, item in waiting]

    def _new_line(self, need: Need, first: bool) -> _Line[T]:
        alone = need.alone or self._limit == 1
        laid_out = need.nodes or need.ranks_per_node or need.gpus
        if not laid_out and (alone or not (need.slots or need.whole_nodes)):
            return _Line(need, first, _NOWHERE, alone)
        if need not in self._shapes:
            self._shapes[need] = shape_of(need, self._hosts)
        shape = self._shapes[need]
        return _Line(need, first, shape or _NOWHERE, alone or shape is None)

    def _fit(self, line: _Line[T], free: FreeSlots) -> list[Claim] | None:
        if (line.alone and self._running) or not self._locks.isdisjoint(line.need.locks):
            return None
        return free.find(line.shape, line.first)

    def _reserve(self, line: _Line[T], estimate: float) -> _Reservation[T]:
        """Let the running jobs end, in thought, until this one fits."""
        future = self._free.without(())
        locks = self._locks.intersection(line.need.locks)
        for job in () if line.alone else self._by_end:
            future.give_back(job.claims)
            locks.difference_update(job.locks)
            if not locks and (claims := future.find(line.shape)) is not None:
                return _Reservation(line, estimate, job.ends, self._free.without(claims))
        return _Reservation(line, estimate, self._by_end[-1].ends, future)  # it runs alone, so nothing is spare

    def _backfill(
        self, line: _Line[T], claims: list[Claim], reservation: _Reservation[T], now: float
    ) -> tuple[T, Placement] | None:
        """Start a job of this line that does not delay the reserved one."""
        reserved = reservation.line
        if not reserved.alone and set(reserved.need.locks).isdisjoint(line.need.locks):
            spare = self._fit(line, reservation.spare)
            if spare is not None:
                return self._start(line, line.estimates[-1], spare, now)
        estimate = line.longest_within(reservation.starts - now)
        return self._start(line, estimate, claims, now) if estimate else None

    def _start(self, line: _Line[T], estimate: float, claims: list[Claim], now: float) -> tuple[T, Placement]:
        number, item = line.pop(estimate)
        if not line.estimates:
            del self._lines[line.need, line.first]
        self._waiting -= 1
        self._running[item] = job = _Running(now + estimate, number, claims, line.need.locks)
        insort(self._by_end, job)
        self._free.hold(claims)
        if self._reservation:
            self._reservation.spare.hold(claims)
        self._locks.update(job.locks)
        self._exclusive = line.alone
        return item, tuple([Share(self._hosts[c.host].name, bits(c.slots, c.ranks), bits(c.gpus)) for c in claims])


def _problem(need: Need, hosts: Sequence[Host]) -> str:
    nodes = nodes_wanted(need)
    if need.ranks_per_node and need.slots > nodes * need.ranks_per_node:
        return f"{need.slots} ranks do not fit on nodes = {nodes} with ranks_per_node = {need.ranks_per_node}"
    if nodes > len(hosts):
        return f"needs {nodes} nodes, and the allocation has {len(hosts)}"
    equipped = sum(host.gpus >= need.gpus for host in hosts)
    if equipped < max(nodes, 1):
        return f"needs {max(nodes, 1)} node(s) with {need.gpus} GPU(s), and the allocation has {equipped}"
    return ""
