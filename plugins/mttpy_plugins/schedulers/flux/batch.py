"""Submitting with `flux batch`, and asking how a job is doing. The id of an array is its jobs' ids, between commas."""

from __future__ import annotations

import argparse
import contextlib
import json
import re
import shlex
from collections.abc import Mapping, Sequence
from typing import Any

from mttpy.api import BatchJob, ConfigError, JobState, MttError, Queued, call_tool, one_line, write_atomically

from .allocation import plain_id
from .plugin import TASK_VARIABLE

_FLAGS = {
    "nodes": "-N",
    "nslots": "-n",
    "cores-per-slot": "-c",
    "gpus-per-slot": "-g",
    "queue": "-q",
    "bank": "-B",
    "time-limit": "-t",
    "job-name": "",
    "requires": "",
}


def add_options(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("--flux", action="append", default=[], metavar="OPTION", help="for flux batch, as --flux=--urgency=hold")
    add("--exclusive", action="store_true", help=argparse.SUPPRESS)
    for name, short in _FLAGS.items():
        add(*filter(None, (short, f"--{name}")), dest=name, help=argparse.SUPPRESS)
    flags = " ".join(short or f"--{name}" for name, short in _FLAGS.items())
    parser.epilog = f"As for flux batch: {flags} --exclusive. Without a number of slots, the job takes whole nodes."


def submit(job: BatchJob) -> Queued:
    """All of an array's jobs, or none."""
    header = "".join(f"# flux: {shlex.quote(option)}\n" for option in _options(job))
    text = f"#!/bin/sh\n{header}\n{job.body}"
    if job.dry_run:
        return Queued("", script=text)
    script = write_atomically(job.folder / f"{job.role}.sh", text, mode=0o700)
    awaited = [f"--dependency=afterok:{each}" for each in _ids(*job.after_success)]
    awaited += [f"--dependency=afterany:{each}" for each in _ids(*job.after_end)]
    tasks = [[f"--env={TASK_VARIABLE}={number}"] for number in range(1, job.tasks + 1)]
    ids: list[str] = []
    try:
        for task in tasks or [[]]:
            ids.append(_batch([*awaited, *task, str(script)], job.env))
    except BaseException:
        if ids:
            with contextlib.suppress(MttError):
                cancel(",".join(ids), job.env)
        raise
    outputs = tuple(job.folder / f"{job.role}-{each}.out" for each in ids)
    return Queued(",".join(ids), outputs=outputs, script=text, cancel_arguments=tuple(ids))


def _options(job: BatchJob) -> list[str]:
    given = vars(job.options)
    options = [f"--{name}={given[name]}" for name in _FLAGS if given[name] and name != "job-name"]
    options += job.options.flux
    if not any(option.startswith(("--nodes", "-N", "--nslots", "-n")) for option in options):
        options.append("--nodes=1")
    if job.options.exclusive:
        options.append("--exclusive")
    name = given["job-name"] or job.title
    if job.role != "run":
        name += f"-{job.role}"
    options += [f"--job-name={name}", f"--cwd={job.cwd}", f"--output={job.folder}/{job.role}-{{{{id.f58plain}}}}.out"]
    for option in options:
        if not re.fullmatch(r"-[^\n\r]+", option):
            raise ConfigError(f"{option!r} is not an option for flux batch")
    return options


def _batch(arguments: Sequence[str], env: Mapping[str, str]) -> str:
    answer = call_tool("flux", "batch", *arguments, env=env, timeout=120)
    found = re.search(r"^f\w+$", plain_id(answer), re.MULTILINE)  # a site's plugin may print more
    if found is None:
        raise MttError(f"flux batch gave no job id: {answer.strip()}")
    return found[0]


def cancel(job_id: str, env: Mapping[str, str]) -> None:
    """Flux fails for a job that has ended already."""
    try:
        call_tool("flux", "cancel", *_ids(job_id), env=env)
    except MttError:
        if state_of(job_id, env).state == "queued":
            raise


def state_of(job_id: str, env: Mapping[str, str]) -> JobState:
    """An array is queued while any of its jobs is, and has the state of the worst afterwards."""
    states = [state_from(json.loads(line)) for line in _listed(_ids(job_id), env)]
    if queued := [each for each in states if each.state == "queued"]:
        return queued[0]
    if not states:
        return JobState("unknown", description=f"Flux does not know job {job_id}")
    return max(states, key=lambda each: (each.state == "aborted", each.exit_status))


def _listed(ids: Sequence[str], env: Mapping[str, str]) -> list[str]:
    """A line of JSON for each job that Flux still knows."""
    lines = []
    for each in ids:
        try:
            lines.append(call_tool("flux", "jobs", "--json", each, env=env))
        except MttError as error:
            if not re.search(r"JobID \S+ unknown", error.message):  # its only sign that the job was purged
                raise
    return lines


def state_from(job: Mapping[str, Any]) -> JobState:
    """`job` is what `flux jobs --json` prints."""
    if job["state"] != "INACTIVE":
        return JobState("queued", description=_why_pending(job))
    status = job.get("returncode", 0) if "t_run" in job else 0
    if status < 0:
        status = 128 - status
    exception = job.get("exception", {})
    is_fatal = exception.get("occurred") and exception.get("severity") == 0
    if not is_fatal and status <= 128:
        return JobState("exited", status)
    if note := exception.get("note"):
        return JobState("aborted", status, f"{job['result']} ({one_line(note, 200)})")
    return JobState("aborted", status, job["result"])


def _why_pending(job: Mapping[str, Any]) -> str:
    if job["state"] in ("RUN", "CLEANUP"):
        return ""
    if job.get("urgency") == 0:
        return "pending (held)"
    if job["state"] == "DEPEND":
        return "pending (dependency)"
    reason = job.get("annotations", {}).get("sched", {}).get("reason_pending")
    if not reason:
        return "pending"
    return f"pending ({one_line(reason, 200)})"


def _ids(*jobs: str) -> list[str]:
    return [each for job in jobs for each in job.split(",")]
