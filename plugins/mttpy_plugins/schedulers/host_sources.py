"""Where hosts come from: a batch system's environment, `[MTT] hostfile` or `[MTT] hostlist`."""

import functools
import itertools
import math
import re
from collections import Counter
from collections.abc import Callable, Iterable, Mapping
from pathlib import Path
from typing import NamedTuple

from mttpy.api import Allocation, ConfigError, Host, Keys, Scope, check_count, digest, key, write_atomically


class HostKeys(Keys, sections=["mtt"]):
    hostfile: str = key("A file with a host on each line, and `:N` or `slots=N` for its slots.", default="")
    hostlist: str = key("Hosts between commas or spaces; `host:N` has N slots.", default="")
    max_np: int = key("What `&env_max_procs()` gives, whatever the hosts.", default=0)


class Hosts(NamedTuple):
    """What one source says."""

    kind: str
    entries: tuple[Host, ...]  # in the source's order; a host may come again
    processes: int  # as `&env_max_procs()` has it
    job_id: str = ""

    def names(self) -> list[str]:
        """As `&env_hosts()` lists them, which differs by source."""
        names = [host.name for host in self.entries]
        if self.kind == "LSF":
            return [name for name, _ in itertools.groupby(names)]
        if self.kind in ("TM", "SGE", "hostfile"):
            return sorted(set(names))
        check_count(sum(host.slots for host in self.entries))
        return [host.name for host in self.entries for _ in range(host.slots)]

    def allocation(self) -> Allocation:
        slots: Counter[str] = Counter()
        for host in self.entries:
            slots[host.name] += host.slots
        return Allocation(self.kind, tuple(Host(name, count) for name, count in slots.items() if count), self.job_id)


def setting(scope: Scope, name: str) -> str:
    """One of the `HostKeys`. They are read singly, because one may be defined by another."""
    return scope.at("MTT").get(name).strip()


def expand_hostlist(text: str) -> list[str]:
    """`n[08-10,15],b` as `n08`, `n09`, `n10`, `n15`, `b`: in the order written, with zero padding kept."""
    names: list[str] = []
    for pattern in re.findall(r"(?:[^,\s\[]|\[[^\]]*\])+", text):
        parts = re.split(r"\[([^\]]*)\]", pattern)
        options = [[part] for part in parts]
        options[1::2] = map(_numbers, parts[1::2])
        check_count(len(names) + math.prod(map(len, options)))
        names += map("".join, itertools.product(*options))
    return names


def _numbers(ranges: str) -> list[str]:
    numbers: list[str] = []
    for span in ranges.split(","):
        match = re.fullmatch(r"\s*(\d+)(?:-(\d+))?\s*", span)
        if not match:
            raise ConfigError(f"[{ranges}] is not a range of hosts such as [1-4,7]")
        first = int(match[1])
        last = int(match[2] or match[1])
        check_count(len(numbers) + last - first)
        numbers += (str(number).zfill(len(match[1])) for number in range(first, last + 1))
    return numbers


def expand_counts(text: str) -> list[int]:
    """Slurm's `4(x2),3` as 4, 4, 3."""
    counts: list[int] = []
    for count, times in re.findall(r"(\d+)(?:\(x(\d+)\))?", text):
        check_count(len(counts) + int(times or 1))
        counts += [int(count)] * int(times or 1)
    return counts


def slurm(env: Mapping[str, str]) -> Hosts | None:
    """The job's nodes in Slurm's order, each with its number of tasks."""
    if "SLURM_JOBID" not in env or "SLURM_TASKS_PER_NODE" not in env:
        return None
    nodes = env.get("SLURM_NODELIST") or env.get("SLURM_JOB_NODELIST", "")
    return _slurm(env["SLURM_JOBID"], nodes, env["SLURM_TASKS_PER_NODE"])


@functools.lru_cache(maxsize=4)
def _slurm(job: str, nodes: str, tasks: str) -> Hosts:
    counts = expand_counts(tasks)
    return Hosts("SLURM", tuple(map(Host, expand_hostlist(nodes), counts)), sum(counts), job)


def _rows(scope: Scope, file: str) -> list[list[str]] | None:
    """The words of each line that is neither blank nor a comment; None if there is no such file."""
    from ..funclets.files import read_file

    text = read_file(scope, file) if file else None
    if text is None:
        return None
    return [words for line in text.split("\n") if (words := line.partition("#")[0].split())]


