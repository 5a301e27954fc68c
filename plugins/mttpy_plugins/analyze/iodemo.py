"""Judge the log of an io_demo client or server, and chart the client's traffic.

io_demo exits with 0 even if traffic never resumes after an outage. That fails here, as do errors other than those of
an outage; a stall that recovers passes.
"""

from __future__ import annotations

import contextlib
import re
from collections.abc import Iterable

from mttpy.api import Duration, Findings, Metric, Result, Step, hookimpl, key, parse_duration

from .figures import MOST_FIGURES, NUMBER, output_of
from .keys import AllowKeys
from .logs import CUT, quoted, was_cut

_TIME = re.compile(r"\[(?:(\d{9,}\.\d+)|(?:\w{3} \w{3} +\d+ )?(\d\d:\d\d:\d\d(?:\.\d+)?)[^]]*)\] ")
_TRAFFIC = re.compile(rf"\b(read|write) ({NUMBER}) MB/?s min:(\d+)")
_TROUBLE = re.compile(r"warn|error|assert|backtrace|segmentation|corruption|caught signal|fatal")
_OUTAGE = re.compile(
    r"connection (reset|refused|timed out)|(endpoint|keepalive) timeout|operation (timed out|rejected)"
    r"|unreachable|no route to host|not connected|broken pipe|retry (count|counter)? ?exceeded|request canceled"
    r"|RDMA_CM_EVENT_|IB Async event|was not (matched|returned to mpool)",
    re.IGNORECASE,
)
_LOST = re.compile(r"timeout waiting for \d+ replies|Connect to server .* failed")
_EXIT = re.compile(r"Client exit with status '(.*)'")
_CLIENT = re.compile(r"Connect(ing|ed)? to |\[DEMO\] total |Client exit")
_SERVER = re.compile(r"started listener|connection request|\[DEMO\] read ")


class IODemoKeys(AllowKeys):
    iodemo_max_stall: Duration = key("The longest time that a client may go without traffic.", default=180.0)
    iodemo_max_final_stall: Duration | None = key(
        "The same at the end of its run. By default two report intervals (`-P`) and half a second.", default=None
    )
    iodemo_duration: Duration | None = key(
        "How long the client should have run. By default its `-l`, if its log does not end with an exit.", default=None
    )


@hookimpl
def mtt_test_analyze(step: Step, keys: IODemoKeys, result: Result) -> Findings:
    log = Log(keys)
    log.read(output_of(result))
    # Chart times count from the test's start, unless the log comes from another clock or another day.
    first = log.first or 0
    origin = result.started if 0 <= first - result.started <= result.duration else first
    metrics = [metric._replace(time=round((metric.time or 0) - origin, 3)) for metric in log.traffic]
    if reason := log.error or ("" if was_cut(step) else log.verdict(result.duration)):
        return Findings("fail", reason, metrics)
    if log.warning:
        step.notes.append(log.warning)
    return CUT if was_cut(step) else Findings(metrics=metrics)


class Log:
    """What one log says, gathered line by line. Times are the log's own."""

    def __init__(self, keys: IODemoKeys) -> None:
        self.keys = keys
        self.first: float | None = None
        self.now = 0.0
        self.is_demo = self.is_client = self.is_server = False
        self.options: dict[str, str] = {}
        self.traffic: list[Metric] = []
        self.flowed: dict[str, float] = {}  # when each operation last had traffic with every peer
        self.longest_stall = 0.0
        self.error = self.warning = self.lost = self.exit = ""

    def read(self, lines: Iterable[str]) -> None:
        for line in lines:
            if match := _TIME.match(line):
                self._tick(float(match[1]) if match[1] else parse_duration(match[2]))
            self.is_demo = self.is_demo or "[DEMO]" in line
            self.is_client = self.is_client or bool(_CLIENT.search(line))
            self.is_server = self.is_server or bool(_SERVER.search(line))
            if "[DEMO] Command line:" in line:
                self.options = dict(re.findall(r" -([Plo]) ?(\S+)", line))
            elif reports := _TRAFFIC.findall(line):
                self._report(reports)
            elif not re.search(r"\[DEMO\] (Starting io_demo|UCX library path)", line):
                self._event(line)

    def _tick(self, time: float) -> None:
        if time < self.now - 43200:  # `-H` prints the time of day, which starts again at midnight
            time += 86400 * round((self.now - time) / 86400)
        self.now = max(self.now, time)
        self.first = self.now if self.first is None else self.first

    def _report(self, reports: list[tuple[str, str, str]]) -> None:
        for operation, speed, least in reports:
            if len(self.traffic) < MOST_FIGURES and self.is_client:
                self.traffic.append(Metric(operation, float(speed), "MB/s", time=self.now))
            if float(speed) > 0 and int(least) > 0:
                since = self.flowed.get(operation, self.first or 0)
                self.longest_stall = max(self.longest_stall, self.now - since)
                self.flowed[operation] = self.now
                self.lost = ""

    def _event(self, line: str) -> None:
        if match := _EXIT.search(line):
            self.exit = match[1]
        elif _LOST.search(line):
            self.lost = self.lost or quoted(line.partition("[DEMO] ")[2] or line)
        elif (words := set(_TROUBLE.findall(line.lower()))) and not self.keys.allows(line):
            if words <= {"error", "warn"} and _OUTAGE.search(line):
                return
            if words == {"warn"}:
                self.warning = self.warning or quoted(line)
            else:
                self.error = self.error or quoted(line)

    def verdict(self, ran_for: float) -> str:
        """Why a log without errors fails, or nothing."""
        if not self.is_demo or self.first is None:
            return "no io_demo output"
        if not self.is_client:
            return self.warning if self.is_server else "io_demo neither listened nor connected"
        if self.exit not in ("", "OK", "run-time exceeded"):
            return f"the client gave up: {self.exit}"
        operations = self.options["o"].split(",") if "o" in self.options else list(self.flowed) or ["read or write"]
        if idle := [operation for operation in operations if operation not in self.flowed]:
            return f"the client never reported {idle[0]} traffic with every server"
        promised = self.keys.iodemo_duration or (0 if self.exit else self._option("l", 0) or ran_for)
        final_stall = max(self.now, self.first + promised) - min(self.flowed[operation] for operation in operations)
        limit = self.keys.iodemo_max_final_stall
        if (self.lost and limit is None) or final_stall > (limit or 2 * self._option("P", 1) + 0.5):
            return f"traffic never resumed: none in the last {final_stall:.1f} s" + (self.lost and f" ({self.lost})")
        if self.longest_stall > self.keys.iodemo_max_stall:
            return f"traffic stalled for {self.longest_stall:.1f} s; the limit is {self.keys.iodemo_max_stall:g} s"
        return ""

    def _option(self, letter: str, default: float) -> float:
        with contextlib.suppress(ValueError):  # such as `inf`
            return parse_duration(self.options.get(letter, ""))
        return default
