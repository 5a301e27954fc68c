"""Save the stacks of a test that has hung, on each of its nodes, before it is killed."""

from __future__ import annotations

import contextlib
import os
import re
import shlex
import time
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Literal

import psutil

from mttpy.api import Command, Duration, Keys, Script, Step, hookimpl, key

from ..schedulers.flux.jobs import ways_to_nodes
from ..schedulers.slurm.steps import job_id, steps_of
from .cores import local_host
from .marks import mark_of


class BacktraceKeys(Keys):
    docommand_timeout_backtrace_program: Literal["gdb", "gstack", "padb", "none"] = key(
        "What prints the stacks. Where there is no gstack, gdb does.", default="none"
    )
    docommand_timeout_backtrace_timeout: Duration = key("The time limit for all of a test's stacks.", default=60.0)
    docommand_timeout_before_each_backtrace_program: Script = key(
        "Runs before each process's stack; `%PID%` is the process.", default=""
    )
    docommand_timeout_after_each_backtrace_program: Script = key("The same, after it.", default="")
    docommand_timeout_pernode_before_each_backtrace_program: Script = key("Runs first on each node.", default="")


@hookimpl(trylast=True)  # once no plugin has more time to give
def mtt_timeout(step: Step, keys: BacktraceKeys, pids: Sequence[int]) -> None:
    if keys.docommand_timeout_backtrace_program == "none" or not pids:
        return
    limit = keys.docommand_timeout_backtrace_timeout
    deadline = time.monotonic() + limit
    with contextlib.ExitStack() as cleanup:
        running = []
        for number, command in enumerate(_commands(step, keys, pids)):
            part = step.log.with_name(f"{step.log.name}.{number}")
            cleanup.callback(_append, step, part)
            running.append(step.context.runner.start(command._replace(log=part)))
            cleanup.callback(running[-1].stop)
        if None in [process.wait(max(0, deadline - time.monotonic())) for process in running]:
            step.write(f"The backtraces were cut short after {limit:g} s (docommand_timeout_backtrace_timeout).")


def _append(step: Step, part: Path) -> None:
    with contextlib.suppress(FileNotFoundError):
        step.write(part.read_text(errors="replace").rstrip())
        part.unlink()


def _commands(step: Step, keys: BacktraceKeys, pids: Sequence[int]) -> Iterator[Command]:
    """The script travels on stdin, since another host may not see mttpy's files."""
    program = keys.docommand_timeout_backtrace_program
    hooks = (
        keys.docommand_timeout_pernode_before_each_backtrace_program,
        keys.docommand_timeout_before_each_backtrace_program,
        keys.docommand_timeout_after_each_backtrace_program,
    )
    text = Path(__file__).with_name("backtrace.sh").read_text()

    def through(*prefix: str, skip: str = "", processes: str) -> Command:
        script = f"set -- {shlex.join((program, *hooks, skip, processes))}\n{text}"
        return Command((*prefix, "sh", "-s"), Path("/"), _without_layout(step), stdin=script)

    if program == "padb":  # it finds the other nodes through mpirun
        yield through(processes=str(next((pid for pid in pids if _name(pid).endswith(("run", "exec"))), pids[0])))
        return
    yield through(processes=" ".join(map(str, sorted(pids, reverse=True))))  # ranks before their launcher
    if mark := mark_of(pids):
        local = " ".join(f"{os.uname().nodename}:{pid}" for pid in pids)
        yield from (through(*prefix, skip=local, processes=mark) for prefix in _ways_to_other_nodes(step, pids))


def _ways_to_other_nodes(step: Step, pids: Sequence[int]) -> Iterator[tuple[str, ...]]:
    allocation = step.context.allocation
    if job_id(step):
        for nodes, count in {(each.nodes, each.node_count) for each in steps_of(step, pids) if each.started}:
            layout = (f"--nodelist={nodes}", f"--nodes={count}", f"--ntasks={count}", "--ntasks-per-node=1")
            yield "srun", f"--jobid={job_id(step)}", "--overlap", "--mem=0", "--mpi=none", "--label", *layout
    elif through_flux := ways_to_nodes(step, pids):
        yield from through_flux
    elif allocation and allocation.kind != "local":
        assert step.context.test
        hosts = [share.host for share in step.context.test.placement]
        for host in hosts or [host.name for host in allocation.hosts]:
            if host != local_host(allocation, step.env):
                yield "ssh", "-o", "BatchMode=yes", "--", host


def _without_layout(step: Step) -> dict[str, str]:
    return {name: value for name, value in step.env.items() if not re.match("SLURM_(?!CONF)", name)}


def _name(pid: int) -> str:
    try:
        return psutil.Process(pid).name()
    except psutil.Error:
        return ""