def _one_slot_each(rows: Iterable[list[str]] | None) -> tuple[Host, ...]:
    return tuple(Host(row[0], 1) for row in rows or ())


def pbs(scope: Scope) -> Hosts | None:
    env = scope.context.env
    if "PBS_JOBID" not in env or "PBS_ENVIRONMENT" not in env:
        return None
    entries = _one_slot_each(_rows(scope, env.get("PBS_NODEFILE", "")))
    return Hosts("TM", entries, len(entries), env["PBS_JOBID"])


def sge(scope: Scope) -> Hosts | None:
    env = scope.context.env
    if "JOB_ID" not in env:
        return None
    rows = _rows(scope, env.get("PE_HOSTFILE", "")) or []
    entries = tuple(Host(row[0], int(row[1]) if row[1:] and row[1].isdecimal() else 1) for row in rows)
    return Hosts("SGE", entries, len(entries), env["JOB_ID"])


def lsf(scope: Scope) -> Hosts | None:
    env = scope.context.env
    if "LSB_JOBID" not in env or "LSB_DJOB_HOSTFILE" not in env:
        return None
    entries = _one_slot_each(_rows(scope, env["LSB_DJOB_HOSTFILE"]))
    count = env.get("LSB_DJOB_NUMPROC", "")
    return Hosts("LSF", entries, int(count) if count.isdecimal() else len(entries), env["LSB_JOBID"])


def host_with_slots(word: str, slots: int = 1) -> Host:
    name, _, count = word.rpartition(":")
    if name and count.isdecimal():
        return Host(name, int(count))
    return Host(word, slots)


def hostfile(scope: Scope) -> Hosts | None:
    return read_hostfile(scope, setting(scope, "hostfile"))


def read_hostfile(scope: Scope, file: str) -> Hosts | None:
    rows = _rows(scope, file)
    if rows is None:
        return None
    entries = []
    for row in rows:
        line = " ".join(row)
        slots = re.search(r"(?<![\w-])slots ?= ?(\d+)", line) or re.search(r"max[_-]slots ?= ?(\d+)", line)
        entries.append(host_with_slots(row[0], int(slots[1]) if slots else 1))
    return Hosts("hostfile", tuple(entries), sum(host.slots for host in entries))


def kept_file(scope: Scope, path: Path, text: str, mode: int = 0o666) -> str:
    """For a path that is named after its text. The file is never replaced, since other hosts may be reading it."""
    if not scope.context.dry and not path.exists():
        write_atomically(path, text, mode)
    return str(path)


def kept_hostfile(scope: Scope, text: str) -> str:
    """It stays in the scratch, so that the command can be repeated."""
    return kept_file(scope, scope.context.scratch / "hostfiles" / digest(text), text)


def hostlist(scope: Scope) -> Hosts | None:
    entries = tuple(map(host_with_slots, setting(scope, "hostlist").replace(",", " ").split()))
    if not entries:
        return None
    return Hosts("hostlist", entries, sum(host.slots for host in entries))


Source = Callable[[Scope], Hosts | None]

# In order of precedence.
SOURCES: Mapping[str, Source] = {
    "slurm": lambda scope: slurm(scope.context.env),
    "pbs": pbs,
    "sge": sge,
    "lsf": lsf,
    "hostfile": hostfile,
    "hostlist": hostlist,
}


def hosts_of_the_run(scope: Scope) -> Hosts | None:
    """The allocation, whichever plugin gave it; None if no plugin knows of any hosts."""
    context = scope.context
    allocation = context.allocation
    if allocation is None and context.find_allocation:
        allocation = context.find_allocation(scope)
    listed = next(filter(None, (source(scope) for source in SOURCES.values())), None)
    # Where one of these sources gave it, the source also knows Perl MTT's order and count.
    if allocation is None or allocation.assumed or (listed and _is_the_same(listed.allocation(), allocation)):
        return listed
    slots = sum(host.slots for host in allocation.hosts)
    return Hosts(allocation.kind, allocation.hosts, processes=slots, job_id=allocation.job_id)


def _is_the_same(one: Allocation, other: Allocation) -> bool:
    """By names and slots."""
    return one.kind == other.kind and [host[:2] for host in one.hosts] == [host[:2] for host in other.hosts]
