"""Launch each test as a Slurm step. `mca` becomes `OMPI_MCA_` variables."""

from __future__ import annotations

import re
from collections.abc import Mapping, Sequence

from mttpy.api import Cancelled, Command, Job, MttError, Placement, Step, hookimpl, key, write_atomically

from .common import family_of, installed_program, oversubscribed, program_words, ranks_by_host
from .keys import LaunchKeys

# srun gives the highest status of all ranks. Those that it ends after a first failure must not hide that one with 143.
# The pause lets the other ranks set their trap first, and lets mttpy hear first if the whole job was cancelled.
_RANK_SHELL = ("/bin/sh", "-c", 'trap : TERM; "$@" && exit; s=$?; sleep 0.3; exit $((s == 143 ? 1 : s))', "rank")
_LONGEST_ARGUMENT = 100_000
_LAYOUT_OF_THE_BATCH_JOB = ("SLURM_NTASKS_PER_NODE", "SLURM_NNODES", "SLURM_JOB_NUM_NODES", "SLURM_DISTRIBUTION")


class SrunKeys(LaunchKeys):
    srun_mpi: str = key("The value of `--mpi`. By default SLURM_MPI_TYPE, or what the MPI knows.", default="")


@hookimpl
def mtt_test_run(step: Step, keys: SrunKeys, job: Job, placement: Placement) -> Command:
    srun = keys.command or ("srun",)
    argv = [*srun, f"--ntasks={job.np}", "--kill-on-bad-exit=1"]
    env = {name: value for name, value in step.env.items() if name not in _LAYOUT_OF_THE_BATCH_JOB}
    env |= {f"OMPI_MCA_{name}": value for name, value in keys.mca.items()} | keys.env
    if not any(option.startswith("--mpi") for option in keys.options):
        manager = keys.srun_mpi or env.get("SLURM_MPI_TYPE") or _process_manager(step, srun, env)
        if manager:
            argv.append(f"--mpi={manager}")
    argv += _layout(step, job, placement)
    if job.need.cpus_per_rank > 1:
        argv.append(f"--cpus-per-task={job.need.cpus_per_rank}")
    through = _RANK_SHELL if job.np > 1 else ()
    return Command((*argv, *keys.options, *program_words(step, job, through)), step.workdir, env)


def _layout(step: Step, job: Job, placement: Placement) -> list[str]:
    allocation = step.context.allocation
    if allocation is None or allocation.kind != "SLURM":  # srun will ask for an allocation of its own
        asked = {"nodes": job.need.nodes, "ntasks-per-node": job.need.ranks_per_node}
        return [f"--{name}={value}" for name, value in asked.items() if value]
    options = []
    if oversubscribed(step, job, placement):
        options.append("--overcommit")
    ranks = ranks_by_host(step, job, placement)
    if not ranks:
        return [*options, f"--nodes={min(job.np, len(allocation.hosts))}"]
    if len(set(ranks.values())) > 1:
        each_rank = (host for host, count in ranks.items() for _ in range(count))
        nodelist = ",".join(each_rank)
        if len(nodelist) > _LONGEST_ARGUMENT:  # given a name with a slash, srun reads the list from that file
            nodelist = str(write_atomically(step.log.with_suffix(".ranks"), nodelist.replace(",", "\n") + "\n"))
        return [*options, "--distribution=arbitrary", f"--nodelist={nodelist}"]
    per_node = max(ranks.values())
    return [*options, f"--nodes={len(ranks)}", f"--ntasks-per-node={per_node}", f"--nodelist={','.join(ranks)}"]


def _process_manager(step: Step, srun: Sequence[str], env: Mapping[str, str]) -> str:
    """Empty for the site's default."""
    wanted = _manager_of_the_mpi(step, env)
    if not wanted:
        return ""
    offered = re.findall(r"\w+", _answer(step, srun, "--mpi=list"))
    if wanted in offered:
        return wanted
    message = f"this MPI needs {wanted}, which `srun --mpi=list` does not offer; set srun_mpi, or use Mpirun"
    raise MttError(message, step.scope.origin("module"))


def _manager_of_the_mpi(step: Step, env: Mapping[str, str]) -> str:
    """Without the one that its library knows, each rank would run as a job of its own, and might pass.

    Empty for an MPI that comes with no mpirun of these families, such as Cray's.
    """
    mpirun = installed_program(step, "mpirun", "mpiexec")
    family = family_of(step, (mpirun,)) if mpirun else "other"
    if family == "Open MPI" or (family == "Intel MPI" and "pmix" in env.get("I_MPI_PMI_LIBRARY", "")):
        return "pmix"
    if family != "Intel MPI" and (mpichversion := installed_program(step, "mpichversion")):
        configured = step.context.runner.query(mpichversion, env=step.env).output
        if re.search(r"--with-pmi=pmix|--with-pmix(?!=no\b)", configured):
            return "pmix"
    if family == "other":
        return ""
    return "pmi2"


def _answer(step: Step, srun: Sequence[str], option: str) -> str:
    """Older versions answer on stderr."""
    ended = step.context.runner.query("/bin/sh", "-c", '"$@" 2>&1', "sh", *srun, option, env=step.env)
    if ended.cancelled:
        raise Cancelled("the run was stopped")
    if not ended.ok:
        raise MttError(f"`{srun[0]} {option}`: {ended.describe()}: {ended.output.strip()[-200:]}")
    return ended.output
