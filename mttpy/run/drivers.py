"""Two ways through the stages: one task after another, or as many at once as the packer can place."""

from __future__ import annotations

import queue
import threading
import time
from collections import defaultdict
from collections.abc import Callable, Sequence

from mttpy.api import Host, Placement
from mttpy.plan.graph import Node
from mttpy.schedule.packer import Packer

from .state import NO_SLOTS, Batches, Task

Stages = Callable[[Node], Batches]


def drive_serially(nodes: Sequence[Node], stages: Stages, hosts: Sequence[Host]) -> None:
    for node in nodes:
        for batch in stages(node):
            for task in batch:
                task.run(_place_alone(task, hosts))


def _place_alone(task: Task, hosts: Sequence[Host]) -> Placement:
    """A job has the whole allocation, unless it asks for a certain shape."""
    need = task.need
    if not (need.nodes or need.ranks_per_node or need.gpus):
        return ()
    packer = Packer[Task](hosts, 1)
    packer.add(task, need, 0)
    taken = packer.take(0)
    return taken[1] if taken else ()


class _Progress:
    """A stage under way."""

    def __init__(self, node: Node, batches: Batches) -> None:
        self.node = node
        self.batches = batches
        self.outstanding = 0
        self.next: Sequence[Task] | None = None  # what the last call of `advance` gave

    def advance(self, _: Placement) -> None:
        self.next = next(filter(None, self.batches), None)


class ParallelDriver:
    """There is no coordinating thread: a worker that ends a task hands out the next ones itself, under the lock."""

    def __init__(self, nodes: Sequence[Node], stages: Stages, hosts: Sequence[Host], limit: int) -> None:
        self._stages = stages
        self._packer = Packer[Task](hosts, limit)
        self._lock = threading.Lock()
        self._ready: queue.SimpleQueue[tuple[Task, Placement] | None] = queue.SimpleQueue()
        self._workers: list[threading.Thread] = []
        self._busy = 0
        self._owners: dict[Task, _Progress] = {}
        self._advancing: set[Task] = set()
        self._waiting_for = {node.id: {parent.id for parent in node.parents} for node in nodes}
        self._dependants: dict[str, list[Node]] = defaultdict(list)
        self._roots = [node for node in nodes if not node.parents]
        self._over = threading.Event()
        self._crash: BaseException | None = None
        for node in nodes:
            for parent in self._waiting_for[node.id]:
                self._dependants[parent].append(node)

    def drive(self) -> None:
        with self._lock:
            for node in self._roots:
                self._advance(_Progress(node, self._stages(node)))
            self._hand_out()
        self._over.wait()
        for _ in self._workers:
            self._ready.put(None)
        if self._crash:
            raise self._crash

    def _work(self) -> None:
        try:
            while taken := self._ready.get():
                task, placement = taken
                task.run(placement)
                with self._lock:
                    self._busy -= 1
                    self._ended(task)
                    self._hand_out()
        except BaseException as error:
            self._crash = error
            self._over.set()

    def _ended(self, task: Task) -> None:
        self._packer.release(task)
        progress = self._owners.pop(task)
        if task not in self._advancing:
            progress.outstanding -= 1
            if not progress.outstanding:
                self._advance(progress)
            return
        self._advancing.remove(task)
        if progress.next:
            progress.outstanding = len(progress.next)
            for each in progress.next:
                self._add(each, progress)
            progress.next = None
            return
        for node in self._dependants[progress.node.id]:
            self._waiting_for[node.id].remove(progress.node.id)
            if not self._waiting_for[node.id]:
                self._advance(_Progress(node, self._stages(node)))

    def _advance(self, progress: _Progress) -> None:
        """Listing a section's tests can run commands, so it is a task like any other."""
        task = Task(progress.advance, NO_SLOTS, first=True)
        self._advancing.add(task)
        self._add(task, progress)

    def _add(self, task: Task, progress: _Progress) -> None:
        self._owners[task] = progress
        self._packer.add(task, task.need, task.estimate, task.first)

    def _hand_out(self) -> None:
        while taken := self._packer.take(time.monotonic()):
            self._busy += 1
            self._ready.put(taken)
            if self._busy > len(self._workers):
                self._workers.append(threading.Thread(target=self._work, name="mttpy-worker", daemon=True))
                self._workers[-1].start()
        if not self._busy:
            self._over.set()
