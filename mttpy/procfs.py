"""What Linux says of a process in /proc. A warden imports this, so it imports nothing heavy itself."""

import os
import time


class ProcessStat:
    """The fields of /proc/PID/stat that mttpy uses. Raises `OSError` if the process is gone."""

    def __init__(self, pid: int) -> None:
        with open(f"/proc/{pid}/stat", "rb") as file:
            fields = file.read().rpartition(b")")[2].split()  # the program's name, before it, is any text
        if not fields:
            raise ProcessLookupError(pid)
        self.is_zombie = fields[0] == b"Z"
        self.parent = int(fields[1])
        self.start_ticks = int(fields[19])  # since the machine booted

    @property
    def started(self) -> float:
        """In seconds since 1970. psutil counts from a boot time in whole seconds, which is too coarse."""
        booted = time.time() - time.clock_gettime(time.CLOCK_BOOTTIME)
        return booted + self.start_ticks / os.sysconf("SC_CLK_TCK")


def all_pids() -> list[int]:
    return [int(name) for name in os.listdir("/proc") if name.isdigit()]


def descendants(ancestor: int) -> list[int]:
    """The processes below one, parents first."""
    children: dict[int, list[int]] = {}
    for pid in all_pids():
        try:
            children.setdefault(ProcessStat(pid).parent, []).append(pid)
        except OSError:
            continue
    found = list(children.get(ancestor, ()))
    for pid in found:
        found.extend(children.get(pid, ()))
    return found
