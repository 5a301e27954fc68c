"""What a test's command itself asks of the CPUs, by its launcher's options and variables."""

from __future__ import annotations

import re
from typing import NamedTuple

from mttpy.api import Command, Job, Step

from .common import family_of, installed_program
from .hosts import MPIRUNS, launcher_and_options

_OF_SRUN = ("SLURM_CPU_BIND", "SLURM_TASK_PROLOG")
_OF_OPEN_MPI = (
    "OMPI_MCA_hwloc_base_binding_policy",
    "OMPI_MCA_hwloc_base_cpu_list",
    "OMPI_MCA_rmaps_base_mapping_policy",
    "PRTE_MCA_bindto",
    "PRTE_MCA_hwloc_default_binding_policy",
    "PRTE_MCA_mapby",
    "PRTE_MCA_rmaps_default_mapping_policy",
)
_OF_HYDRA = ("HYDRA_BINDING", "I_MPI_PIN_PROCESSOR_LIST")
# These match in lower case, with a space between an option or a variable and its value.
_CPUS = r"(?::pe=|-cpus-per-(?:proc|rank|task) )(\S+?)(?=[:,\s]|$)"
_SRUN_CPUS = r"(?:(?<!\S)-c ?|--cpus-per-task )(\d+|\$\S*)"
_BINDING = r"(?:bind-?to|cpu[-_]bind|binding(?:_policy)?) (\S+)"
_OWN_CHOICE = re.compile(
    r"cpu[-_](?:set|list)|slot-list|pe-list|rankfile|(?<!\S)-rf |pin_processor_list"
    r"|--(?:hint|gres|gpu|tres|cpus-per-gpu|ntasks-per-gpu|container)|task[-_]prolog"
)
_UNBOUND = {"none", "no"}
_ONE_SLOT_EACH = {"core", "cores", "hwthread", "threads"}
_SAY_NOTHING = {"", "quiet", "q", "verbose", "v", "overload-allowed", "if-supported", "report"}


class Binding(NamedTuple):
    launcher: str = ""
    cpus_per_rank: int = 0  # 0 if it names no number
    is_unbound: bool = False
    is_own: bool = False  # it chooses CPUs or GPUs in a way that only whole nodes can give it


def binding_of(step: Step, job: Job, command: Command) -> Binding:
    launcher, options = launcher_and_options(command, job)
    is_srun = launcher == "srun"
    if not is_srun and launcher not in MPIRUNS:
        return Binding()
    variables = [f"{name} {command.env[name]}" for name in _variables_read(step, is_srun) if name in command.env]
    text = " ".join((*variables, *options))
    counts = re.findall(_SRUN_CPUS, text) if is_srun else re.findall(_CPUS, text.lower())
    policies = re.findall(_BINDING, text.lower())
    policy = set(re.split("[:,]", policies[-1])) - _SAY_NOTHING if policies else set()
    is_own = bool(_OWN_CHOICE.search(text.lower()) or policy - _UNBOUND - _ONE_SLOT_EACH)
    if policy & _ONE_SLOT_EACH and not is_srun:
        is_own = is_own or not _is_open_mpi(step)  # only its ranks can be moved once it has bound them
    if not all(map(str.isdecimal, counts)):  # such as a shell's variable
        return Binding(launcher, is_own=True)
    cpus = max(map(int, counts), default=0)
    return Binding(launcher, cpus_per_rank=cpus, is_unbound=bool(policy & _UNBOUND), is_own=is_own)


def _variables_read(step: Step, is_srun: bool) -> tuple[str, ...]:
    if is_srun:
        return _OF_SRUN
    if _is_open_mpi(step):
        return _OF_OPEN_MPI
    return _OF_HYDRA


def _is_open_mpi(step: Step) -> bool:
    def ask() -> bool:
        mpirun = installed_program(step, "mpirun", "mpiexec", "oshrun")
        return mpirun is not None and family_of(step, (mpirun,)) == "Open MPI"

    install = step.context.install
    return step.core.once(f"is Open MPI: {install and install.prefix} {step.env.get('PATH')}", ask)
