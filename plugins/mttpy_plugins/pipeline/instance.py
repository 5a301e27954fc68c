"""One copy of a service's command: its start, its readiness and its ending."""

from __future__ import annotations

import re
import shlex
import signal
import time
from pathlib import Path
from typing import Annotated, Literal

from mttpy.api import PASSES, Command, Duration, Exit, Failed, Result, Script, Status, Step, TimedOut, key, tail

from ..analyze.keys import Pattern
from ..analyze.logs import read_lines
from ..environ.ssh import LoginKeys, on_host
from .common import check, failed, log_ending, script, with_file

_POLL = 0.02
# The kernel's socket tables say who listens. Connecting would use up a server that takes one client.
_LISTENING = "grep -qs ':{port:04X} [0:]* 0A' /proc/net/tcp /proc/net/tcp6"


def _parse_signal(text: str) -> signal.Signals:
    name = text.strip().upper().removeprefix("SIG")
    if name not in ("TERM", "INT", "HUP", "KILL"):
        raise ValueError("expected TERM, INT, HUP or KILL")
    return signal.Signals[f"SIG{name}"]


class InstanceKeys(LoginKeys):
    command: Script = key("The script that runs in the background.", default="")
    wdir: Path | None = key("The folder to run in. By default the test's.", default=None)
    timestamp: bool = key("Put the time before each line of its logs.", default=False)
    timeout: Duration = key("The limit for `start`, for `stop`, and for `ends = exit` after the test.", default=60.0)
    ready_port: int | None = key("It is ready when something listens on this TCP port.", default=None)
    ready_output: Pattern | None = key("It is ready when a line of its output matches.", default=None)
    ready_command: Script = key("It is ready when this script succeeds, run where the command runs.", default="")
    ready_timeout: Duration = key("How long it may take to be ready.", default=30.0)
    address: str = key("How others reach it. By default its host, or 127.0.0.1.", default="")
    interface: str = key("Take `address` from this network interface, where the command runs.", default="")
    ends: Literal["stopped", "exit", "any"] = key(
        "`stopped`: it must run until mttpy stops it. `exit`: it must end by itself with 0. `any`: no matter.",
        default="stopped",
    )
    run_for: Duration | None = key("The test lasts until it has run so long; then it is stopped.", default=None)
    stop_signal: Annotated[signal.Signals, _parse_signal] = key("What stops it.", default=signal.SIGTERM)


def step_for(step: Step, keys: InstanceKeys) -> Step:
    """The step with the section's folder, environment and limit."""
    if keys.wdir:
        step = step.replace(cwd=step.workdir / keys.wdir)
    return step._replace(scope=step.core.prepare(step.scope), timeout=keys.timeout, timestamps=keys.timestamp)


