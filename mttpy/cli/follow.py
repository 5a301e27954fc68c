"""Waiting for batch jobs, and showing their output as it comes."""

from __future__ import annotations

import contextlib
import re
import time
from collections.abc import Mapping, Sequence
from pathlib import Path

from mttpy.api import MttError, call_tool

from .sbatch import Queued, is_queued
from .terminal import Terminal

_TICK = 0.25
_LONGEST_PAUSE = 30.0  # between two questions to the controller
_SILENT_CONTROLLER = 600.0


def follow(jobs: Sequence[Queued], env: Mapping[str, str], terminal: Terminal) -> int:
    """The exit status of the last job. Interrupting this leaves the jobs alone."""
    outputs = [_Output(path, label, terminal) for job in jobs for path, label in job.outputs.items()]
    last, began = jobs[-1].id, time.monotonic()
    answered = next_question = began
    try:
        while True:
            for output in outputs:
                output.show()
            if (now := time.monotonic()) >= next_question:
                try:
                    if not is_queued(last, env):
                        break
                    answered = now
                except MttError:
                    if now - answered > _SILENT_CONTROLLER:
                        raise
                next_question = now + min(_TICK + (now - began) / 20, _LONGEST_PAUSE)
            terminal.flush()
            time.sleep(_TICK)
    except KeyboardInterrupt:
        terminal.warning(f"the jobs go on; to end them: scancel {' '.join(job.id for job in jobs)}")
        raise
    for output in outputs:
        output.show(ended=True)
    return _exit_status(jobs, env, terminal)


class _Output:
    def __init__(self, path: Path, label: str, terminal: Terminal) -> None:
        self._path, self._label, self._terminal = path, label, terminal
        self._shown = 0

    def show(self, ended: bool = False) -> None:
        """A line that is still being written waits for its end."""
        with contextlib.suppress(FileNotFoundError), self._path.open("rb") as file:
            file.seek(self._shown)
            for line in file:
                if ended or line.endswith(b"\n"):
                    self._shown += len(line)
                    self._terminal.print(self._label + line.decode(errors="replace").rstrip("\n"))


def _exit_status(jobs: Sequence[Queued], env: Mapping[str, str], terminal: Terminal) -> int:
    """Only a job that completed has passed. A merge that never started takes the status of the build before it."""
    state, status = _ending(jobs[-1].id, env)
    job = jobs[-1]
    if state != "COMPLETED" and not status and len(jobs) > 1:
        with contextlib.suppress(MttError):
            if (build := _ending(jobs[0].id, env))[0] != "COMPLETED":
                job, (state, status) = jobs[0], build
    if state not in ("COMPLETED", "FAILED") or status > 128:
        terminal.error(f"job {job.id} ended as {state}")
    return status or int(state != "COMPLETED")


def _ending(job_id: str, env: Mapping[str, str]) -> tuple[str, int]:
    answer = call_tool("scontrol", "show", "job", job_id, env=env)
    found = re.search(r"^ +JobState=(\w+).*? ExitCode=(\d+):(\d+)", answer, re.MULTILINE | re.DOTALL)
    if found is None:
        raise MttError(f"scontrol does not say how job {job_id} ended")
    return found[1], 128 + int(found[3]) if int(found[3]) else int(found[2])
