"""Tests as planned, and the slots that they run on."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from .errors import MttError
from .products import EMPTY


class Host(NamedTuple):
    name: str
    slots: int
    gpus: int = 0
    cpus_per_slot: int = 1


class Allocation(NamedTuple):
    """The hosts that a run may use."""

    kind: str  # `local` for this host; otherwise whose they are, such as a `Scheduler`'s name or `hostfile`
    hosts: tuple[Host, ...]
    job_id: str = ""
    ends_at: float | None = None  # seconds since 1970
    launches_per_second: float | None = None  # spares the resource manager
    assumed: bool = False  # no plugin knew of any hosts, so these are this host's CPUs
    partition: str = ""  # names the pool of like nodes that the hosts are from; its runs share a history
    env: Mapping[str, str | None] = EMPTY  # changes to the run's variables, so that launchers agree; None unsets
    probe: tuple[str, ...] = ()  # starts a trivial task; after a failure, its output is searched for `exhausted`


class Need(NamedTuple):
    """What one job asks of the allocation."""

    slots: int = 1  # its ranks, each of which takes `slots_per_rank`
    nodes: int = 0  # 0 for any number
    ranks_per_node: int = 0
    gpus: int = 0  # on each of its nodes
    whole_nodes: bool = False
    alone: bool = False  # nothing else runs anywhere
    locks: tuple[str, ...] = ()
    placed: bool = False  # even alone it gets a share, and not the whole allocation
    cpus_per_rank: int = 1

    def slots_per_rank(self, hosts: Sequence[Host]) -> int:
        if self.cpus_per_rank == 1:
            return 1
        least = min((host.cpus_per_slot for host in hosts), default=1)
        return (self.cpus_per_rank + least - 1) // least


class NeedsMore(MttError):
    """From `mtt_confine`: the command asks for more than its share, so the job is to wait for one with this need."""

    def __init__(self, need: Need) -> None:
        super().__init__("its command asks for more than its share of the allocation")
        self.need = need


class Share(NamedTuple):
    """A job's part of one host. Slots and GPUs count from 0 within what the allocation has there."""

    host: str
    slots: tuple[int, ...]
    gpus: tuple[int, ...] = ()
    slots_per_rank: int = 1

    @property
    def ranks(self) -> int:
        return len(self.slots) // self.slots_per_rank


# Empty when the job has the whole allocation to itself.
Placement = tuple[Share, ...]


class Job(NamedTuple):
    """One launch of one test, or one `[Step]`."""

    id: str  # the same in every run and scratch folder
    section: str
    name: str
    executable: str  # as listed; a launcher gets a path that starts it from `step.workdir`
    np: int
    argv: str
    params: Mapping[str, str] = EMPTY  # axis to value
    need: Need = Need()
    timeout: float | None = None
    run_under: tuple[str, ...] = ()  # the tool for each rank, as the INI names it
    must_time_out: bool = False
    env: Mapping[str, str] = EMPTY  # its `Case`'s; they are in the step's too, and every rank must get them
    direct: bool = False  # its `Case`'s


class Launcher(NamedTuple):
    """A family of programs that start ranks on other hosts. mttpy looks for their names in a test's command."""

    name: str
    programs: tuple[str, ...]
    compilers: tuple[str, ...] = ()  # if it is part of an MPI: the compiler wrappers that come with it
    noise: str = ""  # a regular expression for the lines, in lower case, that it prints after any failure
    help_text: str = ""  # a regular expression for its framed messages; only the first sentence of group 1 counts
    refusals: tuple[str, ...] = ()  # parts of lines that it prints only if it did not start the ranks
    libraries: tuple[str, ...] = ()  # how the names of its MPI's libraries start; they must be those under test
    exclusive: tuple[str, ...] = ()  # the same for libraries that no other launcher with such a list can start
    init_failures: tuple[str, ...] = ()  # parts of lines that say that its MPI could not start in a rank
    exhausted: tuple[str, ...] = ()  # parts of lines that say that the allocation will start nothing more
