"""Judge the log of an io_demo client or server, and chart the client's traffic.

io_demo exits with 0 even if traffic never resumes after an outage. That fails here, as do errors other than those of
an outage; a stall that recovers passes.
"""

from __future__ import annotations

import contextlib
import math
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
    iodemo_max_stall: Duration = key(
        "The longest time that a client may go without traffic.", strict=True, default=180.0
    )
    iodemo_max_final_stall: Duration | None = key(
        "The same at the end of its run. By default two report intervals (`-P`) and half a second.",
        strict=True,
        default=None,
    )
    iodemo_duration: Duration | None = key(
        "How long the client should have run. By default its `-l`, if its log does not end with an exit.",
        strict=True,
        default=None,
    )


@hookimpl
def mtt_test_analyze(step: Step, keys: IODemoKeys, result: Result) -> Findings:
    log = Log(keys)
    log.read(output_of(result))
    metrics = _chart(log, result)
    if log.error:
        return Findings("fail", log.error, metrics)
    if not was_cut(step) and (reason := log.verdict(result.duration)):
        return Findings("fail", reason, metrics)
    if log.warning:
        step.notes.append(log.warning)
    if was_cut(step):
        return CUT
    return Findings(metrics=metrics)


def _chart(log: Log, result: Result) -> list[Metric]:
    """Times count from the test's start, unless the log comes from another clock or another day."""
    origin = log.first or 0
    if 0 <= origin - result.started <= result.duration:
        origin = result.started
    return [metric._replace(time=round((metric.time or 0) - origin, 3)) for metric in log.traffic]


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
        if self.first is None:
            self.first = self.now

    def _report(self, reports: list[tuple[str, str, str]]) -> None:
        for operation, speed, least in reports:
            if not math.isfinite(float(speed)):
                self.error = self.error or f"impossible figure: {operation} is {speed}"
            elif len(self.traffic) < MOST_FIGURES and self.is_client:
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
        else:
            self._note_trouble(line)

    def _note_trouble(self, line: str) -> None:
        """Keeps the first warning and the first error."""
        words = set(_TROUBLE.findall(line.lower()))
        if not words or self.keys.allows(line):
            return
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
        if self.is_client:
            return self._client_verdict(self.first, ran_for)
        if self.is_server:
            return self.warning
        return "io_demo neither listened nor connected"

    def _client_verdict(self, started: float, ran_for: float) -> str:
        if self.exit not in ("", "OK", "run-time exceeded"):
            return f"the client gave up: {self.exit}"
        operations = self._operations()
        for operation in operations:
            if operation not in self.flowed:
                return f"the client never reported {operation} traffic with every server"
        end = max(self.now, started + self._expected_duration(ran_for))
        final_stall = end - min(self.flowed[operation] for operation in operations)
        if self._never_resumed(final_stall):
            reason = f"traffic never resumed: none in the last {final_stall:.1f} s"
            if self.lost:
                reason += f" ({self.lost})"
            return reason
        if self.longest_stall > self.keys.iodemo_max_stall:
            return f"traffic stalled for {self.longest_stall:.1f} s; the limit is {self.keys.iodemo_max_stall:g} s"
        return ""

    def _operations(self) -> list[str]:
        """Those that must have had traffic."""
        if "o" in self.options:
            return self.options["o"].split(",")
        return list(self.flowed) or ["read or write"]

    def _expected_duration(self, ran_for: float) -> float:
        if self.keys.iodemo_duration:
            return self.keys.iodemo_duration
        if self.exit:  # its log is whole, and shows how long it ran
            return 0
        return self._option("l", 0) or ran_for

    def _never_resumed(self, final_stall: float) -> bool:
        limit = self.keys.iodemo_max_final_stall
        if self.lost and limit is None:
            return True
        two_reports = 2 * self._option("P", 1) + 0.5
        return final_stall > (limit or two_reports)

    def _option(self, letter: str, default: float) -> float:
        with contextlib.suppress(ValueError):  # such as `inf`
            return parse_duration(self.options.get(letter, ""))
        return default
