"""A run's deadline, and the thread that watches it and takes signals while the work goes on in another."""

import signal
import threading
import time
from collections.abc import Callable
from typing import NamedTuple, TypeVar

from mttpy.api import Allocation, human_duration
from mttpy.process.stop import Stop

_TICK = 0.1
# The time that is left for reporting at the end of an allocation.
_MARGIN_SHARE = 0.05
_LEAST_MARGIN = 15.0
_MOST_MARGIN = 120.0

T = TypeVar("T")


class Deadline(NamedTuple):
    time: float  # seconds since 1970
    reason: str
    resumable: bool = False


def deadline(began: float, limit: float | None, allocation: Allocation | None) -> Deadline | None:
    """The earlier of the user's limit and the allocation's end. A limit of 0 means neither."""
    if limit is not None and limit <= 0:
        return None
    ends = []
    if limit:
        ends.append(Deadline(began + limit, f"the deadline of {human_duration(limit)} passed"))
    if allocation and allocation.ends_at is not None:
        margin = min(max((allocation.ends_at - began) * _MARGIN_SHARE, _LEAST_MARGIN), _MOST_MARGIN)
        ends.append(Deadline(allocation.ends_at - margin, "the allocation is about to end", resumable=True))
    return min(ends, default=None)


def watch(work: Callable[[], T], tick: Callable[[], None], stop: Stop, end: Deadline | None) -> T:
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
            if end and time.time() >= end.time and not stop.now.is_set:
                stop.out_of_time = True
                stop.resumable = end.resumable and not stop.reason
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
    return returned[0]
