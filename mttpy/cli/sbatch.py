"""The batch jobs of one `mttpy submit`: their scripts, and the order in which Slurm runs them."""

from __future__ import annotations

import contextlib
import re
import shlex
import sys
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from mttpy.api import ConfigError, MttError, call_tool, write_atomically

# Slurm signals every process of the job. The shell only has to outlive mttpy, which stops tests and reports.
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
    command: Sequence[str]  # mttpy's arguments
    title: str
    options: Sequence[str]  # sbatch's
    shards: int
    scratch: Path
    cwd: Path
    env: Mapping[str, str]

    @property
    def folder(self) -> Path:
        return self.scratch / "slurm"


class BatchJob(NamedTuple):
    role: str
    options: Sequence[str]
    script: str
    after: str = ""  # a dependency, with `{role}` for that job's id


class Queued(NamedTuple):
    id: str
    outputs: Mapping[Path, str]  # each file with the label of its lines


def batch_jobs(submission: Submission) -> list[BatchJob]:
    """All parts have allocations of one size, because the list of tests depends on it."""
    program = shlex.join([sys.executable, "-P", "-m", "mttpy", *submission.command])
    count = submission.shards
    if not count:
        return [_job(submission, "run", f"exec {program}\n")]
    shard = _AGAIN_IF_KILLED.format(command=f'{program} --shard "$SLURM_ARRAY_TASK_ID/{count}"')
    return [
        _job(submission, "build", f"exec {program} --prepare-shards {count}\n"),
        _job(submission, "shard", shard, f"--array=1-{count}")._replace(after="afterok:{build}"),
        _job(submission, "merge", f"exec {program} --merge-shards\n")._replace(
            after="afterok:{build},afterany:{shard}"
        ),
    ]


def _job(submission: Submission, role: str, body: str, *more: str) -> BatchJob:
    output = f"{str(submission.folder).replace('%', '%%')}/{role}-{'%A_%a' if more else '%j'}.out"
    name = submission.title if role == "run" else f"{submission.title}-{role}"
    options = ["--requeue", "--export=ALL", *submission.options, *more]
    options += [f"--job-name={name}", f"--chdir={submission.cwd}", f"--output={output}", "--open-mode=append"]
    for option in options:
        if not re.fullmatch(r"-[^\n\r]+", option):
            raise ConfigError(f"{option!r} is not an option for sbatch")
    header = "".join(f"#SBATCH {shlex.quote(option)}\n" for option in options)
    return BatchJob(role, options, f"#!/bin/sh\n{header}\nexport PYTHONUNBUFFERED=1\n{body}")


def submit(submission: Submission, say: Callable[[str], None]) -> list[Queued]:
    """All of the jobs, or none."""
    ids: dict[str, str] = {}
    queued, record = [], submission.folder / "last-job"
    behind = ""
    if record.exists() and is_queued(earlier := record.read_text().strip(), submission.env):
        say(f"Job {earlier} uses this scratch folder, so this one will start after it.")
        behind = f"afterany:{earlier}"
    try:
        for job in batch_jobs(submission):
            ids[job.role] = _sbatch(submission, job, job.after.format_map(ids) or behind)
            queued.append(Queued(ids[job.role], _outputs(submission, job.role, ids[job.role])))
    except BaseException:
        with contextlib.suppress(MttError):
            for job_id in reversed(ids.values()):
                call_tool("scancel", job_id, env=submission.env)
        raise
    write_atomically(record, queued[-1].id)
    for role, job_id in ids.items():
        say(f"Submitted batch job {job_id} ({role}); its output goes to {submission.folder}/{role}-{job_id}*.out")
    return queued


def _sbatch(submission: Submission, job: BatchJob, after: str) -> str:
    """The options are on the command line too, because SBATCH_ variables would beat those in the script."""
    script = write_atomically(submission.folder / f"{job.role}.sbatch", job.script, mode=0o700)
    dependency = [f"--dependency={after}", "--kill-on-invalid-dep=yes"] if after else []
    answer = call_tool("sbatch", "--parsable", *job.options, *dependency, str(script), env=submission.env, timeout=120)
    job_id = re.search(r"^(\d+)(;.*)?$", answer, re.MULTILINE)  # a site's filter may print more
    if job_id is None:
        raise MttError(f"sbatch gave no job id: {answer.strip()}")
    return job_id[1]


def _outputs(submission: Submission, role: str, job_id: str) -> dict[Path, str]:
    if role != "shard":
        return {submission.folder / f"{role}-{job_id}.out": ""}
    numbers = range(1, submission.shards + 1)
    return {submission.folder / f"shard-{job_id}_{number}.out": f"[shard {number}] " for number in numbers}


def is_queued(job_id: str, env: Mapping[str, str]) -> bool:
    """Is it waiting or running? The user's defaults for squeue could hide it."""
    env = {name: value for name, value in env.items() if not name.startswith("SQUEUE_")}
    try:
        return job_id in call_tool("squeue", "-h", "-j", job_id, "-o", "%A", env=env).split()
    except MttError as error:
        if "Invalid job id" in error.message:  # it ended long ago
            return False
        raise
