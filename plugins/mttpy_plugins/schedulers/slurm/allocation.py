"""The job's nodes, cores, GPUs and end. The environment has the nodes; Slurm is asked only for what it lacks."""

from __future__ import annotations

import math
import re
import time
from collections.abc import Mapping

from mttpy.api import Allocation, Host, MttError, Scope, call_tool

from ..host_sources import Hosts, expand_counts, expand_hostlist, slurm

_ANSWER_TIMEOUT = 5.0
_FIRST_SPECIAL_STEP = 0xFFFFFFF0  # the batch and interactive steps, which hold no resources
_PROBE = ("srun", "--nodes=1", "--ntasks=1", "--overlap", "--mem=0", "--mpi=none", "--immediate=5", "true")
_MEMORY = ("SLURM_MEM_PER_CPU", "SLURM_MEM_PER_GPU", "SLURM_MEM_PER_NODE")
_OPEN_MPI_BINDING = "PRTE_MCA_hwloc_default_binding_policy"


def describe(scope: Scope, launch_rate: float) -> Allocation | None:
    found = slurm(scope.context.env)
    if found is None or not found.entries:
        return None
    names = map(scope.context.env.get, ("SLURM_CLUSTER_NAME", "SLURM_JOB_PARTITION"))
    allocation = _with_slots(scope, found)._replace(partition="/".join(filter(None, names)))
    if scope.context.dry:  # nothing will be started
        return allocation
    if "SLURM_HET_SIZE" in scope.context.env:
        scope.context.warn("this is a heterogeneous job: tests are placed on its first component only")
    gpus = _gpus(scope, allocation.job_id)
    return allocation._replace(
        hosts=tuple(host._replace(gpus=gpus.get(host.name, 0)) for host in allocation.hosts),
        env={**allocation.env, **_for_any_step(scope.context.env)},
        probe=_PROBE,
        ends_at=_end(scope, allocation.job_id),
        launches_per_second=launch_rate if launch_rate > 0 else None,
    )


def _with_slots(scope: Scope, found: Hosts) -> Allocation:
    """A slot is one of the tasks that the job asked for. If it named no number, each has whole cores."""
    env = scope.context.env
    allocation = found.allocation()
    nodes = expand_hostlist(env.get("SLURM_NODELIST") or env["SLURM_JOB_NODELIST"])
    cpus = expand_counts(env.get("SLURM_JOB_CPUS_PER_NODE", ""))
    if len(cpus) != len(nodes):
        return allocation
    per_task = _number(env, "SLURM_CPUS_PER_TASK") or 1
    threads = _threads_per_core(scope, nodes)
    room = [
        max(1, count // threads[node] // math.ceil(per_task / threads[node]))
        for node, count in zip(nodes, cpus, strict=True)
    ]
    slots = [host.slots for host in found.entries]
    if len(slots) < len(nodes) or _has_made_up_tasks(env, len(nodes)):  # the former in a step on some of the nodes
        slots = room
    elif not any(re.fullmatch("SLURM_NTASKS(_PER_NODE)?(_HET_GROUP_0)?", name) for name in env):
        slots = list(map(min, slots, room))
    changes = {"SLURM_TASKS_PER_NODE": ",".join(map(str, slots))}  # mpirun's slots
    shares_cores = any(threads[node] > 1 and count > most for node, count, most in zip(nodes, slots, room, strict=True))
    if shares_cores and _OPEN_MPI_BINDING not in env:  # Open MPI 5 would refuse a second rank on a core
        changes[_OPEN_MPI_BINDING] = "core:overload-allowed"
    hosts = tuple(Host(node, count, cpus_per_slot=per_task) for node, count in zip(nodes, slots, strict=True) if count)
    return allocation._replace(hosts=hosts, env=changes)


def _has_made_up_tasks(env: Mapping[str, str], nodes: int) -> bool:
    """Given --hint=nomultithread or --threads-per-core but no number of tasks, Slurm writes down one a node."""
    is_one_a_node = _number(env, "SLURM_NTASKS") == nodes and "SLURM_NTASKS_PER_NODE" not in env
    return is_one_a_node and "SLURM_THREADS_PER_CORE" in env


def _threads_per_core(scope: Scope, nodes: list[str]) -> dict[str, int]:
    """How many of the job's CPUs make a core, by node. A site may count cores as its CPUs."""
    env = scope.context.env
    if chosen := _number(env, "SLURM_THREADS_PER_CORE"):
        return dict.fromkeys(nodes, chosen)
    threads = dict.fromkeys(nodes, 1)
    listed = env.get("SLURM_NODELIST") or env["SLURM_JOB_NODELIST"]
    answer = _ask(scope, "the nodes' cores", "sinfo", "-h", "--all", "--Node", "-n", listed, "-o", "%N %c %X %Y")
    for node, cpus, sockets, cores in re.findall(r"^(\S+) (\d+) ([1-9]\d*) ([1-9]\d*)$", answer, re.MULTILINE):
        threads[node] = max(1, int(cpus) // (int(sockets) * int(cores)))
    return threads


def _for_any_step(env: Mapping[str, str]) -> dict[str, str | None]:
    """Undoes what would make srun refuse or wait, whatever the test."""
    unset = ["SLURM_NTASKS_PER_GPU", "SLURM_NTASKS_PER_TRES"]  # they exclude the --ntasks-per-node of mpirun's srun
    if sum(name in env for name in _MEMORY) > 1:  # one is an outer job's; with none a step has this job's
        unset += _MEMORY
    step = _number(env, "SLURM_STEP_ID")
    if step is None or step >= _FIRST_SPECIAL_STEP:
        return dict.fromkeys(unset)
    # As under `srun --pty bash`: this step holds the job's CPUs, and has left its own binding behind.
    unset += [name for name in env if name.startswith(("SLURM_CPU_BIND", "SLURM_MEM_BIND"))]
    return {**dict.fromkeys(unset), "SLURM_OVERLAP": "1"}


def _number(env: Mapping[str, str], name: str) -> int | None:
    if env.get(name, "").isdecimal():
        return int(env[name])
    return None


def _end(scope: Scope, job: str) -> float | None:
    """The last task of an array has the id of the whole array, so each line says whose it is."""
    answer = _ask(scope, "the job's end", "squeue", "-h", "-j", job, "-o", "%A %L")
    left = re.search(rf"^{re.escape(job)} (?:(\d+)-)?(?:(\d+):)?(\d+):(\d+)$", answer, re.MULTILINE)
    if left is None:
        return None
    days, hours, minutes, seconds = (int(part or 0) for part in left.groups())
    return time.time() + ((days * 24 + hours) * 60 + minutes) * 60 + seconds


def _gpus(scope: Scope, job: str) -> dict[str, int]:
    env = scope.context.env
    is_off_the_nodes = "SLURM_JOB_CPUS_PER_NODE" in env and "SLURMD_NODENAME" not in env  # salloc may name no GPUs
    if not is_off_the_nodes and not any(name.startswith("SLURM_") and "GPUS" in name for name in env):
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
    env = {name: value for name, value in scope.context.env.items() if not name.startswith(("SQUEUE_", "SINFO_"))}
    try:
        return call_tool(program, *arguments, env=env, timeout=_ANSWER_TIMEOUT)
    except MttError as error:
        scope.context.warn(f"going on without knowing {what}: {error}")
        return ""
