"""The Slurm steps that a test has started, told from all others by the host and process of their srun."""

from __future__ import annotations

import os
import re
import shutil
import time
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from mttpy.api import Command, ProcessStat, Step

_ANSWER_TIMEOUT = 10.0
_PATIENCE = 30.0  # for a killed step to end
_ORDINARY_START = 0.25
# A step's name, which is any text, stands before the last field.
_STEP = re.compile(
    r"StepId=(?P<id>\S+) .*?StartTime=(?P<start>\S+) .*?NodeList=(?P<nodes>\S+) Nodes=(?P<count>\d+)"
    r" .* SrunHost:Pid=(?P<host>\S+):(?P<pid>\d+)"
)


class JobStep(NamedTuple):
    id: str
    nodes: str
    node_count: int
    started: float | None  # None while it waits for resources
    srun: int


def job_id(step: Step) -> str:
    allocation = step.context.allocation
    if allocation and allocation.kind == "SLURM":
        return allocation.job_id
    return ""


def steps_of(step: Step, pids: Sequence[int]) -> list[JobStep]:
    """Empty if Slurm does not answer."""
    own_host = os.uname().nodename.partition(".")[0]
    found = []
    for line in ask(step, "scontrol", "--oneliner", "show", "step", job_id(step)).splitlines():
        if (match := _STEP.match(line)) and match["host"].partition(".")[0] == own_host and int(match["pid"]) in pids:
            started = float(match["start"]) if match["start"].isdecimal() else None
            found.append(
                JobStep(
                    id=match["id"],
                    nodes=match["nodes"],
                    node_count=int(match["count"]),
                    started=started,
                    srun=int(match["pid"]),
                )
            )
    return found


def time_left(step: Step, pids: Sequence[int], limit: float, longest_wait: float) -> float:
    """What remains of a test's time limit once the wait for its first step is taken off."""
    import psutil

    born = {}
    sruns = []
    for pid in pids:
        try:
            born[pid] = ProcessStat(pid).started
            if psutil.Process(pid).name() == "srun":
                sruns.append(pid)
        except (psutil.Error, OSError):
            continue
    if not sruns:
        return 0
    steps = steps_of(step, sruns)
    if not steps:
        return 0
    now = time.time()
    running = min((each.started for each in steps if each.started), default=now)
    waited = running - min(born[each.srun] for each in steps)
    if waited < _ORDINARY_START and running != now:
        return 0
    return min(born.values()) + limit + min(waited + 1, longest_wait) - now  # Slurm rounds the start down


def end_steps(step: Step, pids: Sequence[int]) -> None:
    """An srun that was killed leaves its step running."""
    deadline = time.monotonic() + _PATIENCE
    pause = 0.05
    while left := [each.id for each in steps_of(step, pids) if each.started]:
        if time.monotonic() > deadline:
            step.context.warn(f"Slurm step {', '.join(left)} is still there {_PATIENCE:g} s after it was killed")
            return
        ask(step, "scancel", "--signal=KILL", *left)
        step.context.runner.sleep(pause)
        pause = min(2 * pause, 2)


def ask(step: Step, program: str, *arguments: str) -> str:
    # The user's defaults for these programs could widen what is cancelled, or ask a question.
    env = {name: value for name, value in step.env.items() if not name.startswith(("SCANCEL_", "SCONTROL_"))}
    if not shutil.which(program, path=env.get("PATH")):
        return ""
    env["SLURM_TIME_FORMAT"] = "%s"
    command = Command((program, *arguments), Path("/"), env, stderr=Path(os.devnull), timeout=_ANSWER_TIMEOUT)
    return step.context.runner.run(command).output
