"""How long Slurm has kept a test suspended.

mttpy's own clock stops with the job only if mttpy is among the job's processes, which under salloc it is not.
"""

from __future__ import annotations

import re
import time
from collections.abc import Sequence
from typing import NamedTuple

from mttpy.api import Step, parse_duration

from ..more_time import first_start
from .steps import ask

_ASK_AGAIN = 5.0  # the shortest wait between two questions about a job that is suspended


class _Account(NamedTuple):
    is_suspended: bool
    total: float  # seconds for which the job has been suspended so far
    until: float  # when it last was


class Suspension(NamedTuple):
    seconds: float = 0.0
    time_left: float = 0.0  # of the test's limit, with those added


def suspension(step: Step, pids: Sequence[int], limit: float) -> Suspension:
    began = first_start(pids)
    account = _account(step)
    if began is None or account is None or account.until <= began:
        return Suspension()
    # Slurm keeps only a total. What cannot have fallen within the test, when it is first asked, came before it.
    before = max(0.0, account.total - (account.until - began))
    before = step.core.once(f"suspended before {step.log} {pids[0]}", lambda: before)
    seconds = account.total - before + 1  # Slurm counts whole seconds
    time_left = began + limit + seconds - time.time()
    if account.is_suspended:
        time_left = max(time_left, _ASK_AGAIN)
    return Suspension(seconds=seconds, time_left=time_left)


def _account(step: Step) -> _Account | None:
    """None if the job was never suspended, or Slurm does not say."""
    job = step.env["SLURM_JOBID"]
    found = re.search(
        rf"^JobId={re.escape(job)} .*? JobState=(?P<state>\w+) .*? RunTime=(?:(?P<days>\d+)-)?(?P<ran>[\d:]+) "
        r".*? StartTime=(?P<start>\d+) .*? SuspendTime=(?P<changed>\d+) ",
        ask(step, "scontrol", "--oneliner", "show", "job", job),
        re.MULTILINE,
    )
    if found is None:
        return None
    now = time.time()
    ran = int(found["days"] or 0) * 86400 + parse_duration(found["ran"])
    is_suspended = found["state"] == "SUSPENDED"
    until = float(found["changed"])  # when it was last suspended or resumed
    if is_suspended:
        until = now
    return _Account(is_suspended=is_suspended, total=now - float(found["start"]) - ran, until=until)
