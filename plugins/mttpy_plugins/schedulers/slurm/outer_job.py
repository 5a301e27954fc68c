"""Submitting from inside a job, as under scrontab.

Slurm hands the caller's variables to the new job, and sets only those that the new job's options call for. srun would
take the rest for the new job's own, and so ask for the outer job's memory, tasks, GPUs or binding.
"""

from __future__ import annotations

from collections.abc import Mapping

# The starts of the names that Slurm sets in a job or step. A user's own settings, such as SLURM_CONF, are not here.
_SET_BY_SLURM = (
    *("SLURM_JOB", "SLURM_STEP", "SLURM_ARRAY_", "SLURM_HET_", "SLURM_PACK_", "SLURM_RESTART_COUNT", "SLURM_SUBMIT_"),
    *("SLURM_NNODES", "SLURM_NODE", "SLURM_ARBITRARY_NODELIST", "SLURM_TOPOLOGY_", "SLURM_NETWORK", "SLURMD_"),
    *("SLURM_NTASKS", "SLURM_NPROCS", "SLURM_TASKS_PER_NODE", "SLURM_DIST", "SLURM_OVERCOMMIT"),
    *("SLURM_CPU", "SLURM_THREADS_PER_CORE", "SLURM_MEM_", "SBATCH_MEM_BIND", "SLURM_OOM"),
    *("SLURM_GPU", "SLURM_TRES_", "SLURM_SHARDS_", "SLURM_CONTAINER", "SLURM_RUNTIME"),
    *("SLURM_PROCID", "SLURM_LOCALID", "SLURM_GTIDS", "SLURM_TASK_PID", "SLURM_LAUNCH_", "SLURM_SRUN_", "SLURM_PTY_"),
    *("SLURM_CLUSTER_NAME", "SLURM_WORKING_CLUSTER", "SLURM_EXPORT_ENV", "SLURM_GET_USER_ENV"),
    *("SLURM_LABELIO", "SLURM_OPEN_MODE", "SLURM_PROFILE", "SLURM_ACCTG_FREQ", "SRUN_DEBUG"),
    *("SLURM_PMI", "PMI_", "PMIX_"),  # an MPI program would take itself for a rank of the outer step
)
_USERS_OWN = ("PMIX_MCA_", "PMIX_INSTALL_PREFIX", "SLURM_PMIX_DIRECT_", "SLURM_PMIX_TIMEOUT")
_GPU_CHOICE = ("CUDA_VISIBLE_DEVICES", "ROCR_VISIBLE_DEVICES", "GPU_DEVICE_ORDINAL", "ZE_AFFINITY_MASK")


def without_outer_job(env: Mapping[str, str]) -> Mapping[str, str]:
    if "SLURM_JOB_ID" not in env:
        return env
    dropped = {name for name in env if name.startswith(_SET_BY_SLURM) and not name.startswith(_USERS_OWN)}
    if "SLURM_GPUS_ON_NODE" in env:
        dropped.update(_GPU_CHOICE)
    return {name: value for name, value in env.items() if name not in dropped}
