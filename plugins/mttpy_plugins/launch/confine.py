"""Tells a command its share of the allocation through what mpirun, mpiexec and srun read from the environment."""

from __future__ import annotations

import os
import re
from pathlib import Path
from typing import NamedTuple

from mttpy.api import Allocation, Command, Job, Placement, Share, Step, write_atomically

from ..schedulers.slurm.shares import OVERLAPPING_STEPS, exact_steps, share_as_allocation
from .cores import cpus_by_core, cpus_of, gpus_of, local_host
from .programs import LIKE_MPIRUN

_AGENTS = ("OMPI_MCA_orte_fork_agent", "PRTE_MCA_odls_base_exec_agent")  # of Open MPI 4 and 5
_UNBOUND = {"OMPI_MCA_hwloc_base_binding_policy": "none", "PRTE_MCA_hwloc_default_binding_policy": "none"}


class _Site(NamedTuple):
    """What stays the same for all tests of a run."""

    local: str
    slots: dict[str, int]
    cpus: list[int]
    pin_script: Path


def confined(step: Step, job: Job, placement: Placement, command: Command) -> Command:
    env = dict(command.env)
    allocation = step.context.allocation
    folder = step.env.get("MTTPY_JOB_TMP", "")  # only with -j
    if folder:
        env.setdefault("OMPI_MCA_orte_tmpdir_base", folder)
        env.setdefault("PRTE_MCA_prte_tmpdir_base", folder)
    if not placement or allocation is None:
        return command._replace(env=env)
    site = step.core.once("confinement", lambda: _survey(step, allocation))
    has_neighbours = bool(folder) and not (job.need.whole_nodes or job.need.alone)
    if allocation.kind == "SLURM":
        env = share_as_allocation(env, placement, _write(step, folder, _one_line_per_rank(placement)))
        if has_neighbours and _is_plain_srun(command):
            env |= exact_steps(env, job.need.gpus)
        elif has_neighbours:
            env |= OVERLAPPING_STEPS
    elif allocation.kind != "local":
        env |= _hostfiles(step, folder, placement)
    own = next((share for share in placement if share.host == site.local), None)
    if own and own.gpus:
        env["CUDA_VISIBLE_DEVICES"] = gpus_of(own.gpus, step.env)
    if not has_neighbours:
        return command._replace(env=env)
    env |= _rank_pinning(step, site, placement)
    if own is None:
        return command._replace(env=env, cpus=())
    return command._replace(env=env, cpus=cpus_of(own.slots, site.slots[own.host], site.cpus))


def _survey(step: Step, allocation: Allocation) -> _Site:
    slots = {host.name: host.slots for host in allocation.hosts}
    # Other hosts are sure to see the scratch, but not mttpy's installation.
    script = write_atomically(step.context.scratch / "tmp/pin.sh", Path(__file__).with_name("pin.sh").read_bytes())
    return _Site(
        local=local_host(allocation, step.context.host_env), slots=slots, cpus=cpus_by_core(), pin_script=script
    )


def _is_plain_srun(command: Command) -> bool:
    """mpirun calls srun too, for daemons that must see all of a node's CPUs."""
    if os.path.basename(command.argv[0]) == "srun":
        return True
    text = command.script[1] if command.script else " ".join(command.argv)
    words = set(re.findall(r"\w+", text))
    return "srun" in words and all(words.isdisjoint(launcher.programs) for launcher in LIKE_MPIRUN)


def _one_line_per_rank(placement: Placement) -> list[str]:
    """Each host comes once before any comes twice, because mpirun takes the first lines for its daemons."""
    most = max(len(share.slots) for share in placement)
    return [share.host for turn in range(most) for share in placement if turn < len(share.slots)]


def _write(step: Step, folder: str, lines: list[str], name: str = "hosts") -> str:
    path = Path(folder, name) if folder else step.log.with_suffix(f".{name}")
    path.write_text("\n".join(lines) + "\n")
    return str(path)


def _hostfiles(step: Step, folder: str, placement: Placement) -> dict[str, str]:
    open_mpi = _write(step, folder, [f"{share.host} slots={len(share.slots)}" for share in placement])
    hydra = _write(step, folder, [f"{share.host}:{len(share.slots)}" for share in placement], "hydra-hosts")
    return {
        "OMPI_MCA_orte_default_hostfile": open_mpi,
        "PRTE_MCA_prte_default_hostfile": open_mpi,
        "HYDRA_HOST_FILE": hydra,
    }


def _rank_pinning(step: Step, site: _Site, placement: Placement) -> dict[str, str]:
    """Open MPI ignores the affinity that it inherits, so each rank is moved just before it starts."""
    shared = [share for share in placement if len(placement) == 1 or len(share.slots) < site.slots[share.host]]
    if not shared:
        return _UNBOUND
    shares = "+".join(_describe(step, site, share, len(placement) == 1) for share in shared)
    return _UNBOUND | {name: f"/bin/sh {site.pin_script} {shares} {step.env.get(name, '')}".strip() for name in _AGENTS}


def _describe(step: Step, site: _Site, share: Share, only: bool) -> str:
    """A share as pin.sh reads it."""
    host = share.host
    gpus = gpus_of(share.gpus, {})
    cpus = ""
    if share.host == site.local:
        host = step.env.get("SLURMD_NODENAME", os.uname().nodename)
        gpus = gpus_of(share.gpus, step.env)
        cpus = ",".join(map(str, site.cpus))
    if only:
        host = ""  # whichever host reads it
    return f"{host}:{site.slots[share.host]}:{','.join(map(str, share.slots))}:{gpus}:{cpus}"
