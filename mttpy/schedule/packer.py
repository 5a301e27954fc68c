"""Decides which waiting job starts next, and on which slots. Bookkeeping only: no threads and no clock.

The longest job goes first, and of equal or unknown ones the widest, since each change of width leaves slots idle.
If it does not fit, the slots on which it can start soonest are reserved for it, and others may pass it only outside
those slots or if history says that they end in time. So no job starves.
"""

import math
from bisect import bisect_left, bisect_right, insort
from collections import deque
from collections.abc import Sequence
from itertools import count
from typing import Generic, NamedTuple, TypeVar

from mttpy.api import Host, Need, Placement, Share

from .free_slots import Claim, FreeSlots, Shape, bits, nodes_wanted, shape_of

T = TypeVar("T")

_NOWHERE = Shape(())


class _Queue(Generic[T]):
    """The waiting jobs that have the same need. If one of them does not fit, none does."""

    def __init__(self, need: Need, first: bool, shape: Shape, alone: bool) -> None:
        self.need = need
        self.first = first
        self.shape = shape
        self.alone = alone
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
            del self.jobs[estimate]
            del self.estimates[bisect_left(self.estimates, estimate)]
        return job

    def longest_within(self, seconds: float) -> float:
        """The longest known estimate that is no longer; 0 for none."""
        place = bisect_right(self.estimates, seconds)
        if not place:
            return 0
        return self.estimates[place - 1]

    def precedence(self) -> tuple[bool, float, float, int]:
        longest = self.estimates[-1]
        width: float = self.need.slots
        if self.first:  # builds keep their order
            width = 0
        elif self.alone or self.need.whole_nodes:
            width = math.inf
        return not self.first, -longest, -width, self.jobs[longest][0][0]


class _Running(NamedTuple):
    ends: float  # by its estimate
    number: int
    claims: Sequence[Claim]
    locks: tuple[str, ...]


class _Reservation(NamedTuple, Generic[T]):
    queue: _Queue[T]
    estimate: float
    starts: float
    spare: FreeSlots  # free now, and not wanted by the reserved job


