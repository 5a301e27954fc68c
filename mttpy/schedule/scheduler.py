"""Runs each stage when its parents have ended, and its tasks when the packer has slots for them."""

from __future__ import annotations

import itertools
import queue
import threading
import time
from collections import defaultdict
from collections.abc import Callable, Generator, Mapping, Sequence
from types import MappingProxyType
from typing import Any

from mttpy.api import Host, Need, Outcome, Placement
from mttpy.plan.graph import Node

from .packer import Packer

NO_SLOTS = Need(slots=0)


class Task:
    """Work for one thread. `estimate` is in seconds, 0 if unknown; `first` puts it ahead of tests.

    Work that returns another task has not ended: that one takes its place.
    """

    __slots__ = ("awaited", "estimate", "first", "followers", "need", "work")

    def __init__(self, work: Callable[[Placement], Any], need: Need, estimate: float = 0, first: bool = False) -> None:
        self.work = work
        self.need = need
        self.estimate = estimate
        self.first = first
        self.awaited = 0  # how many tasks must still end before it may start
        self.followers: tuple[Task, ...] = ()

    def follow(self, other: Task) -> None:
        """Wait for another task of the same batch."""
        self.awaited += 1
        other.followers += (self,)


# A stage yields batches of tasks that may run side by side. It is sent what they returned, in the order in which they
# ended, and it returns its outcome.
Stage = Generator[Sequence[Task], list[Any], Outcome]
# Given a node and the outcomes so far, which include those of all its ancestors.
StartStage = Callable[[Node, Mapping[str, Outcome]], Stage]


class _OpenStage:
    def __init__(self, node: Node, stage: Stage) -> None:
        self.node = node
        self.stage = stage
        self.outstanding = 0
        self.returned: list[Any] = []
        # Listing a section's tests can run commands, so moving the stage on is a task like any other.
        self.advance = Task(self._next_batch, NO_SLOTS, first=True)
        self._started = False

    def _next_batch(self, _: Placement) -> Sequence[Task] | Outcome:
        try:
            if not self._started:
                self._started = True
                return next(self.stage)
            return self.stage.send(self.returned)
        except StopIteration as end:
            outcome: Outcome = end.value
            return outcome


class Scheduler:
    """At most `workers` tasks run at once. With one, the nodes run in the order given, and so do their tasks.

    There is no coordinating thread: a worker that ends a task hands out the next ones itself, under the lock.
    """

    def __init__(self, nodes: Sequence[Node], start: StartStage, hosts: Sequence[Host], workers: int) -> None:
        self._nodes = nodes
        self._start = start
        self._packer = Packer[tuple[_OpenStage, Task]](hosts, workers)
        self._outcomes: dict[str, Outcome] = {}
        self._lock = threading.Lock()
        self._ready: queue.SimpleQueue[tuple[tuple[_OpenStage, Task], Placement] | None] = queue.SimpleQueue()
        self._threads = 0
        self._busy = 0
        self._over = threading.Event()
        self._crash: BaseException | None = None
        self._waiting_for = {node.id: {parent.id for parent in node.parents} for node in nodes}
        if workers == 1:
            for before, node in itertools.pairwise(nodes):
                self._waiting_for[node.id].add(before.id)
        self._dependants: dict[str, list[Node]] = defaultdict(list)
        for node in nodes:
            for awaited in self._waiting_for[node.id]:
                self._dependants[awaited].append(node)

    def run(self) -> Mapping[str, Outcome]:
        """Each node's outcome, by id. Raises what a task or a stage raised."""
        with self._lock:
            for node in self._nodes:
                self._open_if_ready(node)
            self._hand_out()
        self._over.wait()
        for _ in range(self._threads):
            self._ready.put(None)
        if self._crash:
            raise self._crash
        return self._outcomes

    def _work(self) -> None:
        try:
            while taken := self._ready.get():
                item, placement = taken
                stage, task = item
                returned = task.work(placement)
                with self._lock:
                    self._busy -= 1
                    self._packer.release(item)
                    self._after(stage, task, returned)
                    self._hand_out()
        except BaseException as error:
            self._crash = error
            self._over.set()

    def _after(self, stage: _OpenStage, task: Task, returned: Any) -> None:
        if isinstance(returned, Task):
            returned.followers = task.followers
            self._queue(stage, returned)
        elif task is not stage.advance:
            stage.returned.append(returned)
            stage.outstanding -= 1
            for follower in task.followers:
                follower.awaited -= 1
                if not follower.awaited:
                    self._queue(stage, follower)
        elif isinstance(returned, Outcome):
            self._close(stage.node, returned)
            return
        else:
            stage.returned = []
            stage.outstanding = len(returned)
            for each in returned:
                if not each.awaited:
                    self._queue(stage, each)
        if not stage.outstanding:
            self._queue(stage, stage.advance)

    def _close(self, node: Node, outcome: Outcome) -> None:
        self._outcomes[node.id] = outcome
        for dependant in self._dependants[node.id]:
            self._waiting_for[dependant.id].remove(node.id)
            self._open_if_ready(dependant)

    def _open_if_ready(self, node: Node) -> None:
        if not self._waiting_for[node.id]:
            stage = _OpenStage(node, self._start(node, MappingProxyType(self._outcomes)))
            self._queue(stage, stage.advance)

    def _queue(self, stage: _OpenStage, task: Task) -> None:
        self._packer.add((stage, task), task.need, task.estimate, task.first)

    def _hand_out(self) -> None:
        while taken := self._packer.take(time.monotonic()):
            self._busy += 1
            self._ready.put(taken)
            if self._busy > self._threads:
                self._threads += 1
                threading.Thread(target=self._work, name="mttpy-worker", daemon=True).start()
        if not self._busy:
            self._over.set()
