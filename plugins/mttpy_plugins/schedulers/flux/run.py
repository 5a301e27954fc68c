"""Launch each test with `flux run`. Flux chooses its nodes and cores. `mca` becomes `OMPI_MCA_` variables."""

from __future__ import annotations

import math
import re
from collections.abc import Sequence

from mttpy.api import Cancelled, Command, Host, Job, MttError, Step, hookimpl, key, one_line

from ...launch.common import family_of, installed_program, program_words
from ...launch.keys import LaunchKeys
from .plugin import is_inside


class FluxRunKeys(LaunchKeys):
    flux_pmi: str = key("The value of `-o pmi=`. By default `pmix` if the MPI needs that, else Flux's own.", default="")


@hookimpl
def mtt_test_run(step: Step, keys: FluxRunKeys, job: Job) -> Command:
    allocation = step.context.allocation
    if not step.context.dry and not is_inside(step):
        message = (
            "Flux needs an instance of its own: use `mttpy submit`, or start mttpy by `flux alloc` or `flux start`"
        )
        raise MttError(message, step.scope.origin("module"))
    flux_run = keys.command or ("flux", "run")
    hosts = allocation.hosts if allocation and is_inside(step) else ()
    argv = [*flux_run, *resources(job, hosts), "--setopt=cpu-affinity=per-task"]
    if job.np > 1:  # by default Flux lets the others wait for a rank that has failed, and kills them 30 s after any
        argv += ["--setopt=exit-on-error", "--setopt=exit-timeout=none"]
    if not any(re.match(r"(-o|--setopt=)?pmi=", option) for option in keys.options):
        manager = keys.flux_pmi or _process_manager(step, flux_run, job)
        if manager:
            argv.append(f"--setopt=pmi={manager}")
    env = {**step.env, **{f"OMPI_MCA_{name}": value for name, value in keys.mca.items()}, **keys.env}
    return Command((*argv, *keys.options, *program_words(step, job)), step.workdir, env)


def resources(job: Job, hosts: Sequence[Host]) -> list[str]:
    """The job's shape, which depends on the allocation alone. Without `hosts`, only what the test itself asks for."""
    need = job.need
    sizes = sorted((host.slots // need.cpus_per_rank for host in hosts if host.gpus >= need.gpus), reverse=True)
    nodes = _nodes_asked_for(job) or _fewest_nodes(job, sizes)
    has_room = not sizes or job.np <= sum(sizes)
    if not nodes and has_room and not (need.gpus or need.whole_nodes):  # only Flux can tell how it fits
        return _per_task(job)
    nodes = nodes or _most_equal_nodes(job.np, len(sizes))
    if sizes and not _fits(job, nodes, sizes):
        return [f"--nodes={nodes}", "--exclusive", *_per_node(job, nodes)]
    options = [f"--nodes={nodes}"]
    if need.whole_nodes:
        options.append("--exclusive")
    if need.gpus:
        return [*options, *_per_node(job, nodes), f"--cores={job.np * need.cpus_per_rank}"]
    return [*options, *_per_task(job)]


def _per_task(job: Job) -> list[str]:
    options = [f"--ntasks={job.np}"]
    if job.need.cpus_per_rank > 1:
        options.append(f"--cores-per-task={job.need.cpus_per_rank}")
    return options


def _per_node(job: Job, nodes: int) -> list[str]:
    """Only this form lets ranks share a GPU or a core."""
    if job.np % nodes:
        raise MttError(f"with GPUs or too few cores, Flux needs equal nodes: {job.np} ranks do not divide by {nodes}")
    options = [f"--tasks-per-node={job.np // nodes}"]
    if job.need.gpus:
        options.append(f"--gpus-per-node={job.need.gpus}")
    return options


def _nodes_asked_for(job: Job) -> int:
    """0 for any number."""
    each = job.need.ranks_per_node
    if job.need.nodes or not each:
        return job.need.nodes
    nodes = math.ceil(job.np / each)
    if nodes > 1 and nodes * each - job.np > 1:
        raise MttError(f"Flux spreads ranks evenly, so it cannot start {job.np} with ranks_per_node = {each}")
    return nodes


def _fewest_nodes(job: Job, sizes: Sequence[int]) -> int:
    """0 if no even layout fits."""
    counts: Sequence[int] = range(1, min(job.np, len(sizes)) + 1)
    if job.need.gpus:
        counts = [nodes for nodes in counts if job.np % nodes == 0]
    return next((nodes for nodes in counts if _fits(job, nodes, sizes)), 0)


def _most_equal_nodes(ranks: int, available: int) -> int:
    return max((nodes for nodes in range(1, available + 1) if ranks % nodes == 0), default=1)


def _fits(job: Job, nodes: int, sizes: Sequence[int]) -> bool:
    """Flux reserves as much on each node as on the fullest. `sizes` has the largest first."""
    return nodes <= len(sizes) and math.ceil(job.np / nodes) <= sizes[nodes - 1]


def check_ranks_can_meet(step: Step, job: Job, command: Command) -> None:
    """For a hand-written `flux run` of the MPI under test that names no process manager."""
    install = step.context.install
    text = command.script[1] if command.script else " ".join(command.argv)
    if install and install.prefix and re.search(r"\bflux (mini )?run\b", text) and "pmi=" not in text:
        _process_manager(step, ("flux", "run"), job)


def _process_manager(step: Step, flux_run: Sequence[str], job: Job) -> str:
    """Empty for Flux's default. Without one that the library knows, each rank would run alone, and might pass."""
    mpirun = installed_program(step, "mpirun", "mpiexec")
    if mpirun is None or family_of(step, (mpirun,)) != "Open MPI" or _speaks_pmi_1(step):
        return ""
    if not step.context.dry and job.np > 1:
        _require_pmix(step, flux_run)
    return "pmix"


def _speaks_pmi_1(step: Step) -> bool:
    """Open MPI does up to release 4, if it was built with its Flux component."""
    ompi_info = installed_program(step, "ompi_info")
    if ompi_info is None:
        return False
    return "mca:pmix:flux:" in step.context.runner.query(ompi_info, "--parsable", env=step.env).output


def _require_pmix(step: Step, flux_run: Sequence[str]) -> None:
    """Flux takes `pmi=pmix` without a word even if it has no such plugin."""
    probe = (*flux_run, "--setopt=pmi=pmix", "/bin/sh", "-c", 'echo "rank $PMIX_RANK"')
    ended = step.context.runner.query("/bin/sh", "-c", '"$@" 2>&1', "sh", *probe, env=step.env)
    if ended.cancelled:
        raise Cancelled("the run was stopped")
    if not ended.ok:
        raise MttError(f"cannot ask Flux for PMIx: {ended.describe()}: {one_line(ended.output, 200)}")
    if "rank 0" not in ended.output:
        message = (
            "this Open MPI needs PMIx, and Flux lacks the flux-pmix plugin; install it, set flux_pmi, or use Mpirun"
        )
        raise MttError(message, step.scope.origin("module"))
