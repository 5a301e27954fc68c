"""The job's nodes, GPUs and end. The environment has the nodes; Slurm is asked only for what it lacks."""

from __future__ import annotations

import re
import time

from mttpy.api import Allocation, MttError, Scope, call_tool

from ..host_sources import expand_hostlist, slurm

_ANSWER_TIMEOUT = 5.0


def describe(scope: Scope, launch_rate: float) -> Allocation | None:
    found = slurm(scope.context.env)
    if found is None or not found.entries:
        return None
    names = map(scope.context.env.get, ("SLURM_CLUSTER_NAME", "SLURM_JOB_PARTITION"))
    allocation = found.allocation()._replace(partition="/".join(filter(None, names)))
    if scope.context.dry:  # nothing will be started
        return allocation
    gpus = _gpus(scope, allocation.job_id)
    return allocation._replace(
        hosts=tuple(host._replace(gpus=gpus.get(host.name, 0)) for host in allocation.hosts),
        ends_at=_end(scope, allocation.job_id),
        launches_per_second=launch_rate if launch_rate > 0 else None,
    )


def _end(scope: Scope, job: str) -> float | None:
    """The last task of an array has the id of the whole array, so each line says whose it is."""
    answer = _ask(scope, "the job's end", "squeue", "-h", "-j", job, "-o", "%A %L")
    left = re.search(rf"^{re.escape(job)} (?:(\d+)-)?(?:(\d+):)?(\d+):(\d+)$", answer, re.MULTILINE)
    if left is None:
        return None
    days, hours, minutes, seconds = (int(part or 0) for part in left.groups())
    return time.time() + ((days * 24 + hours) * 60 + minutes) * 60 + seconds


def _gpus(scope: Scope, job: str) -> dict[str, int]:
    if not any(name.startswith("SLURM_") and "GPUS" in name for name in scope.context.env):
        return {}
    gpus: dict[str, int] = {}
    answer = _ask(scope, "the job's GPUs", "scontrol", "--details", "show", "job", job)
    own = f"\n{answer}".partition(f"\nJobId={job} ")[2].partition("\nJobId=")[0]
    for nodes, resources in re.findall(r"^ +Nodes=(\S+) .*GRES=(\S*)", own, re.MULTILINE):
        count = sum(map(int, re.findall(r"(?:^|,)gpu(?::[^:,()]+)?:(\d+)(?=[(,]|$)", resources)))
        gpus |= dict.fromkeys(expand_hostlist(nodes), count)
    return gpus


def _ask(scope: Scope, what: str, program: str, *arguments: str) -> str:
    """A run can do without the answer."""
    env = {name: value for name, value in scope.context.env.items() if not name.startswith("SQUEUE_")}
    try:
        return call_tool(program, *arguments, env=env, timeout=_ANSWER_TIMEOUT)
    except MttError as error:
        scope.context.warn(f"going on without knowing {what}: {error}")
        return ""
