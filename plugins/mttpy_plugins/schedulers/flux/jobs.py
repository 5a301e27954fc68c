"""The Flux jobs that a test has started, as the run's keeper tells of them."""

from __future__ import annotations

import json
import signal
import socket
import tempfile
import time
from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from mttpy.api import Command, Exit, MttError, Step, one_line, remove_tree

from ...launch.marks import mark_of
from ..more_time import first_start, granted
from .allocation import further_broker
from .plugin import is_inside

_PATIENCE = 30.0  # for the keeper to start or answer, and for a killed job to end
_ORDINARY_START = 0.25
_LATE_SUBMISSION = 1.0  # a job reaches the queue even if its `flux run` is killed meanwhile


class FluxJob(NamedTuple):
    id: str
    is_active: bool
    submitted: float
    dequeued: float | None  # None while it waits for resources
    nodes: Sequence[tuple[int, str, int]]  # each one's broker rank, machine and number of tasks


class Keeper:
    """The run's `keeper.py`. Any thread may ask it."""

    def __init__(self, step: Step) -> None:
        self._folder = Path(tempfile.mkdtemp(prefix="mttpy-flux-", dir="/tmp"))  # a socket's path must be short
        self._socket = self._folder / "keeper"
        argv = ("flux", "python", str(Path(__file__).with_name("keeper.py")), str(self._socket))
        self._process = step.context.runner.shielded().start(Command(argv, Path("/"), step.env))
        step.core.at_end("Flux's jobs", self._close)
        deadline = time.monotonic() + _PATIENCE
        while not self._socket.exists():
            if self._process.wait(0.01) or time.monotonic() > deadline:
                raise MttError(f"cannot watch Flux's jobs: {self._why_not(self._process.stop())}")

    def jobs(self, tag: str, end: bool = False) -> list[FluxJob]:
        """Those of the command with this tag, oldest first. With `end`, the active ones are told to end."""
        try:
            with socket.socket(socket.AF_UNIX) as connection, connection.makefile() as stream:
                connection.settimeout(_PATIENCE)
                connection.connect(str(self._socket))
                connection.sendall(json.dumps({"tag": tag, "end": end}).encode() + b"\n")
                return [FluxJob(**fields) for fields in json.load(stream)]
        except (OSError, ValueError) as error:
            ended = self._process.wait(1)
            raise MttError(f"cannot ask for its Flux jobs: {self._why_not(ended) if ended else error}") from None

    def _close(self) -> None:
        self._process.stop(signal.SIGINT)
        remove_tree(self._folder)

    @staticmethod
    def _why_not(ended: Exit) -> str:
        last_line = ended.output.strip().rpartition("\n")[2]
        return f"`flux python`: {one_line(last_line, 200) or ended.describe()}"


def keeper_of(step: Step) -> Keeper:
    return step.core.once("Flux's keeper", lambda: Keeper(step))


def jobs_of(step: Step, pids: Sequence[int]) -> list[FluxJob]:
    """Those of the command to which these live processes belong."""
    return keeper_of(step).jobs(mark_of(pids).partition("=")[2])


def time_left(step: Step, pids: Sequence[int], limit: float, longest_wait: float) -> float | None:
    """What remains of a test's time limit once the wait for its first job is taken off."""
    jobs = jobs_of(step, pids)
    began = first_start(pids)
    if not jobs or began is None:
        return None
    now = time.time()
    waited = (jobs[0].dequeued or now) - jobs[0].submitted
    if jobs[0].dequeued and waited < _ORDINARY_START:
        return None
    note = "its Flux job had to wait for resources; the wait does not count towards its time limit"
    return granted(step, began + limit + min(waited, longest_wait) - now, note)


def end_jobs(step: Step, ended: Exit) -> list[FluxJob]:
    """All the jobs of a command that has ended, once none is active. A `flux run` that was killed leaves its job."""
    keeper = keeper_of(step)
    began = time.monotonic()
    least_wait = _LATE_SUBMISSION if ended.killed else 0
    pause = 0.05
    while True:
        jobs = keeper.jobs(ended.tag, end=True)
        active = [job.id for job in jobs if job.is_active]
        waited = time.monotonic() - began
        if not active and waited >= least_wait:
            return jobs
        if waited > _PATIENCE:
            step.context.warn(f"Flux job {', '.join(active)} is still there {_PATIENCE:g} s after it was killed")
            return jobs
        step.context.runner.sleep(pause)
        pause = min(2 * pause, 0.5)


def ranks_by_host(step: Step, jobs: Sequence[FluxJob]) -> dict[str, int]:
    """The most that any of the jobs had on each host."""
    allocation = step.context.allocation
    assert allocation is not None
    known = step.core.once("Flux's hosts", lambda: {host.name for host in allocation.hosts})
    most = Counter[str]()
    for job in jobs:
        for rank, machine, tasks in job.nodes:
            name = further_broker(machine, rank)
            most |= Counter({name if name in known else machine: tasks})
    return dict(most)


def ways_to_nodes(step: Step, pids: Sequence[int]) -> list[tuple[str, ...]]:
    """The words that run a command on each machine that has the test's jobs, if it has any."""
    if not is_inside(step):
        return []
    brokers = {machine: rank for job in jobs_of(step, pids) if job.is_active for rank, machine, _ in job.nodes}
    return [("flux", "exec", f"--rank={rank}") for rank in brokers.values()]
