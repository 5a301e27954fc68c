"""Launch with the `mpirun` or `mpiexec` of the MPI under test: Open MPI, or MPICH and its relatives."""

from __future__ import annotations

from collections.abc import Iterator, Mapping

from mttpy.api import Command, Job, MttError, Placement, Step, hookimpl

from ..schedulers.host_sources import kept_hostfile
from .common import Family, family_of, installed_program, oversubscribed, program_words, ranks_by_host
from .cores import core_count
from .keys import LaunchKeys

_HYDRAS = ("MPICH", "Intel MPI")


@hookimpl
def mtt_test_run(step: Step, keys: LaunchKeys, job: Job, placement: Placement) -> Command:
    return launch(step, keys, job, placement, ("mpirun", "mpiexec"))


def launch(step: Step, keys: LaunchKeys, job: Job, placement: Placement, names: tuple[str, ...]) -> Command:
    launcher = keys.command or (installed_program(step, *names) or "",)
    if not launcher[0]:
        install = step.context.install
        where = f"in {install.prefix}/bin" if install and install.prefix else "on PATH"
        raise MttError(f"there is no {' or '.join(names)} {where}", step.scope.origin("module"))
    family = family_of(step, launcher)
    argv = [*launcher, "-n", str(job.np)]
    if hosts := [f"{host}:{ranks}" for host, ranks in _hosts(step, job, placement).items()]:
        argv += _host_option(step, family, hosts)
    if family == "Open MPI" and (oversubscribed(step, job, placement) or _needs_hyperthreads(step, job)):
        argv.append("--oversubscribe")
    env = {**step.env, **keys.env}
    mca = keys.mca
    if family == "other":  # the environment is all that can be relied on
        env |= {f"OMPI_MCA_{name}": value for name, value in mca.items()}
    if family in _HYDRAS and mca:
        step.context.warn(f"{step.scope.origin('mca')}: mca has no effect on {family}")
    argv += _settings(step, family, mca, keys.env)
    if family == "Open MPI":  # ranks on other hosts get only the variables that are named
        argv += [word for name in job.env if name not in keys.env for word in ("-x", name)]
    return Command((*argv, *keys.options, *program_words(step, job)), step.workdir, env)


def _needs_hyperthreads(step: Step, job: Job) -> bool:
    """mttpy has a slot for each CPU of a workstation, and Open MPI for each core."""
    allocation = step.context.allocation
    return allocation is not None and allocation.kind == "local" and job.np > step.core.once("cores", core_count)


def _hosts(step: Step, job: Job, placement: Placement) -> Mapping[str, int]:
    """Launchers find a resource manager's hosts by themselves, but not those of `[MTT]` or Flux."""
    allocation = step.context.allocation
    if allocation is None or allocation.kind == "local":
        return {}
    ranks = ranks_by_host(step, job, placement)
    if not ranks and allocation.kind in ("hostfile", "hostlist", "Flux"):
        return {host.name: host.slots for host in allocation.hosts}
    return ranks


def _host_option(step: Step, family: Family, hosts: list[str]) -> tuple[str, str]:
    if family == "Open MPI":
        return "--host", ",".join(hosts)
    if family == "Intel MPI":  # its -hosts would take `host:2` for a name
        return "-machinefile", kept_hostfile(step.scope, "\n".join(hosts) + "\n")
    return "-hosts", ",".join(hosts)


def _settings(step: Step, family: Family, mca: Mapping[str, str], env: Mapping[str, str]) -> Iterator[str]:
    """A secret is passed by its name, and stays out of the arguments."""
    if family == "Open MPI":
        for name, value in mca.items():
            yield from ("--mca", name, value)
    for name, value in env.items():
        public = step.context.runner.redact(value) == value
        if family == "Open MPI":
            yield from ("-x", f"{name}={value}" if public else name)
        elif family in _HYDRAS and public:  # it passes on its whole environment anyway
            yield from ("-genv", name, value)
