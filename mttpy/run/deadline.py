"""A run's deadline, and the thread that watches it and takes signals while the work goes on in another."""

import math
import signal
import threading
import time
from collections.abc import Callable
from typing import NamedTuple, TypeVar

from mttpy.api import Allocation, human_duration
from mttpy.process.clock import Clock
from mttpy.process.stop import Stop

_TICK = 0.1
# The time that is left for reporting at the end of an allocation.
_MARGIN_SHARE = 0.05
_LEAST_MARGIN = 15.0
_MOST_MARGIN = 120.0

T = TypeVar("T")


class Deadline(NamedTuple):
    """Both times are in seconds since 1970."""

    limit: float  # the user's, in seconds
    limit_ends: float
    allocation_ends: float  # less the time for reporting

    def enforce(self, stop: Stop, suspended: float) -> None:
        """A scheduler does not charge a job for a suspension. The user's limit is by the wall clock."""
        allocation_ends = self.allocation_ends + suspended
        if stop.now.is_set or time.time() < min(self.limit_ends, allocation_ends):
            return
        stop.out_of_time = True
        if allocation_ends < self.limit_ends:
            stop.resumable = not stop.reason
            stop.request("the allocation is about to end", now=True)
        else:
            stop.request(f"the deadline of {human_duration(self.limit)} passed", now=True)


def deadline(began: float, limit: float | None, allocation: Allocation | None) -> Deadline | None:
    """The user's limit and the allocation's end. A limit of 0 means neither."""
    if limit is not None and limit <= 0:
        return None
    limit = limit or math.inf
    allocation_ends = math.inf
    if allocation and allocation.ends_at is not None:
        margin = min(max((allocation.ends_at - began) * _MARGIN_SHARE, _LEAST_MARGIN), _MOST_MARGIN)
        allocation_ends = allocation.ends_at - margin
    return Deadline(limit=limit, limit_ends=began + limit, allocation_ends=allocation_ends)


def watch(work: Callable[[], T], tick: Callable[[], None], stop: Stop, end: Deadline | None, clock: Clock) -> T:
    """Call `tick` several times a second until `work` is over. Returns or raises what that did."""
    crashes: list[BaseException] = []
    returned: list[T] = []
    over = threading.Event()

    def guarded() -> None:
        try:
            returned.append(work())
        except BaseException as error:
            crashes.append(error)
        over.set()

    threading.Thread(target=guarded, name="mttpy-work", daemon=True).start()
    while not over.is_set():
        try:
            if end:
                end.enforce(stop, clock.suspended())
            if not over.wait(_TICK):
                tick()
        except KeyboardInterrupt:  # in a program that has not handed its signals to `Stop`
            stop.interrupt(signal.SIGINT)
        except Exception as error:  # the work must not be left running
            crashes.append(error)
            stop.request(str(error), now=True)
    if crashes:
        raise crashes[0]
    return returned[0]
