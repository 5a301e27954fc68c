"""Tells a command its share of the allocation through what mpirun, mpiexec and srun read from the environment."""

from __future__ import annotations

import os
from pathlib import Path
from typing import NamedTuple

from mttpy.api import Allocation, Command, Job, Need, NeedsMore, Placement, Share, Step, digest

from ..schedulers.host_sources import kept_file
from ..schedulers.slurm.shares import pinned_steps, share_as_allocation, with_srun_adapter
from .binding import Binding, binding_of
from .cores import cpus_by_core, cpus_of, gpus_of, local_host

_AGENTS = ("OMPI_MCA_orte_fork_agent", "PRTE_MCA_odls_base_exec_agent")  # of Open MPI 4, and of later ones
_UNBOUND = {"OMPI_MCA_hwloc_base_binding_policy": "none", "PRTE_MCA_hwloc_default_binding_policy": "none"}
_ALL_OF_ANY_HOST = ":1:0::"


class _Site(NamedTuple):
    """What stays the same for all tests of a run."""

    local: str
    slots: dict[str, int]
    cpus_per_slot: int
    cpus: list[int]
    pin_script: str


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
    binding = binding_of(step, job, command)
    cpus_per_rank = placement[0].slots_per_rank * site.cpus_per_slot
    has_neighbours = bool(folder) and not (job.need.whole_nodes or job.need.alone)
    if has_neighbours:
        _check_room(job.need, binding, cpus_per_rank)
    if allocation.kind == "SLURM":
        env = share_as_allocation(env, placement, _write(step, folder, _one_line_per_rank(placement)))
    elif allocation.kind != "local":
        env |= _hostfiles(step, folder, placement)
    if allocation.kind == "SGE":  # Open MPI 4 reads no default hostfile if it has this one
        rows = [f"{share.host} {share.ranks} {allocation.partition}@{share.host} UNDEFINED" for share in placement]
        env["PE_HOSTFILE"] = _write(step, folder, rows, "pe-hosts")
    own = next((share for share in placement if share.host == site.local), None)
    if own and own.gpus:
        env["CUDA_VISIBLE_DEVICES"] = gpus_of(own.gpus, step.env)
    if job.need.cpus_per_rank > 1:
        env.setdefault("OMP_NUM_THREADS", str(job.need.cpus_per_rank))
    if has_neighbours or (job.need.cpus_per_rank > 1 and not (binding.cpus_per_rank or binding.is_own)):
        shares = _describe(step, site, placement, binding)
        env |= _open_mpi_pinning(step, site, shares, binding)
        if allocation.kind == "SLURM":
            hides_gpus = has_neighbours and binding.launcher == "srun" and not job.need.gpus
            env = pinned_steps(env, site.pin_script, shares, cpus_per_rank, hides_gpus)
        command = command._replace(cpus=cpus_of(own.slots, site.slots[own.host], site.cpus) if own else ())
    if allocation.kind == "SLURM":
        return with_srun_adapter(step, command._replace(env=env))
    return command._replace(env=env)


def _survey(step: Step, allocation: Allocation) -> _Site:
    # Other hosts are sure to see the scratch, but not mttpy's installation.
    text = Path(__file__).with_name("pin.sh").read_text()
    return _Site(
        local=local_host(allocation, step.context.host_env),
        slots={host.name: host.slots for host in allocation.hosts},
        cpus_per_slot=min(host.cpus_per_slot for host in allocation.hosts),
        cpus=cpus_by_core(),
        pin_script=kept_file(step.scope, step.context.scratch / "tmp" / f"pin-{digest(text)}.sh", text, 0o777),
    )


def _check_room(need: Need, binding: Binding, cpus_per_rank: int) -> None:
    """Pinning must not take from a command what it asks for."""
    if binding.is_own:
        raise NeedsMore(need._replace(whole_nodes=True, cpus_per_rank=max(need.cpus_per_rank, binding.cpus_per_rank)))
    if binding.cpus_per_rank > cpus_per_rank:
        raise NeedsMore(need._replace(cpus_per_rank=binding.cpus_per_rank))


def _one_line_per_rank(placement: Placement) -> list[str]:
    """Each host comes once before any comes twice, because mpirun takes the first lines for its daemons."""
    most = max(share.ranks for share in placement)
    return [share.host for turn in range(most) for share in placement if turn < share.ranks]


def _write(step: Step, folder: str, lines: list[str], name: str = "hosts") -> str:
    path = Path(folder, name) if folder else step.log.with_suffix(f".{name}")
    path.write_text("\n".join(lines) + "\n")
    return str(path)


def _hostfiles(step: Step, folder: str, placement: Placement) -> dict[str, str]:
    open_mpi = _write(step, folder, [f"{share.host} slots={share.ranks}" for share in placement])
    hydra = _write(step, folder, [f"{share.host}:{share.ranks}" for share in placement], "hydra-hosts")
    fullest_first = sorted(placement, key=lambda share: -share.ranks)  # Intel MPI takes one count for all hosts
    return {
        "OMPI_MCA_orte_default_hostfile": open_mpi,
        "PRTE_MCA_prte_default_hostfile": open_mpi,
        "HYDRA_HOST_FILE": hydra,
        "I_MPI_HYDRA_HOST_FILE": _write(step, folder, [share.host for share in fullest_first], "intel-hosts"),
        "I_MPI_PERHOST": str(fullest_first[0].ranks),
    }


def _open_mpi_pinning(step: Step, site: _Site, shares: str, binding: Binding) -> dict[str, str]:
    """Open MPI ignores the affinity that it inherits, so each rank is moved just before it starts."""
    agents = {name: f"/bin/sh {site.pin_script} {shares} {step.env.get(name, '')}".strip() for name in _AGENTS}
    if binding.cpus_per_rank:  # it refuses to give a rank several CPUs and leave it unbound
        return agents
    return _UNBOUND | agents


def _describe(step: Step, site: _Site, placement: Placement, binding: Binding) -> str:
    """The shares as pin.sh reads them."""
    if len(placement) == 1:
        entries = [f":{_describe_share(step, site, placement[0])}"]
    else:
        entries = [_ALL_OF_ANY_HOST]
        for share in placement:
            if len(share.slots) < site.slots[share.host]:
                entries.append(f"{_name_on_host(step, site, share.host)}:{_describe_share(step, site, share)}")
    if binding.is_unbound:
        return "+".join(f"{entry}:together" for entry in entries)
    return "+".join(entries)


def _name_on_host(step: Step, site: _Site, host: str) -> str:
    if host == site.local:
        return step.env.get("SLURMD_NODENAME", os.uname().nodename)
    return host


def _describe_share(step: Step, site: _Site, share: Share) -> str:
    gpus = gpus_of(share.gpus, {})
    cpus = ""
    if share.host == site.local:
        gpus = gpus_of(share.gpus, step.env)
        cpus = ",".join(map(str, site.cpus))
    return f"{site.slots[share.host]}:{','.join(map(str, share.slots))}:{gpus}:{cpus}"
