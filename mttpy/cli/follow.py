"""Waiting for batch jobs, and showing their output as it comes."""

from __future__ import annotations

import contextlib
import os
import signal
import time
from collections.abc import Iterator, Sequence
from pathlib import Path

from mttpy.api import JobState, MttError, Queued

from .batch_jobs import Submission, cancel, how_to_cancel, submit
from .terminal import Terminal

_TICK = 0.25
_LONGEST_PAUSE = 30.0  # between two questions to the scheduler
_LONGEST_SILENCE = 600.0
_LONGEST_ENDING = 60.0  # for cancelled jobs to write their reports


def submit_and_follow(submission: Submission, terminal: Terminal) -> int:
    """The exit status of the last job. Ctrl-C leaves the jobs alone, but a CI system's signal cancels them."""
    submission = submission._replace(ticket=os.urandom(4).hex())
    with _cancelling_signals(terminal) as signals, _removing_status_files(submission):
        jobs = submit(submission, terminal)
        queue = _Queue(submission, jobs, terminal)
        try:
            for _ in queue.waiting():
                if signals:
                    queue.cancel(signal.Signals(signals[0]))
                    return 128 + signals[0]
        except (KeyboardInterrupt, MttError):
            terminal.warning(f"the jobs go on; to end them: {how_to_cancel(submission, jobs)}")
            raise
        return queue.exit_status()


@contextlib.contextmanager
def _cancelling_signals(terminal: Terminal) -> Iterator[list[int]]:
    """Those received so far. They raise nothing, so that no job's id is lost while it is being submitted."""
    received: list[int] = []
    wanted = [signal.SIGTERM]
    # GitHub and Azure cancel with SIGINT first. Where there is no terminal, it is not somebody's Ctrl-C.
    attended = terminal.out.isatty() or terminal.err.isatty() or os.isatty(0)
    if not attended and signal.getsignal(signal.SIGINT) != signal.SIG_IGN:
        wanted.append(signal.SIGINT)
    before = {each: signal.signal(each, lambda signum, _: received.append(signum)) for each in wanted}
    try:
        yield received
    finally:
        for each, handler in before.items():
            signal.signal(each, handler)


@contextlib.contextmanager
def _removing_status_files(submission: Submission) -> Iterator[None]:
    try:
        yield
    finally:
        for role in ("build", "run"):
            submission.status_file(role).unlink(missing_ok=True)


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


class _Queue:
    """The jobs of one submission, each of which waits for those before it."""

    def __init__(self, submission: Submission, jobs: Sequence[Queued], terminal: Terminal) -> None:
        self._submission = submission
        self._jobs = jobs
        self._terminal = terminal
        self._outputs = [output for job in jobs for output in _outputs(job, terminal)]
        self._left = list(jobs)  # those not known to have ended
        self._endings: dict[str, JobState] = {}
        self._told = ""

    def waiting(self) -> Iterator[None]:
        """Yields several times a second, until the last job has ended."""
        began = answered = next_question = time.monotonic()
        while self._left:
            yield
            now = time.monotonic()
            if now >= next_question:
                try:
                    self._ask()
                    answered = now
                except MttError:
                    if now - answered > _LONGEST_SILENCE:
                        raise
                next_question = now + min(_TICK + (now - began) / 20, _LONGEST_PAUSE)
            for output in self._outputs:
                output.show(ended=not self._left)
            self._terminal.flush()
            if self._left:
                time.sleep(_TICK)

    def _ask(self) -> None:
        while self._left:
            job = self._left[0]
            state = self._submission.state_of(job.id)
            if state.state == "queued":
                self._tell(job, state.description)
                return
            self._endings[job.id] = state
            del self._left[0]

    def _tell(self, job: Queued, description: str) -> None:
        news = f"Job {job.id} is {description}"
        if description and news != self._told:
            self._terminal.print(news)
        self._told = news

    def cancel(self, signum: signal.Signals) -> None:
        self._terminal.warning(f"{signum.name}: cancelling the run")
        if not cancel(self._submission, self._left, self._terminal):
            return
        limit = time.monotonic() + _LONGEST_ENDING
        for _ in self.waiting():
            if time.monotonic() > limit:
                return

    def exit_status(self) -> int:
        """Only a job that exited with 0 has passed. A merge that never started takes the status of the build."""
        first = self._jobs[0]
        job = self._jobs[-1]
        ending = self._ending(job, "run")
        if job is not first and ending.state != "exited" and not ending.exit_status:
            build = self._ending(first, "build")
            if build.state == "aborted" or build.exit_status:
                job = first
                ending = build
        if ending.state == "unknown":
            raise MttError(f"job {job.id} has ended, and left no exit status: {ending.description}")
        if ending.state == "exited":
            return ending.exit_status
        self._terminal.error(f"job {job.id} ended as {ending.description}")
        return ending.exit_status or 1

    def _ending(self, job: Queued, role: str) -> JobState:
        """A scheduler may forget a job within seconds of its end, so mttpy's own note stands in."""
        ending = self._endings[job.id]
        if ending.state == "unknown":
            with contextlib.suppress(OSError, ValueError):
                return JobState("exited", int(self._submission.status_file(role).read_text()))
        return ending
