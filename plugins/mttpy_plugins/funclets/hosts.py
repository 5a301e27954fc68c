"""The hosts that tests may use. With `-j`, a test is told only of its own share."""

from __future__ import annotations

from collections import Counter

from mttpy.api import ConfigError, Funclet, Host, Scope, funclet

from ..schedulers.host_sources import SOURCES, Hosts, expand_hostlist, hosts_of_the_run, kept_hostfile, setting


def _own_share(scope: Scope, hosts: Hosts | None) -> Hosts | None:
    test = scope.context.test
    if hosts is None or test is None or not test.placement:
        return hosts
    return hosts._replace(entries=tuple(Host(share.host, share.ranks) for share in test.placement))


def _names(scope: Scope, hosts: Hosts | None) -> list[str]:
    share = _own_share(scope, hosts)
    if share is None:
        return []
    return share.names()


def _max_np(scope: Scope) -> int:
    text = setting(scope, "max_np")
    try:
        return max(0, int(float(text or 0)))
    except ValueError:
        raise ConfigError(f"[MTT] max_np = {text!r}: expected a number", scope.at("MTT").origin("max_np")) from None


@funclet()
def env_name(scope: Scope) -> str:
    """The allocation's kind, such as `SLURM`, `TM`, `SGE`, `LSF`, `hostfile` or `hostlist`; else `unknown`."""
    if hosts := hosts_of_the_run(scope):
        return hosts.kind
    return "unknown"


@funclet()
def rm_name(scope: Scope) -> str:
    """The same, but `none` for a hostfile or hostlist."""
    name: str = env_name.function(scope)
    if name in ("hostfile", "hostlist"):
        return "none"
    return name


@funclet(aliases=["rm_max_procs"])
def env_max_procs(scope: Scope) -> int:
    """`[MTT] max_np`; else the number of slots that the allocation has; else 2."""
    if max_np := _max_np(scope):
        return max_np
    hosts = hosts_of_the_run(scope)
    if hosts and hosts.processes:
        return hosts.processes
    return 2


@funclet(outside=True)
def env_hosts(scope: Scope, mode: int = 0, separator: str = ",") -> str:
    """The hosts. Mode 1 or 2 names each once, and 3 gives `host:count`."""
    names = _names(scope, hosts_of_the_run(scope))
    if mode == 3:
        names = [f"{name}:{count}" for name, count in Counter(names).items()]
    elif mode:
        names = list(dict.fromkeys(names))
    return (separator or ",").join(names)


@funclet()
def env_max_hosts(scope: Scope) -> int:
    """The number of different hosts; 1 with no source."""
    hosts = hosts_of_the_run(scope)
    if hosts is None or not hosts.entries:
        return 1
    return len({host.name for host in hosts.entries})


@funclet()
def have_ini_max_procs(scope: Scope) -> bool:
    """Is `[MTT] max_np` above 0?"""
    return _max_np(scope) > 0


@funclet()
def ini_max_procs(scope: Scope) -> int:
    """`[MTT] max_np`, or 0."""
    return _max_np(scope)


def _about(name: str, label: str, *aliases: str) -> tuple[Funclet, Funclet, Funclet]:
    """The three funclets that each source has."""
    source = SOURCES[name]

    def present(scope: Scope) -> bool:
        return source(scope) is not None

    def count(scope: Scope) -> int:
        return hosts.processes if (hosts := source(scope)) else 0

    def names(scope: Scope, separator: str = ",", first: int | None = None) -> str:
        return separator.join(_names(scope, source(scope))[:first])

    present.__doc__ = f"Is there {label}?"
    count.__doc__ = f"The number of processes for {label}; 0 if there is none."
    names.__doc__ = f"The hosts of {label}, or the first few; empty if there is none."
    test = f"have_{name}" if name.startswith("host") else f"{name}_job"
    return (
        funclet(test, aliases=[f"{alias}_job" for alias in aliases])(present),
        funclet(f"{name}_max_procs", aliases=[f"{alias}_max_procs" for alias in aliases])(count),
        funclet(f"{name}_hosts", aliases=[f"{alias}_hosts" for alias in aliases], outside=True)(names),
    )


slurm_job, slurm_max_procs, slurm_hosts = _about("slurm", "a Slurm job")
pbs_job, pbs_max_procs, pbs_hosts = _about("pbs", "a PBS job")
sge_job, sge_max_procs, sge_hosts = _about("sge", "a Grid Engine job", "n1ge")
lsf_job, lsf_max_procs, lsf_hosts = _about("lsf", "an LSF job")
have_hostfile, hostfile_max_procs, hostfile_hosts = _about("hostfile", "an `[MTT] hostfile`")
have_hostlist, hostlist_max_procs, hostlist_hosts = _about("hostlist", "an `[MTT] hostlist`")
hostlist_hosts = hostlist_hosts._replace(aliases=("hostlist",))


@funclet(outside=True)
def hostfile(scope: Scope) -> str:
    """The path in `[MTT] hostfile`; empty if there is no such file."""
    whole = SOURCES["hostfile"](scope)
    share = _own_share(scope, whole)
    if share is None:
        return ""
    if share is whole:
        return setting(scope, "hostfile")
    text = "".join(f"{host.name}\n" * host.slots for host in share.entries)  # the one form that every launcher reads
    return kept_hostfile(scope, text)


@funclet()
def slurm_ppn(scope: Scope) -> int:
    """The number of tasks on the Slurm job's first node; 0 outside a job."""
    hosts = SOURCES["slurm"](scope)
    if hosts is None or not hosts.entries:
        return 0
    return hosts.entries[0].slots


@funclet()
def slurm_np_from_nnodes(scope: Scope, nodes: int) -> int:
    """That number, times a number of nodes."""
    return int(slurm_ppn.function(scope)) * nodes


@funclet()
def create_hostlist(hosts: str, slots: str = "1") -> str:
    """`"a[1-2],b", 4` gives `a1:4 a2:4 b:4`."""
    return " ".join(f"{name}:{slots}" for name in expand_hostlist(hosts))
