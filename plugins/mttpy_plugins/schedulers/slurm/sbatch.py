"""Submitting with sbatch, and asking how a job is doing."""

from __future__ import annotations

import argparse
import re
import shlex
from collections.abc import Mapping

from mttpy.api import (
    BatchJob,
    ConfigError,
    JobState,
    MttError,
    Queued,
    Result,
    RunView,
    call_tool,
    file_name,
    write_atomically,
)

_FLAGS = {
    "nodes": "-N",
    "partition": "-p",
    "time": "-t",
    "ntasks": "-n",
    "ntasks-per-node": "",
    "cpus-per-task": "-c",
    "account": "-A",
    "qos": "-q",
    "constraint": "-C",
    "nodelist": "-w",
    "job-name": "-J",
    "reservation": "",
    "gres": "",
    "mem": "",
}


def add_options(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("--sbatch", action="append", default=[], metavar="OPTION", help="for sbatch, as --sbatch=--mail-type=END")
    add("--exclusive", action="store_true", help=argparse.SUPPRESS)
    for name, short in _FLAGS.items():
        add(*filter(None, (short, f"--{name}")), dest=name, help=argparse.SUPPRESS)
    flags = " ".join(short or f"--{name}" for name, short in _FLAGS.items())
    parser.epilog = f"As for sbatch: {flags} --exclusive. Without a number of tasks, the job takes whole nodes."


def submit(job: BatchJob) -> Queued:
    """The options are on the command line too, because SBATCH_ variables would beat those in the script."""
    options = _options(job)
    header = "".join(f"#SBATCH {shlex.quote(option)}\n" for option in options)
    text = f"#!/bin/sh\n{header}\n{job.body}"
    if job.dry_run:
        return Queued("", script=text)
    script = write_atomically(job.folder / f"{job.role}.sbatch", text, mode=0o700)
    answer = call_tool("sbatch", "--parsable", *options, *_dependency(job), str(script), env=job.env, timeout=120)
    found = re.search(r"^(\d+)(;.*)?$", answer, re.MULTILINE)  # a site's filter may print more
    if found is None:
        raise MttError(f"sbatch gave no job id: {answer.strip()}")
    job_id = found[1]
    names = [f"{job_id}_{task}" for task in range(1, job.tasks + 1)] or [job_id]
    return Queued(job_id, outputs=tuple(job.folder / f"{job.role}-{name}.out" for name in names), script=text)


def _options(job: BatchJob) -> list[str]:
    given = vars(job.options)
    own = [f"--{name}={given[name]}" for name in _FLAGS if given[name] and name != "job-name"]
    own += job.options.sbatch
    has_size = any(option.startswith(("--ntasks", "--exclusive", "--oversubscribe")) for option in own)
    if job.options.exclusive or not has_size:
        own.append("--exclusive")
    number = "%j"
    if job.tasks:
        own.append(f"--array=1-{job.tasks}")
        number = "%A_%a"
    name = given["job-name"] or job.title
    if job.role != "run":
        name += f"-{job.role}"
    output = f"{str(job.folder).replace('%', '%%')}/{job.role}-{number}.out"
    options = ["--requeue", "--export=ALL", *own]
    options += [f"--job-name={name}", f"--chdir={job.cwd}", f"--output={output}", "--open-mode=append"]
    for option in options:
        if not re.fullmatch(r"-[^\n\r]+", option):
            raise ConfigError(f"{option!r} is not an option for sbatch")
    return options


def _dependency(job: BatchJob) -> list[str]:
    awaited = [f"afterok:{job_id}" for job_id in job.after_success]
    awaited += [f"afterany:{job_id}" for job_id in job.after_end]
    if not awaited:
        return []
    return [f"--dependency={','.join(awaited)}", "--kill-on-invalid-dep=yes"]


def state_of(job_id: str, env: Mapping[str, str]) -> JobState:
    if _is_queued(job_id, env):
        return JobState("queued")
    try:
        answer = call_tool("scontrol", "show", "job", job_id, env=env)
    except MttError as error:
        return JobState("unknown", description=error.message)
    found = re.search(r"^ +JobState=(\w+).*? ExitCode=(\d+):(\d+)", answer, re.MULTILINE | re.DOTALL)
    if found is None:
        return JobState("unknown", description=f"scontrol does not say how job {job_id} ended")
    state = found[1]
    status = int(found[2])
    if signum := int(found[3]):
        status = 128 + signum
    if state == "COMPLETED" or (state == "FAILED" and 0 < status <= 128):
        return JobState("exited", status)
    return JobState("aborted", status, state)


def _is_queued(job_id: str, env: Mapping[str, str]) -> bool:
    """Is it waiting or running? The user's defaults for squeue could hide it."""
    env = {name: value for name, value in env.items() if not name.startswith("SQUEUE_")}
    try:
        return job_id in call_tool("squeue", "-h", "-j", job_id, "-o", "%A", env=env).split()
    except MttError as error:
        if "Invalid job id" in error.message:  # squeue's only sign that it ended long ago
            return False
        raise


def repro_header(run: RunView, result: Result) -> list[str]:
    """A packed test's command names its nodes, so it asks for the same."""
    options = [f"--job-name={file_name('repro-' + result.name)}"]
    if run.info.allocation == "SLURM":
        hosts = result.hosts or run.info.hosts
        options += [f"--nodes={len(hosts)}", f"--ntasks-per-node={max(hosts.values(), default=1)}"]
        if result.hosts:
            options.append(f"--nodelist={','.join(hosts)}")
    else:
        options.append(f"--ntasks={result.np or 1}")
    return [f"#SBATCH {option}" for option in options]
