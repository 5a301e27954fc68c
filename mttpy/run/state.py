"""What the stages of one run share."""

from __future__ import annotations

import itertools
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple, Protocol

from mttpy.api import Job, Need, Outcome, Past, Placement, Result, Scope, Step, file_name
from mttpy.plan.choice import Choice
from mttpy.plan.graph import Node
from mttpy.plan.jobs import Launch
from mttpy.plan.keys import ConductKeys, MttKeys
from mttpy.plan.project import Project
from mttpy.store.products import ProductStore

from .gate import Gate
from .listener import Listener
from .recorder import Recorder
from .services import Services

NO_SLOTS = Need(slots=0)


class Task:
    """Work for one thread. It records its own result, and does not raise."""

    __slots__ = ("estimate", "first", "need", "run")

    def __init__(self, run: Callable[[Placement], None], need: Need, estimate: float = 0, first: bool = False) -> None:
        self.run, self.need, self.estimate, self.first = run, need, estimate, first


# A stage as a generator: the tasks of a batch may run side by side, and the next is asked for when they have ended.
Batches = Iterator[Sequence[Task]]


class Part(Protocol):
    """Which tests of a run are this process's to run; see `shards`."""

    def share(self, node: Node, launches: list[Launch]) -> list[Launch]: ...

    def lost(self, launch: Launch) -> str:
        """Why a test that another process should have run has no result; empty if it is this one's to run."""


class Run(NamedTuple):
    project: Project
    settings: MttKeys
    scope: Scope  # at `[MTT]`, with its environment and the allocation
    folder: Path
    private: Path  # short and node-local; gone when the run ends
    seed: int
    limit: int  # how many tasks may run at once
    recorder: Recorder
    listener: Listener
    services: Services
    gate: Gate
    shelf: ProductStore
    choice: Choice
    part: Part | None
    latest: Mapping[str, Past]  # by id, from history
    already_run: Callable[[str, str], str]  # with --only-new: given a stage's fingerprint and an id, when it ran
    impossible: Callable[[Need], str]
    surroundings: str  # a digest of the caller's environment
    resumed: bool
    repeated: frozenset[str]  # steps that a resume runs again, because a clean-up may have undone them
    outcomes: dict[str, Outcome]  # by node id
    excuses: list[str]  # why it is right that nothing ran, if nothing does
    launch_numbers: itertools.count[int]

    def step(self, scope: Scope, log: Path, conduct: ConductKeys) -> Step:
        deadline = time.monotonic() + conduct.section_timeout if conduct.section_timeout else None
        return Step(scope, log, self.services, [], timestamps=conduct.timestamp, deadline=deadline)

    def log_path(self, node: Node) -> Path:
        """A run section has a folder of this name, less the suffix, for its tests' logs."""
        return self.folder / "logs" / f"{node.phase}-{file_name(node.name)}-{node.id[:6]}.log"

    def estimate(self, result_id: str) -> float:
        past = self.latest.get(result_id) if self.latest else None
        return past.duration if past else 0.0


def unstarted(node: Node) -> Result:
    """The result that stands for a whole node."""
    return Result(
        node.id, node.phase, node.section, node.name, "cancelled", params=node.params, mpi=node.mpi, node=node.id
    )


def unstarted_job(node: Node, job: Job) -> Result:
    np = None if node.phase == "step" else job.np
    names = (job.id, node.phase, node.section, job.name)
    return Result(
        *names, "cancelled", "", np, job.argv, job.params, mpi=node.mpi, executable=job.executable, node=node.id
    )