class Instance:
    def __init__(self, step: Step, label: str, host: str) -> None:
        self.keys = step.scope.bind(InstanceKeys)
        self.step = step_for(step, self.keys)
        self.label = label
        self._host = host
        self.address = self._find_address()
        self.started = time.time()
        self._clock = step.context.runner.clock
        self._began = self._clock()
        self.process = step.context.runner.start(self._command(self.keys.command))

    def _command(self, text: str) -> Command:
        command = script(self.step, text)
        if not self._host:
            return command
        return on_host(self.step.context, self.keys, self._host, command)

    def _find_address(self) -> str:
        if self.keys.address:
            return self.keys.address
        if self.keys.interface:
            return self._interface_address()
        return self._host.rpartition("@")[2] or "127.0.0.1"

    def _interface_address(self) -> str:
        what = f"the address of {self.keys.interface} for {self.label}"
        command = self._command(f"PATH=$PATH:/usr/sbin:/sbin ip -o -4 addr show dev {shlex.quote(self.keys.interface)}")
        ended = self.step.context.runner.run(command._replace(log=None, stderr=self.step.log, timestamps=False))
        check(ended, what, self.step.log)
        match = re.search(r" inet ([\d.]+)", ended.output)
        if not match:
            raise Failed(f"{what}: it has none")
        return match[1]

    def await_ready(self) -> None:
        keys = self.keys
        deadline = self._clock() + keys.ready_timeout
        if keys.ready_port:
            self._await_script(_LISTENING.format(port=keys.ready_port), f"listen on port {keys.ready_port}", deadline)
        if keys.ready_output:
            self._await_output(keys.ready_output, deadline)
        if keys.ready_command:
            self._await_script(keys.ready_command, "pass its ready_command", deadline)

    def _await_output(self, pattern: re.Pattern[str], deadline: float) -> None:
        while True:
            ended = self._ending()  # before the reading, so that its last line counts
            log = self.step.context.runner.as_printed(self.step.log)
            if any(pattern.search(line) for line in read_lines(log)):
                return
            self._pause(ended, f"print '{pattern.pattern}'", deadline)

    def _await_script(self, text: str, what: str, deadline: float) -> None:
        # Not `until (...)`: in a condition, the shell would not stop at a failing command.
        loop = self._command(f"set +e; while :; do (set -e\n{text}\n); [ $? = 0 ] && break; sleep 0.05; done")
        probe = self.step.context.runner.start(loop._replace(log=None))
        try:
            while (ended := probe.wait(0)) is None:
                self._pause(self._ending(), what, deadline)
        finally:
            probe.stop()
        check(ended, f"waiting for {self.label} to {what}", self.step.log)

    def _ending(self) -> Exit | None:
        """How it ended, with its log complete. A script that succeeded and left a daemon has not."""
        ended = self.process.wait(0)
        if ended is None:
            return None
        if ended.ok and self.keys.ends != "exit" and self.process.pids():
            return None
        return self.process.stop(self.keys.stop_signal)

    def _pause(self, ended: Exit | None, what: str, deadline: float) -> None:
        if ended:
            cause = f"{ended.describe()}{log_ending(self.step.log)}"
            raise Failed(f"{self.label} ended before it was ready: {cause}", ended.code)
        if self._clock() > deadline:
            raise TimedOut(f"{self.label} did not {what} in {self.keys.ready_timeout:g} s{log_ending(self.step.log)}")
        self.step.context.runner.sleep(_POLL)

    def await_ending(self, test_ended: float) -> None:
        if self.keys.run_for:
            end = self._began + self.keys.run_for
        elif self.keys.ends == "exit":
            end = test_ended + self.keys.timeout
        else:
            return
        wanted = max(0.0, end - self._clock())
        limit = self.step.time_limit(wanted)
        if self.process.wait(limit) is None and limit != wanted:
            raise TimedOut(f"section_timeout ran out while {self.label} ran")

    def judged(self, result: Result, awaited: bool) -> Result:
        """The test's result with this copy's log, and failed if it has ended, or has not, against `ends`."""
        result = with_file(result, self.label, self.step.log)
        ends = self.keys.ends
        ended = self._ending()
        if ended is None:
            if awaited and ends == "exit" and not self.keys.run_for:
                return self.fail(result, f"{self.label} still ran {self.keys.timeout:g} s after the test", "timeout")
            return result
        if ends == "any" or (ends == "exit" and ended.ok):
            return result
        how = f"{ended.describe()}{log_ending(self.step.log)}"
        if ends == "exit":
            return self.fail(result, f"{self.label} failed: {how}")
        if result.status in ("fail", "timeout"):  # a server that has gone is the likely cause
            result = result._replace(status="pass", notes=(*result.notes, result.reason))
        return self.fail(result, f"{self.label} ended early: {how}")

    def fail(self, result: Result, reason: str, status: Status = "fail") -> Result:
        """A test that printed nothing has as its log that of the service which failed it."""
        if result.status in PASSES and not tail(result.log, 1):
            result = result._replace(log=str(self.step.log))
        return failed(result, reason, status)

    def analyzed(self, ended: Exit) -> Result:
        """What the section's analyzers make of its log."""
        step = self.step.replace(exit=ended, log=self.step.log)
        result = Result(
            id="",
            phase="step",
            section=step.scope.section,
            name=self.label,
            status="pass",
            command=self.keys.command,
            started=self.started,
            duration=ended.duration,
            log=str(step.log),
        )
        return step.core.analyze(step, result)
