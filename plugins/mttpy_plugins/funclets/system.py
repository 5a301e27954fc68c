"""This machine and today."""

from __future__ import annotations

import os
import time

from mttpy.api import Number, Scope, funclet

from .programs import output_of


@funclet(outside=True)
def hostname() -> str:
    """This host's name."""
    return os.uname().nodename


@funclet(outside=True)
def cluster_name(scope: Scope) -> str:
    """In a Slurm job its partition, and otherwise this host's name."""
    job = scope.context.env.get("SLURM_JOB_ID") or scope.context.env.get("SLURM_JOBID")
    if job:
        return output_of(scope, "squeue", "-h", "-j", job, "-o", "%P").strip()
    return os.uname().nodename


@funclet()
def get_processor_count() -> int:
    """The number of logical CPUs."""
    return os.cpu_count() or 1


@funclet()
def calc_free_memory(percent: Number = 100, processes: Number = 1) -> int:
    """A share of this host's total memory for each process, in MiB."""
    total = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")
    return int(total * (percent or 100) / 100 / (processes or 1) / 2**20)


@funclet(outside=True)
def get_os_name() -> str:
    """Such as `Linux`."""
    return os.uname().sysname


@funclet(outside=True)
def get_os_version() -> str:
    """Such as `Linux 6.1.0`."""
    return f"{os.uname().sysname} {os.uname().release}"


@funclet(outside=True)
def get_platform_hardware() -> str:
    """Such as `x86_64`."""
    return os.uname().machine


@funclet(outside=True)
def get_platform_type() -> str:
    """Such as `linux-debian_12-x86_64`."""
    import platform

    try:
        release = platform.freedesktop_os_release()
    except OSError:
        release = {"ID": "unknown"}
    distribution = "_".join(filter(None, (release["ID"], release.get("VERSION_ID"))))
    return f"{os.uname().sysname.lower()}-{distribution}-{os.uname().machine}"


@funclet(outside=True)
def whatami(*flags: str) -> str:
    """With `-n`, `-r`, `-m` or `-t`: the system's name, version, hardware or type."""
    facts = {"-n": get_os_name, "-r": get_os_version, "-m": get_platform_hardware}
    asked = " ".join(flags).split() or ["-t"]
    return " ".join(facts.get(flag, get_platform_type).function() for flag in asked)


@funclet(volatile=True)
def weekday_index() -> int:
    """Today: 0 for Sunday to 6 for Saturday."""
    return int(time.strftime("%w"))


@funclet(volatile=True)
def weekday_name() -> str:
    """Today: `sun` to `sat`."""
    return ("mon", "tue", "wed", "thu", "fri", "sat", "sun")[time.localtime().tm_wday]
