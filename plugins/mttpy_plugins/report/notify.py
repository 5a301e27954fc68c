"""When a test's time is up, leave it hanging for a person to inspect, and tell them by mail."""

from __future__ import annotations

import os
import time
from collections.abc import Sequence
from pathlib import Path

from mttpy.api import Duration, Job, MttError, Step, hookimpl, human_duration, key, tail

from .files import save
from .mail import address
from .post import PostKeys, post


class NotifyKeys(PostKeys):
    docommand_timeout_notify_file: Path = key(
        "On a timeout this file is made, and the test is left alone until the file is removed or the test ends."
    )
    docommand_timeout_notify_email: str = key("Who is told of the wait.", default="")
    docommand_timeout_notify_timeout: Duration = key("The longest wait; by default there is no limit.", default=0.0)


@hookimpl(trylast=True)  # after the backtraces, which are registered before it
def mtt_timeout(step: Step, keys: NotifyKeys, job: Job, pids: Sequence[int]) -> None:
    sentinel = keys.docommand_timeout_notify_file
    limit = keys.docommand_timeout_notify_timeout
    text = (
        f"[{job.section}] {job.name} (np={job.np}, id {job.id}) is past its time limit on {os.uname().nodename}.\n"
        f"Its processes: {' '.join(map(str, pids))}\n"
        f"To end it and go on, remove {sentinel}\n"
    )
    if limit > 0:
        text += f"Otherwise that happens in {human_duration(limit)}.\n"
    save(sentinel, text)
    try:
        step.context.warn(f"{job.name} hangs; waiting until {sentinel} is removed")
        if keys.docommand_timeout_notify_email:
            _mail(step, keys, f"{text}\nThe end of its log:\n\n{tail(step.log)}")
        deadline = time.monotonic() + limit if limit > 0 else float("inf")
        while sentinel.exists() and time.monotonic() < deadline and any(map(_alive, pids)):
            step.context.runner.sleep(0.2)
    finally:
        sentinel.unlink(missing_ok=True)


def _mail(step: Step, keys: NotifyKeys, text: str) -> None:
    subject = "An MTT command has exceeded the timeout limit *ACTION REQUIRED*"
    try:
        post(step, keys, address(step, "", keys.docommand_timeout_notify_email, subject, text))
    except MttError as error:
        step.context.warn(f"docommand_timeout_notify_email: {error}")


def _alive(pid: int) -> bool:
    import psutil

    try:
        return psutil.Process(pid).status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False
