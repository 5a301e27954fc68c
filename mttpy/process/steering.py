"""The inherited variables that steer MPI, OpenSHMEM, UCX, libfabric, the loader and sanitizers."""

import re
from collections.abc import Mapping

# Also read by `grep -E`, in the scripts that `mttpy repro` writes.
STEERING = (
    "(OMPI|OPAL|ORTE|PRTE|PMIX_MCA|OSHMEM|SHMEM|SMA|MPICH|MPIR_CVAR|MPIEXEC|HYDRA|I_MPI|MV2|MVP"
    "|UCX|UCC|HCOLL|SHARP|NCCL|FI|PSM2|PSM3|MLX5|HWLOC|OMP|MALLOC)_[A-Za-z0-9_]*"
    "|[A-Z]+SAN_OPTIONS|LD_PRELOAD|LD_LIBRARY_PATH|GLIBC_TUNABLES"
)


def steering_variables(env: Mapping[str, str]) -> dict[str, str]:
    pattern = re.compile(STEERING)
    return {name: env[name] for name in sorted(env) if pattern.fullmatch(name)}
