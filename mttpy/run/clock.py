"""While the work goes on in another thread, this one keeps the clock and is free to take signals."""

from __future__ import annotations

import signal
import threading
import time
from collections.abc import Callable
from typing import NamedTuple

from mttpy.api import Allocation, human_duration
from mttpy.process.stop import Stop

_TICK = 0.1
_MARGIN_SHARE, _LEAST_MARGIN, _MOST_MARGIN = 0.05, 15.0, 120.0  # left for reporting at the end of an allocation


class Deadline(NamedTuple):
    time: float  # seconds since 1970
    reason: str
    resumable: bool = False


def deadline(began: float, limit: float | None, allocation: Allocation | None) -> Deadline | None:
    """The earlier of the user's limit and the allocation's end. A limit of 0 means neither."""
    ends = []
    if limit:
        ends.append(Deadline(began + limit, f"the deadline of {human_duration(limit)} passed"))
    if allocation and allocation.ends_at is not None:
        margin = min(max((allocation.ends_at - began) * _MARGIN_SHARE, _LEAST_MARGIN), _MOST_MARGIN)
        ends.append(Deadline(allocation.ends_at - margin, "the allocation is about to end", resumable=True))
    return min(ends, default=None) if limit is None or limit > 0 else None


def watch(work: Callable[[], None], tick: Callable[[], None], stop: Stop, end: Deadline | None) -> None:
    """Call `tick` several times a second until `work` is over, and raise what that raised."""
    crashes: list[BaseException] = []
    over = threading.Event()

    def guarded() -> None:
        try:
            work()
        except BaseException as error:
            crashes.append(error)
        over.set()

    threading.Thread(target=guarded, name="mttpy-driver", daemon=True).start()
    while not over.is_set():
        try:
            if end and time.time() >= end.time and not stop.now.is_set:
                stop.out_of_time, stop.resumable = True, end.resumable and not stop.reason
                stop.request(end.reason, now=True)
            if not over.wait(_TICK):
                tick()
        except KeyboardInterrupt:  # in a program that has not handed its signals to `Stop`
            stop.interrupt(signal.SIGINT)
        except Exception as error:  # the work must not be left running
            crashes.append(error)
            stop.request(str(error), now=True)
    if crashes:
        raise crashes[0]
