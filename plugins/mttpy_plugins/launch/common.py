"""What every launcher has to find out: which MPI this is, where the ranks go, and the test's own words."""

from __future__ import annotations

import math
import os
import re
import shutil
from collections.abc import Sequence
from typing import Literal

from mttpy.api import Job, MttError, Placement, Step, parse_words

Family = Literal["Open MPI", "MPICH", "Intel MPI", "other"]


def installed_program(step: Step, *names: str) -> str | None:
    """The first of these in the MPI under test. PATH counts only if the test has no MPI with a prefix."""
    install = step.context.install
    folders = step.env.get("PATH", "")
    if install and install.prefix:
        folders = str(install.prefix / "bin")
    return next(filter(None, (shutil.which(name, path=folders) for name in names)), None)


def family_of(step: Step, launcher: Sequence[str]) -> Family:
    ended = step.context.runner.query(*launcher, "--version", env=step.env)
    if ended.timed_out:
        raise MttError(f"`{launcher[0]} --version` {ended.describe()}")
    banner = ended.output
    if re.search(r"Open ?(MPI|RTE)|PRRTE", banner):
        return "Open MPI"
    if "Intel(R) MPI" in banner:
        return "Intel MPI"
    if "HYDRA" in banner:
        return "MPICH"
    return "other"


def oversubscribed(step: Step, job: Job, placement: Placement) -> bool:
    """Does the job ask for more slots than there are? The packer then gives it no placement."""
    allocation = step.context.allocation
    if placement or allocation is None:
        return False
    return bool(job.need.nodes or job.need.ranks_per_node) or job.np > sum(host.slots for host in allocation.hosts)


def ranks_by_host(step: Step, job: Job, placement: Placement) -> dict[str, int]:
    """Empty if the launcher may choose."""
    need = job.need
    allocation = step.context.allocation
    if placement or allocation is None or not (need.nodes or need.ranks_per_node):
        return {share.host: share.ranks for share in placement}
    hosts = allocation.hosts[: need.nodes or math.ceil(job.np / need.ranks_per_node)]
    each = need.ranks_per_node or math.ceil(job.np / len(hosts))
    return {host.name: min(each, job.np - each * at) for at, host in enumerate(hosts) if each * at < job.np}


def program_words(step: Step, job: Job, through: Sequence[str] = ()) -> tuple[str, ...]:
    """The test's own launcher arguments, then what starts each rank, its program and its arguments."""
    if not job.executable:
        raise MttError("the test names no program to launch")
    program = job.executable
    if program.startswith("./"):  # a rank on another host may start in another folder
        program = os.path.normpath(step.workdir / program)
    extra = step.scope.evaluate("&test_mpirun_args() &test_extra_mpi_argv() &test_launcher_args()")[0].text
    return (*_words(extra), *through, program, *_words(job.argv))


def _words(text: str) -> tuple[str, ...]:
    try:
        return parse_words(text)
    except ValueError as error:
        raise MttError(f"cannot split `{text}` into arguments: {error}") from None
