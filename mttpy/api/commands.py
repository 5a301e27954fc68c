"""Commands, how they end, and what runs them."""

from __future__ import annotations

import signal
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple, Protocol


class Command(NamedTuple):
    """One program to start. No shell reads `argv`."""

    argv: tuple[str, ...]
    cwd: Path
    env: Mapping[str, str]  # the whole environment
    log: Path | None = None  # output is appended here with secrets masked; without one it is kept in Exit.output
    stderr: Path | None = None  # by default it joins stdout
    stdin: str | None = None  # by default there is none
    timeout: float | None = None
    script: tuple[Path, str] | None = None  # a private file that exists, with this text, while the command runs
    timestamps: bool = False  # put the UTC time before each line of the log
    cpus: tuple[int, ...] = ()  # the local CPUs it may use; by default all
    core_limit: int | None = None  # bytes; -1 for as much as allowed
    as_written: str = ""  # the script's text without what mttpy put in to see its commands fail


class Exit(NamedTuple):
    """How a command ended. A program that cannot be started has code 126 or 127 and a `problem`."""

    code: int | None  # None after a signal
    signal: int | None = None
    duration: float = 0.0
    timed_out: bool = False
    cancelled: bool = False
    pid: int = 0
    output: str = ""
    problem: str = ""  # why it could not be started, or its output not saved
    silence: float = 0.0  # the longest time without output
    dropped: int = 0  # bytes cut from the middle of the log
    killed: tuple[int, ...] = ()  # the processes that mttpy had to end
    tag: str = ""  # marks the environment of every process that it started
    suspended: float = 0.0  # seconds for which it was stopped with the whole job; no other time here includes them
    report: str = ""  # the output from the first report of a sanitizer or valgrind on, with no secret masked

    @property
    def ok(self) -> bool:
        return self.code == 0 and not (self.timed_out or self.cancelled or self.problem)

    def describe(self) -> str:
        if self.problem:
            return self.problem
        if self.timed_out:
            return f"timed out after {self.duration:.3g} s"
        if self.signal is not None:
            return f"killed by signal {self.signal} ({signal.strsignal(self.signal)})"
        return f"exit status {self.code}"


# Called with a command's process ids when its time is up, before any signal. Returns seconds to wait further, or 0.
OnTimeout = Callable[[Sequence[int]], float]


class Process(Protocol):
    """A running command with everything that it starts. Always end it with `stop`."""

    @property
    def pid(self) -> int:
        """The id of the command's own process; 0 if it could not be started."""

    def pids(self) -> list[int]:
        """Its live processes, daemons included."""

    def wait(self, timeout: float | None = None) -> Exit | None:
        """How its own process ended, or None if that still runs after `timeout`. A stopping run raises `Cancelled`."""

    def stop(self, signum: int = signal.SIGTERM) -> Exit:
        """Signal all its processes, kill those that outlive the grace period, and return when none is left."""


class Runner(Protocol):
    """The supervisor: the only way in which mttpy and its plugins start programs."""

    def command(
        self,
        text: str,
        cwd: Path,
        env: Mapping[str, str],
        *,
        script: bool = False,
        strict: bool = False,
        judged_by: Sequence[str] = (),
    ) -> Command:
        """MTT's reading of a command string: a script if `script` is set, if it starts with `#!`, or if it holds a
        newline, `>`, `|`, `&&` or the like of `cd X; `; otherwise words, which only double quotes group.

        A `strict` script fails at its first failing command, in a pipe too, unless it has a `#!` line. One that is
        `judged_by` a program, and the launchers that may start it, fails if that launch does, and runs to its end.
        """

    def run(self, command: Command, on_timeout: OnTimeout | None = None) -> Exit:
        """Run it to its end or time limit. Afterwards nothing that it started is alive."""

    def start(self, command: Command) -> Process:
        """Start it in the background. Its `timeout` is not applied, and its daemons live until `stop`."""

    def query(self, *argv: str, env: Mapping[str, str], cwd: Path | None = None) -> Exit:
        """Run a read-only command whose answer stays the same, once per run and for at most a minute. No stderr."""

    def clock(self) -> float:
        """Seconds, for time limits: like `time.monotonic`, but it stands still while the job is suspended."""

    def sleep(self, seconds: float) -> None:
        """Wait, and raise `Cancelled` as soon as the run is stopping."""

    def shielded(self) -> Runner:
        """A runner for clean-up: its commands still run after a signal, until a second one."""

    def redact(self, text: str, *, message: bool = False) -> str:
        """The text with every known secret masked. In a `message`, one such as `test` counts only as a quoted value."""

    def as_printed(self, log: str | Path) -> Path:
        """A file with what the running test really wrote to this log, secrets included. Judge by it; never show it."""

    def add_secret(self, secret: str) -> None:
        """Mask this too from now on."""