class Packer(Generic[T]):
    """Places jobs on `hosts`, at most `limit` at a time."""

    def __init__(self, hosts: Sequence[Host], limit: int) -> None:
        self._hosts = hosts
        self._limit = limit
        self._free = FreeSlots(hosts)
        self._queues: dict[tuple[Need, bool], _Queue[T]] = {}
        self._shapes: dict[Need, Shape | None] = {}
        self._numbers = count()
        self._waiting = 0
        self._running: dict[T, _Running] = {}
        self._by_end: list[_Running] = []
        self._locks: set[str] = set()
        self._exclusive = False
        self._reservation: _Reservation[T] | None = None

    def __len__(self) -> int:
        return self._waiting

    def add(self, item: T, need: Need, estimate: float, first: bool = False) -> None:
        """Queue a job. `estimate` is in seconds, 0 if unknown. `first` puts it ahead of tests, on the first host."""
        if self._limit == 1:
            estimate = 0  # no order could shorten the run, so jobs keep theirs
        if (need, first) not in self._queues:
            self._queues[need, first] = self._new_queue(need, first)
        self._queues[need, first].push(estimate, next(self._numbers), item)
        self._waiting += 1

    def take(self, now: float) -> tuple[T, Placement] | None:
        """A job to start now, if there is one. Its slots are held until `release`."""
        if not self._waiting or self._exclusive or len(self._running) >= self._limit:
            return None
        queues = sorted(self._queues.values(), key=_Queue.precedence)
        front = queues[0]
        estimate = front.estimates[-1]
        if self._reservation and self._reservation.queue.first == front.first:
            front = self._reservation.queue
            estimate = self._reservation.estimate
        else:
            self._reservation = None
        if (claims := self._fit(front, self._free)) is not None:
            self._reservation = None
            return self._start(front, estimate, claims, now)
        for queue in queues:
            if queue is not front and (claims := self._fit(queue, self._free)) is not None:
                self._reservation = self._reservation or self._reserve(front, estimate)
                if started := self._backfill(queue, claims, self._reservation, now):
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

    def _new_queue(self, need: Need, first: bool) -> _Queue[T]:
        alone = need.alone or self._limit == 1
        has_layout = need.nodes or need.ranks_per_node or need.gpus or need.cpus_per_rank > 1
        laid_out = has_layout or (need.placed and need.slots and self._limit > 1)
        if not laid_out and (alone or not (need.slots or need.whole_nodes)):
            return _Queue(need, first, _NOWHERE, alone)
        if need not in self._shapes:
            self._shapes[need] = shape_of(need, self._hosts)
        shape = self._shapes[need]
        return _Queue(need, first, shape or _NOWHERE, alone or shape is None)

    def _fit(self, queue: _Queue[T], free: FreeSlots) -> list[Claim] | None:
        if (queue.alone and self._running) or not self._locks.isdisjoint(queue.need.locks):
            return None
        return free.find(queue.shape, queue.first)

    def _reserve(self, queue: _Queue[T], estimate: float) -> _Reservation[T]:
        """Let the running jobs end, in thought, until this one fits."""
        future = self._free.without(())
        locks = self._locks.intersection(queue.need.locks)
        if not queue.alone:
            for job in self._by_end:
                future.give_back(job.claims)
                locks.difference_update(job.locks)
                if not locks and (claims := future.find(queue.shape)) is not None:
                    return _Reservation(queue, estimate, starts=job.ends, spare=self._free.without(claims))
        return _Reservation(queue, estimate, starts=self._by_end[-1].ends, spare=future)  # it runs alone

    def _backfill(
        self, queue: _Queue[T], claims: list[Claim], reservation: _Reservation[T], now: float
    ) -> tuple[T, Placement] | None:
        """Start a job of this queue that does not delay the reserved one."""
        reserved = reservation.queue
        if not reserved.alone and set(reserved.need.locks).isdisjoint(queue.need.locks):
            spare = self._fit(queue, reservation.spare)
            if spare is not None:
                return self._start(queue, queue.estimates[-1], spare, now)
        estimate = queue.longest_within(reservation.starts - now)
        if not estimate:
            return None
        return self._start(queue, estimate, claims, now)

    def _start(self, queue: _Queue[T], estimate: float, claims: list[Claim], now: float) -> tuple[T, Placement]:
        number, item = queue.pop(estimate)
        if not queue.estimates:
            del self._queues[queue.need, queue.first]
        self._waiting -= 1
        self._running[item] = job = _Running(ends=now + estimate, number=number, claims=claims, locks=queue.need.locks)
        insort(self._by_end, job)
        self._free.hold(claims)
        if self._reservation:
            self._reservation.spare.hold(claims)
        self._locks.update(job.locks)
        self._exclusive = queue.alone
        return item, tuple(self._share(claim, queue.shape) for claim in claims)

    def _share(self, claim: Claim, shape: Shape) -> Share:
        return Share(
            self._hosts[claim.host].name,
            slots=bits(claim.slots, claim.used),
            gpus=bits(claim.gpus),
            slots_per_rank=shape.slots_per_rank,
        )


def why_impossible(need: Need, hosts: Sequence[Host]) -> str:
    """Why a job with this need can never run on these hosts; empty if it can."""
    nodes = nodes_wanted(need)
    if need.ranks_per_node and need.slots > nodes * need.ranks_per_node:
        return f"{need.slots} ranks do not fit on nodes = {nodes} with ranks_per_node = {need.ranks_per_node}"
    if nodes > len(hosts):
        return f"needs {nodes} nodes, and the allocation has {len(hosts)}"
    equipped = sum(host.gpus >= need.gpus for host in hosts)
    if equipped < max(nodes, 1):
        return f"needs {max(nodes, 1)} node(s) with {need.gpus} GPU(s), and the allocation has {equipped}"
    if need.cpus_per_rank > 1 and shape_of(need, hosts) is None:
        return f"the allocation has no room for {need.slots} rank(s) with cpus_per_rank = {need.cpus_per_rank}"
    return ""
