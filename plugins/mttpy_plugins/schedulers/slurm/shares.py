"""The environment in which a share of a Slurm allocation looks like all of it."""

from __future__ import annotations

import os
import re
import shlex
import shutil
from collections.abc import Mapping
from pathlib import Path

from mttpy.api import Command, Placement, Step, digest

from ..host_sources import kept_file

# srun would take these over from the batch job, or from its first component.
_OF_THE_WHOLE_JOB = re.compile(
    r"SLURM_(NTASKS_PER_(NODE|SOCKET)|DISTRIBUTION|EXACT|EXCLUSIVE|GRES|GRES_FLAGS|GPUS|GPUS_PER_\w+|GPU_BIND"
    r"|(CPUS|MEM)_PER_GPU|MEM_PER_CPU|TRES_(BIND|PER_TASK)|\w+_(HET|PACK)_GROUP_0)"
)
# With these, Slurm would choose a step's CPUs.
_CPU_CHOICE = ("SLURM_CPUS_PER_TASK", "SRUN_CPUS_PER_TASK", "SLURM_HINT", "SLURM_NTASKS_PER_CORE")
_CHANGES_PATH = re.compile(r"\bPATH=|^\s*(?:module|ml|source|\.) ", re.MULTILINE)
_BARE_SRUN = re.compile(r"((?:^|[;|&({])[ \t]*(?:exec |time |timeout \w+ )?)srun(?= )", re.MULTILINE)
_PATH_OF_SRUN = re.compile(r"(?<![^\s'\"`;|&(=])/[\w./+-]*/srun(?![^\s'\"`;|&)])")


def share_as_allocation(env: Mapping[str, str], placement: Placement, hostfile: str) -> dict[str, str]:
    ranks = [share.ranks for share in placement]
    inside = {name: value for name, value in env.items() if not _OF_THE_WHOLE_JOB.fullmatch(name)}
    inside |= dict.fromkeys(("SLURM_NODELIST", "SLURM_JOB_NODELIST"), ",".join(share.host for share in placement))
    inside |= dict.fromkeys(("SLURM_NNODES", "SLURM_JOB_NUM_NODES"), str(len(placement)))
    inside |= dict.fromkeys(("SLURM_NTASKS", "SLURM_NPROCS"), str(sum(ranks)))
    inside["SLURM_TASKS_PER_NODE"] = ",".join(map(str, ranks))
    inside["SLURM_HOSTFILE"] = hostfile  # the only variable by which srun chooses nodes
    inside["SLURM_MEM_PER_NODE"] = "0"  # may use the job's memory, and takes none from the next step
    return inside


def pinned_steps(env: Mapping[str, str], pin: str, shares: str, cpus_per_rank: int, hide_gpus: bool) -> dict[str, str]:
    """Slurm cannot know which cores mpirun's ranks hold, so it chooses none: steps overlap, and a prolog pins tasks.

    The prolog's variables start with SLURM_ because `--export=NONE` lets only those through.
    """
    pinned = {name: value for name, value in env.items() if name not in _CPU_CHOICE}
    pinned |= {
        "SLURM_OVERLAP": "1",
        "SLURM_CPU_BIND": "none",
        "SLURM_TASK_PROLOG": pin,
        "SLURM_MTTPY_SHARES": shares,
        "SLURM_MTTPY_CPUS_PER_RANK": str(cpus_per_rank),
    }
    if hide_gpus:
        pinned["SLURM_GRES"] = "none"
    return pinned


def with_srun_adapter(step: Step, command: Command) -> Command:
    """The command with srun.sh in front of the srun on its PATH, and in place of any that it names by its path."""

    def adapted(text: str) -> str:
        return _PATH_OF_SRUN.sub(lambda found: _adapter(step, found[0]), text)

    command = command._replace(argv=tuple(map(adapted, command.argv)))
    if command.script:
        command = command._replace(script=(command.script[0], adapted(command.script[1])))
    path = command.env.get("PATH", os.defpath)
    srun = step.core.once(f"srun on {path}", lambda: shutil.which("srun", path=path))
    if srun and (adapter := _adapter(step, srun)) != srun:
        if command.script and _CHANGES_PATH.search(command.script[1]):
            text = _BARE_SRUN.sub(lambda found: found[1] + adapter, command.script[1])
            command = command._replace(script=(command.script[0], text))
        return command._replace(env={**command.env, "PATH": f"{os.path.dirname(adapter)}:{path}"})
    return command


def _adapter(step: Step, srun: str) -> str:
    """The path of the adapter for this srun; its own if there can be none."""

    def write() -> str:
        usage = step.context.runner.query(srun, "--help", env=step.env).output  # it has the site's own options too
        with_values = " ".join(re.findall(r"(?m)^ +(?:-\w,? +)?(--[\w-]+)=", usage))
        text = f"#!/bin/sh\nsrun={shlex.quote(srun)}\nwith_values='{with_values}'\n"
        text += Path(__file__).with_name("srun.sh").read_text()
        adapter = step.context.scratch / "tmp" / f"srun-{digest(text)}" / "srun"
        if not os.access(srun, os.X_OK) or not re.fullmatch(r"[\w@%+=,./-]+", str(adapter)):
            return srun
        return kept_file(step.scope, adapter, text, 0o777)

    return step.core.once(f"adapter for {srun}", write)
