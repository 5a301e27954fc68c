"""From slot numbers to this host's CPUs and GPUs. pin.sh does the same on the other hosts."""

from __future__ import annotations

import os
from collections.abc import Mapping, Sequence
from pathlib import Path

from mttpy.api import Allocation


def local_host(allocation: Allocation, env: Mapping[str, str]) -> str:
    """This host's name in the allocation; empty if it is not part of it."""
    if allocation.kind == "local":
        return allocation.hosts[0].name
    own = os.uname().nodename
    names = (env.get("SLURMD_NODENAME"), own, own.partition(".")[0], "localhost", "127.0.0.1")
    listed = {host.name for host in allocation.hosts}
    return next((name for name in names if name in listed), "")


def cpus_by_core() -> list[int]:
    """The CPUs that mttpy may use, with the threads of a core side by side."""
    return sorted(os.sched_getaffinity(0), key=lambda cpu: (_core(cpu), cpu))


def core_count() -> int:
    return len(set(map(_core, os.sched_getaffinity(0))))


def _core(cpu: int) -> int:
    try:
        siblings = Path(f"/sys/devices/system/cpu/cpu{cpu}/topology/thread_siblings_list").read_text()
    except OSError:
        return cpu
    return int(siblings.replace("-", ",").partition(",")[0])


def cpus_of(slots: Sequence[int], total: int, cpus: Sequence[int]) -> tuple[int, ...]:
    """Each of a host's `total` slots has an equal run of its CPUs; none if there are fewer CPUs than slots."""
    each = len(cpus) // total
    return tuple(cpu for slot in slots for cpu in cpus[slot * each : (slot + 1) * each])


def gpus_of(numbers: Sequence[int], env: Mapping[str, str]) -> str:
    """A value for CUDA_VISIBLE_DEVICES, within the one that mttpy was given."""
    visible = [name for name in env.get("CUDA_VISIBLE_DEVICES", "").split(",") if name]
    return ",".join(visible[number] if number < len(visible) else str(number) for number in numbers)
