"""Where a command starts its ranks, by its own options, its share and its launcher's defaults."""

from __future__ import annotations

import os
import re
from collections import Counter
from collections.abc import Mapping, Sequence
from itertools import pairwise
from pathlib import Path

from mttpy.api import Allocation, Command, Job, MttError, Placement, Step, excerpt

from ..schedulers.host_sources import expand_hostlist, host_with_slots, read_hostfile
from .cores import local_host
from .programs import LIKE_MPIRUN

MPIRUNS = frozenset(name for each in LIKE_MPIRUN for name in each.programs)
_OTHER_LAUNCHERS = frozenset(("ssh", "rsh", "pdsh", "clush", "aprun", "jsrun", "prun", "flux", "ibrun", "mpirun_rsh"))
_LAUNCHERS = MPIRUNS | _OTHER_LAUNCHERS | {"srun"}
_HOST_LISTS = ("-H", "-host", "--host", "-hosts", "--hosts")
_HOST_FILES = ("-f", "-hostfile", "--hostfile", "-machinefile", "--machinefile")
_MAPS = re.compile(r"-N|:|--?(map-?by|bynode|n?pernode|npersocket|ppn|perhost|rr|rf|rankfile|nolocal|app)|.*rmaps.*")
_SRUN_CHOOSES = re.compile(r"-[xrF].*|--(exclude|relative|nodefile|ntasks-per-node)(=.*)?")


def hosts_of(step: Step, job: Job, placement: Placement, command: Command, launchers: Sequence[str]) -> dict[str, int]:
    allocation = step.context.allocation
    assert allocation is not None
    share = {each.host: each.ranks for each in placement}
    own = local_host(allocation, step.context.host_env) or os.uname().nodename
    here = {own: job.np}
    if os.path.basename(command.argv[0]) in _OTHER_LAUNCHERS:  # such as a wrapper's ssh
        return {}
    launcher, options = launcher_and_options(command, job)
    if launcher == "srun":
        return _of_srun(options, job.np, share, allocation)
    if launcher in MPIRUNS:
        slots = _named_hosts(step, options, own) or share or _managed_slots(allocation) or here
        if len(slots) > 1 and slots is not share and any(map(_MAPS.fullmatch, options)):
            return _if_all_are_full(slots, job.np)
        return _filled(slots, job.np)
    if launchers or _has_own_launcher(step, job):
        return share
    if launcher:
        return {}
    return {own: 1}


def _words(command: Command) -> Sequence[str]:
    if command.script:
        return re.findall(r"""[^\s'"`;|&()<>\\]+""", re.sub(r"(?m)^\s*#.*", "", command.script[1]))
    return command.argv


def launcher_and_options(command: Command, job: Job) -> tuple[str, list[str]]:
    """The last launcher before the program, whose own arguments are no options. `--name=value` becomes two words."""
    launcher = ""
    options: list[str] = []
    for word in _words(command):
        name = os.path.basename(word)
        if launcher and name and name == os.path.basename(job.executable):
            break
        if (stem := name.partition(".")[0]) in _LAUNCHERS:
            launcher = stem
            options = []
        elif word.startswith("--"):
            options += word.split("=", 1)
        else:
            options.append(word)
    return launcher, options


def _value(options: Sequence[str], names: Sequence[str]) -> str:
    return next((value for name, value in pairwise(options) if name in names), "")


def _of_srun(options: Sequence[str], np: int, share: dict[str, int], allocation: Allocation) -> dict[str, int]:
    options = [part for word in options for part in re.split(r"(?<=^-[wN])(?=.)", word)]
    nodelist = _value(options, ("-w", "--nodelist"))
    if share and not nodelist and allocation.kind == "SLURM":
        return share
    if "/" in nodelist or "$" in nodelist:
        return share
    try:
        names = expand_hostlist(nodelist)
    except MttError:  # srun will say what is wrong
        return {}
    if not names and allocation.kind == "SLURM" and not any(map(_SRUN_CHOOSES.fullmatch, options)):
        names = [host.name for host in allocation.hosts]
    count = str(len(set(names)))
    if not names or len(names) > np or (_value(options, ("-N", "--nodes")) or count) != count:
        return {}  # Slurm chooses
    return Counter(names[rank % len(names)] for rank in range(np))


def _named_hosts(step: Step, options: Sequence[str], own: str) -> dict[str, int]:
    hosts = tuple(map(host_with_slots, _value(options, _HOST_LISTS).replace(",", " ").split()))
    if not hosts and (listed := read_hostfile(step.scope, _value(options, _HOST_FILES))):
        hosts = listed.entries
    slots = Counter[str]()
    for host in hosts:
        slots[own if host.name == "localhost" else host.name] += host.slots
    return slots


def _managed_slots(allocation: Allocation) -> dict[str, int]:
    """mpirun finds a resource manager's hosts by itself, but not those of `[MTT]` or Flux."""
    if allocation.kind in ("hostfile", "hostlist", "Flux"):
        return {}
    return {host.name: host.slots for host in allocation.hosts}


def _if_all_are_full(slots: Mapping[str, int], np: int) -> dict[str, int]:
    if np < sum(slots.values()):
        return {}
    return _filled(slots, np)


def _filled(slots: Mapping[str, int], np: int) -> dict[str, int]:
    """One host after the other, and round again."""
    order = [host for host, count in slots.items() for _ in range(min(count, np))]
    if not order or any("$" in host for host in slots):
        return {}
    return Counter(order[rank % len(order)] for rank in range(np))


def _has_own_launcher(step: Step, job: Job) -> bool:
    """A plugin's launcher module is told the share, and a launcher inside the test's script inherits it."""
    details = step.context.sections.get("mpi_details")
    if details and step.scope.at(details).get("module").strip().lower() not in ("", "exec", "direct"):
        return True
    program = step.workdir / job.executable
    return step.core.once(f"launcher in {program}", lambda: _names_a_launcher(program))


def _names_a_launcher(program: Path) -> bool:
    text = excerpt(program, 65536)
    return text.startswith("#!") and not _LAUNCHERS.isdisjoint(re.findall(r"\w+", text))
