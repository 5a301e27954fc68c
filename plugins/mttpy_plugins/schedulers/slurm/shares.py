"""The environment in which a share of a Slurm allocation looks like all of it."""

from __future__ import annotations

from collections.abc import Mapping

from mttpy.api import Placement

# srun would take these over from the batch job.
_INHERITED = frozenset(
    f"SLURM_{name}"
    for name in ("NTASKS_PER_NODE", "DISTRIBUTION", "EXACT", "OVERLAP", "GPUS", "GPUS_PER_NODE", "GPUS_PER_TASK")
)
# Steps see everything that the job has on their nodes, and never wait for each other.
OVERLAPPING_STEPS = {"SLURM_OVERLAP": "1", "SLURM_CPU_BIND": "none"}


def share_as_allocation(env: Mapping[str, str], placement: Placement, hostfile: str) -> dict[str, str]:
    ranks = [len(share.slots) for share in placement]
    inside = {name: value for name, value in env.items() if name not in _INHERITED}
    inside |= dict.fromkeys(("SLURM_NODELIST", "SLURM_JOB_NODELIST"), ",".join(share.host for share in placement))
    inside |= dict.fromkeys(("SLURM_NNODES", "SLURM_JOB_NUM_NODES"), str(len(placement)))
    inside |= dict.fromkeys(("SLURM_NTASKS", "SLURM_NPROCS"), str(sum(ranks)))
    inside["SLURM_TASKS_PER_NODE"] = ",".join(map(str, ranks))
    inside["SLURM_HOSTFILE"] = hostfile  # the only variable by which srun chooses nodes
    if "SLURM_MEM_PER_CPU" not in env and "SLURM_MEM_PER_GPU" not in env:
        inside["SLURM_MEM_PER_NODE"] = "0"  # may use the job's memory, and takes none from the next step
    return inside


def exact_steps(env: Mapping[str, str], gpus: int) -> dict[str, str]:
    """Slurm gives each step CPUs and GPUs of its own. One that names no GPUs would take them all."""
    exact = {"SLURM_EXACT": "1", "SLURM_GRES": f"gpu:{gpus}" if gpus else "none"}
    if "SLURM_CPUS_PER_TASK" in env:
        exact["SRUN_CPUS_PER_TASK"] = env["SLURM_CPUS_PER_TASK"]
    return exact
