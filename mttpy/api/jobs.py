"""Tests as planned, and the slots that they run on."""

from __future__ import annotations

from collections.abc import Mapping
from typing import NamedTuple

from .products import EMPTY


class Host(NamedTuple):
    name: str
    slots: int
    gpus: int = 0


class Allocation(NamedTuple):
    """The hosts that a run may use."""

    kind: str  # SLURM, TM, SGE, LSF, hostfile, hostlist or local
    hosts: tuple[Host, ...]
    job_id: str = ""
    ends_at: float | None = None  # seconds since 1970
    launches_per_second: float | None = None  # spares the resource manager


class Need(NamedTuple):
    """What one job asks of the allocation."""

    slots: int = 1
    nodes: int = 0  # 0 for any number
    ranks_per_node: int = 0
    gpus: int = 0  # on each of its nodes
    whole_nodes: bool = False
    alone: bool = False  # nothing else runs anywhere
    locks: tuple[str, ...] = ()


class Share(NamedTuple):
    """A job's part of one host. Slots and GPUs count from 0 within what the allocation has there."""

    host: str
    slots: tuple[int, ...]
    gpus: tuple[int, ...] = ()


# Empty when the job has the whole allocation to itself.
Placement = tuple[Share, ...]


class Job(NamedTuple):
    """One launch of one test, or one `[Step]`."""

    id: str  # the same in every run and scratch folder
    section: str
    name: str
    executable: str
    np: int
    argv: str
    params: Mapping[str, str] = EMPTY  # axis to value
    need: Need = Need()
    timeout: float | None = None
