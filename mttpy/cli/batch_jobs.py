"""The batch jobs of one `mttpy submit`, and the order in which they run."""

import argparse
import contextlib
import shlex
import sys
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from mttpy.api import BatchJob, ConfigError, JobState, MttError, Queued, Scheduler, file_name, write_atomically
from mttpy.extensions.plugin_hooks import PluginHooks

from .terminal import Terminal

_UNBUFFERED = "export PYTHONUNBUFFERED=1\n"
# A scheduler may signal every process of the job. The shell only has to outlive mttpy, which stops tests and reports.
_AGAIN_IF_KILLED = """\
trap stopped=yes TERM INT HUP
stopped=
for try in 1 2 3; do
    {command}
    status=$?
    if [ "$status" != 137 ] || [ -n "$stopped" ]; then break; fi
    echo "mttpy was killed in try $try of 3"
done
exit "$status"
"""


class Submission(NamedTuple):
    hooks: PluginHooks
    scheduler: Scheduler
    words: Sequence[str]  # for `mttpy run`
    title: str
    options: argparse.Namespace  # holds the scheduler's own
    shards: int
    scratch: Path
    env: Mapping[str, str]
    has_secrets: bool  # some of the words name variables that hold them
    ticket: str = ""  # if the jobs are waited for: tells their status files from those of other jobs

    @property
    def folder(self) -> Path:
        return self.scratch / file_name(self.scheduler.name.lower())

    def status_file(self, role: str) -> Path:
        """Where the build, or the job that ends the run, notes its exit status."""
        return self.folder / f"{role}-{self.ticket}.status"

    def state_of(self, job_id: str) -> JobState:
        return self.hooks.follow(self.scheduler.name, job_id, self.env)


def scripts(submission: Submission) -> list[str]:
    return [submission.hooks.submit(job._replace(dry_run=True)).script for job in _jobs(submission)]


def submit(submission: Submission, terminal: Terminal) -> list[Queued]:
    """All of the jobs, or none."""
    record = submission.folder / "last-job"
    behind: tuple[str, ...] = ()
    if record.exists():
        earlier = record.read_text().strip()
        if submission.state_of(earlier).state == "queued":
            terminal.print(f"Job {earlier} uses this scratch folder, so this one will start after it.")
            behind = (earlier,)
    jobs = _jobs(submission)
    submission.folder.mkdir(exist_ok=True)
    queued: list[Queued] = []
    try:
        for job in jobs:
            # A later job needs the first one's products, and waits for those between, however they end.
            ids = tuple(each.id for each in queued)
            after_end = ids[1:] if ids else behind
            queued.append(submission.hooks.submit(job._replace(after_success=ids[:1], after_end=after_end)))
    except BaseException as error:
        if queued and isinstance(error, MttError):
            _say_if_aborted(submission, queued[0], terminal)
        cancel(submission, queued, terminal)
        raise
    write_atomically(record, queued[-1].id)
    for job, each in zip(jobs, queued, strict=True):
        terminal.print(f"Submitted batch job {each.id} ({job.role}){_where_output_goes(each)}")
    return queued


def _say_if_aborted(submission: Submission, job: Queued, terminal: Terminal) -> None:
    """A scheduler may refuse the later jobs only because it has given up on the first."""
    with contextlib.suppress(MttError):
        state = submission.state_of(job.id)
        if state.state == "aborted":
            terminal.error(f"job {job.id} ended as {state.description}")


def cancel(submission: Submission, jobs: Sequence[Queued], terminal: Terminal) -> bool:
    """The last goes first, lest the end of the others start it. Says whether all were cancelled."""
    cancelled = True
    for job in reversed(jobs):
        try:
            submission.hooks.cancel(submission.scheduler.name, job.id, submission.env)
        except MttError as error:
            terminal.warning(f"{error}; to end job {job.id}: {how_to_cancel(submission, [job])}")
            cancelled = False
    return cancelled


def how_to_cancel(submission: Submission, jobs: Sequence[Queued]) -> str:
    words: list[str] = []
    for job in jobs:
        words += job.cancel_arguments or [job.id]
    return f"{submission.scheduler.cancel_program or 'cancel'} {shlex.join(dict.fromkeys(words))}"


def _where_output_goes(job: Queued) -> str:
    if not job.outputs:
        return ""
    if len(job.outputs) == 1:
        return f"; its output goes to {job.outputs[0]}"
    return f"; its output goes to {job.outputs[0]} and {len(job.outputs) - 1} more beside it"


def _jobs(submission: Submission) -> list[BatchJob]:
    """All parts have allocations of one size, because the list of tests depends on it."""
    closing = _program(submission, "run")
    whole = BatchJob(
        scheduler=submission.scheduler.name,
        role="run",
        title=submission.title,
        body=f"{_UNBUFFERED}exec {closing}\n",
        folder=submission.folder,
        cwd=Path.cwd(),
        env=submission.env,
        options=submission.options,
    )
    count = submission.shards
    if not count:
        return [whole]
    task = submission.scheduler.task_variable
    if not task:
        raise ConfigError(f"--shards needs array jobs, which the plugin for {submission.scheduler.name} does not offer")
    shard = _AGAIN_IF_KILLED.format(command=f'{_program(submission)} --shard "${task}/{count}"')
    building = _program(submission, "build")
    return [
        whole._replace(role="build", body=f"{_UNBUFFERED}exec {building} --prepare-shards {count}\n"),
        whole._replace(role="shard", body=_UNBUFFERED + shard, tasks=count),
        whole._replace(role="merge", body=f"{_UNBUFFERED}exec {closing} --merge-shards\n"),
    ]


def _program(submission: Submission, status_role: str = "") -> str:
    """A plain `mttpy run`, unless `submit` has work to do in the job."""
    options = []
    if submission.ticket and status_role:
        options.append(f"--status-file={submission.status_file(status_role)}")
    command = ["run"]
    if options or submission.has_secrets:
        command = ["submit", "--in-job", f"--scheduler={submission.scheduler.name}", *options]
    return shlex.join([sys.executable, "-P", "-m", "mttpy", *command, *submission.words])
