"""Submitting with sbatch, and asking how a job is doing."""

from __future__ import annotations

import argparse
import re
import shlex
from collections.abc import Mapping
from typing import NamedTuple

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

from .outer_job import without_outer_job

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


class _JobId(NamedTuple):
    """A number means nothing without its cluster, which sbatch names if `--clusters` chose it."""

    number: str
    cluster: str

    @classmethod
    def parse(cls, text: str) -> _JobId:
        number, _, cluster = text.partition("@")
        return cls(number=number, cluster=cluster)

    def __str__(self) -> str:
        return f"{self.number}@{self.cluster}".removesuffix("@")

    @property
    def options(self) -> list[str]:
        if not self.cluster:
            return []
        return [f"--clusters={self.cluster}"]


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
    env = without_outer_job(job.env)
    answer = call_tool("sbatch", "--parsable", *options, *_dependency(job), str(script), env=env, timeout=120)
    found = re.search(r"^(\d+)(?:;(\S+))?$", answer, re.MULTILINE)  # a site's filter may print more
    if found is None:
        raise MttError(f"sbatch gave no job id: {answer.strip()}")
    job_id = _JobId(number=found[1], cluster=found[2] or "")
    for earlier in job.after_end:
        if _JobId.parse(earlier).cluster != job_id.cluster:
            cancel(str(job_id), env)
            raise MttError(f"job {job_id} cannot wait for job {earlier} on another cluster; choose another -s")
    names = [f"{job_id.number}_{task}" for task in range(1, job.tasks + 1)] or [job_id.number]
    return Queued(
        id=str(job_id),
        outputs=tuple(job.folder / f"{job.role}-{name}.out" for name in names),
        script=text,
        cancel_arguments=(*job_id.options, job_id.number),
    )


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
    awaited = [f"afterok:{_JobId.parse(each).number}" for each in job.after_success]
    awaited += [f"afterany:{_JobId.parse(each).number}" for each in job.after_end]
    if not awaited:
        return []
    options = [f"--dependency={','.join(awaited)}", "--kill-on-invalid-dep=yes"]
    if job.after_success:  # given several clusters, sbatch would choose afresh
        options += _JobId.parse(job.after_success[0]).options
    return options


def cancel(job_id: str, env: Mapping[str, str]) -> None:
    job = _JobId.parse(job_id)
    _call("scancel", job, job.number, env=env)


def state_of(job_id: str, env: Mapping[str, str]) -> JobState:
    job = _JobId.parse(job_id)
    return _in_queue(job, env) or _ending(job, env)


def _ending(job: _JobId, env: Mapping[str, str]) -> JobState:
    try:
        answer = _call("scontrol", job, "show", "job", job.number, env=env)
    except MttError as error:
        return JobState("unknown", description=error.message)
    found = re.search(r"^ +JobState=(\w+).*? ExitCode=(\d+):(\d+)", answer, re.MULTILINE | re.DOTALL)
    if found is None:
        return JobState("unknown", description=f"scontrol does not say how job {job} ended")
    state = found[1]
    status = int(found[2])
    if signum := int(found[3]):
        status = 128 + signum
    if state == "COMPLETED" or (state == "FAILED" and 0 < status <= 128):
        return JobState("exited", status)
    return JobState("aborted", status, state)


def _in_queue(job: _JobId, env: Mapping[str, str]) -> JobState | None:
    """None unless it waits or runs. An array runs if any of its tasks does."""
    try:
        answer = _call("squeue", job, "-h", "-j", job.number, "-o", "%F %T %r", env=env)
    except MttError as error:
        if "Invalid job id" in error.message:  # squeue's only sign that it ended long ago
            return None
        raise
    reasons = dict(re.findall(rf"^{job.number} (\S+) ?(.*)$", answer, re.MULTILINE))
    if not reasons:
        return None
    if "SUSPENDED" in reasons:
        return JobState("queued", description="suspended")
    if "RUNNING" in reasons or reasons.get("PENDING", "None") == "None":
        return JobState("queued")
    return JobState("queued", description=f"pending ({reasons['PENDING']})")


def _call(program: str, job: _JobId, *arguments: str, env: Mapping[str, str]) -> str:
    """The user's defaults could hide the job, spare it, ask a question, or name another cluster."""
    defaults = (f"{program.upper()}_", "SLURM_CLUSTERS")
    env = {name: value for name, value in env.items() if not name.startswith(defaults)}
    return call_tool(program, *job.options, *arguments, env=env)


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
