"""Waiting for batch jobs, and showing their output as it comes."""

from __future__ import annotations

import contextlib
import time
from collections.abc import Sequence
from pathlib import Path

from mttpy.api import JobState, MttError, Queued

from .batch_jobs import Submission
from .terminal import Terminal

_TICK = 0.25
_LONGEST_PAUSE = 30.0  # between two questions to the scheduler
_LONGEST_SILENCE = 600.0


def follow(submission: Submission, jobs: Sequence[Queued], terminal: Terminal) -> int:
    """The exit status of the last job. Interrupting this leaves the jobs alone."""
    outputs = [output for job in jobs for output in _outputs(job, terminal)]
    try:
        ending = _wait(submission, jobs[-1], outputs, terminal)
    except KeyboardInterrupt:
        ids = " ".join(job.id for job in jobs)
        terminal.warning(f"the jobs go on; to end them: {submission.scheduler.cancel_program or 'cancel'} {ids}")
        raise
    for output in outputs:
        output.show(ended=True)
    return _exit_status(submission, jobs, ending, terminal)


class _Output:
    def __init__(self, path: Path, label: str, terminal: Terminal) -> None:
        self._path = path
        self._label = label
        self._terminal = terminal
        self._shown = 0

    def show(self, ended: bool = False) -> None:
        """A line that is still being written waits for its end."""
        with contextlib.suppress(FileNotFoundError), self._path.open("rb") as file:
            file.seek(self._shown)
            for line in file:
                if ended or line.endswith(b"\n"):
                    self._shown += len(line)
                    self._terminal.print(self._label + line.decode(errors="replace").rstrip("\n"))


def _outputs(job: Queued, terminal: Terminal) -> list[_Output]:
    if len(job.outputs) == 1:
        return [_Output(job.outputs[0], "", terminal)]
    return [_Output(path, f"[shard {number}] ", terminal) for number, path in enumerate(job.outputs, 1)]


def _wait(submission: Submission, job: Queued, outputs: Sequence[_Output], terminal: Terminal) -> JobState:
    began = answered = next_question = time.monotonic()
    while True:
        for output in outputs:
            output.show()
        now = time.monotonic()
        if now >= next_question:
            try:
                state = submission.state_of(job.id)
            except MttError:
                if now - answered > _LONGEST_SILENCE:
                    raise
            else:
                if state.state != "queued":
                    return state
                answered = now
            next_question = now + min(_TICK + (now - began) / 20, _LONGEST_PAUSE)
        terminal.flush()
        time.sleep(_TICK)


def _exit_status(submission: Submission, jobs: Sequence[Queued], ending: JobState, terminal: Terminal) -> int:
    """Only a job that exited with 0 has passed. A merge that never started takes the status of the build before it."""
    job = jobs[-1]
    if ending.state == "unknown":
        raise MttError(ending.description)
    if ending.state == "aborted" and not ending.exit_status and len(jobs) > 1:
        with contextlib.suppress(MttError):
            build = submission.state_of(jobs[0].id)
            if build.state == "aborted" or build.exit_status:
                job = jobs[0]
                ending = build
    if ending.state == "exited":
        return ending.exit_status
    terminal.error(f"job {job.id} ended as {ending.description}")
    return ending.exit_status or 1
