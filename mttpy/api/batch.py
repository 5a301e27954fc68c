"""Batch systems: what mttpy must know of one, and the jobs that `mttpy submit` hands to it."""

from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Literal, NamedTuple

from .results import Result, RunView

if TYPE_CHECKING:
    from argparse import ArgumentParser, Namespace


class Scheduler(NamedTuple):
    """A batch system. With a `submit_program`, its plugin implements `mtt_submit`, `mtt_follow` and `mtt_cancel`."""

    name: str  # for `mttpy submit --scheduler`
    job_id_variables: tuple[str, ...] = ()  # a test's id does not depend on these
    variable_prefixes: tuple[str, ...] = ()  # variables that differ from job to job, and do not hinder a resume
    submit_program: str = ""  # where this is on PATH, jobs can be submitted
    cancel_program: str = ""  # what a user types to end a job
    task_variable: str = ""  # in an array job, holds the task's number
    add_options: "Callable[[ArgumentParser], None] | None" = None  # flags for `submit`; they win over those of `run`
    repro_header: Callable[[RunView, Result], Sequence[str]] | None = None  # lines for the top of a repro script


class BatchJob(NamedTuple):
    """One job to submit. The scheduler's plugin keeps its script and its output in `folder`."""

    scheduler: str
    role: Literal["run", "build", "shard", "merge"]
    title: str  # the same for all the jobs of a run
    body: str  # a POSIX shell script, without its first line
    folder: Path
    cwd: Path
    env: Mapping[str, str]  # the job needs all of it
    options: "Namespace"  # holds the flags of `Scheduler.add_options`
    tasks: int = 0  # for an array, its size; the tasks count from 1
    after_success: tuple[str, ...] = ()  # ids of jobs that must succeed first
    after_end: tuple[str, ...] = ()  # ids of jobs that must end first, in any way
    dry_run: bool = False  # only make the script: write nothing and submit nothing


class Queued(NamedTuple):
    """A job that was submitted."""

    id: str  # empty in a dry run
    outputs: tuple[Path, ...] = ()  # the file that it prints to; for an array, one for each task
    script: str = ""  # what a dry run shows
    cancel_arguments: tuple[str, ...] = ()  # what a user gives `Scheduler.cancel_program`, if not just the id


class JobState(NamedTuple):
    """What a scheduler says of a job."""

    state: Literal["queued", "exited", "aborted", "unknown"]  # `queued` while it waits or runs
    exit_status: int = 0  # as a shell gives it
    description: str = ""  # in the scheduler's own words; for `queued`, why it is not running
