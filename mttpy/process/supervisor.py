"""Runs every command through a pool of wardens. `Supervised` is the `Runner` that plugins see."""

from __future__ import annotations

import itertools
import os
import resource
import select
import shutil
import signal
import threading
import time
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from mttpy.api import Cancelled, Command, Exit, MttError
from mttpy.api.commands import OnTimeout

from .channel import Channel
from .clock import Clock
from .scripts import FAILED_LINES_VARIABLE, default_shell, is_script, prepare_script, split_words
from .secrets import Secrets
from .stop import Latch, Stop

_QUERY_TIMEOUT = 60.0
_FILES_FOR_MTTPY = 64
_FILES_FOR_EACH_TEST = 4  # two pipes while a warden starts, and logs
_FILES_FOR_EACH_COMMAND = 2  # the pipes to its warden
_NOT_STARTED = Exit(None, cancelled=True)


class Options(NamedTuple):
    shell: tuple[str, ...] = ()  # by default bash as `sh`
    grace: float = 2.0
    max_log_size: int = 32 << 20
    script_dir: Path | None = None  # by default a temporary folder


class Supervisor:
    def __init__(self, stop: Stop, secrets: Secrets) -> None:
        self.stop = stop
        self.secrets = secrets
        self.options = Options()
        self.clock = Clock()
        self.tag = os.urandom(8).hex()
        self.runner = Supervised(self, stop.now)
        self._default_shell = default_shell()
        self._numbers = itertools.count(1)
        self._channels: list[Channel] = []
        self._idle: list[Channel] = []
        self._answers: dict[object, Exit] = {}
        self._lock = threading.Lock()
        self._own_script_dir: Path | None = None
        self._unmasked = f"/tmp/mttpy-{self.tag[:8]}-{os.urandom(8).hex()}"  # not in the scratch, which may be shared
        self._open_files = resource.getrlimit(resource.RLIMIT_NOFILE)

    def warm_up(self) -> None:
        """Start a warden now, so that it boots while mttpy does other things."""
        self.release(self._acquire())

    def close(self) -> None:
        channels = self._channels
        self._channels = []
        self._idle = []
        _end(channels)
        self.clock.close()
        if self._own_script_dir:
            shutil.rmtree(self._own_script_dir, ignore_errors=True)
        shutil.rmtree(self._unmasked, ignore_errors=True)

    def make_room(self, tests: int, commands_each: int) -> int:
        """How many of so many tests can run at once, after raising the limit of open files as far as they need."""
        soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
        files_each = _FILES_FOR_EACH_TEST + commands_each * _FILES_FOR_EACH_COMMAND
        wanted = _FILES_FOR_MTTPY + tests * files_each
        if wanted <= soft:
            return tests
        soft = min(wanted, hard)
        resource.setrlimit(resource.RLIMIT_NOFILE, (soft, hard))
        return max(1, (soft - _FILES_FOR_MTTPY) // files_each)

    def end_spare_wardens(self) -> None:
        """So that reports can be written, however many files the tests needed."""
        spare = self._idle[1:]
        del self._idle[1:]
        for channel in spare:
            self._channels.remove(channel)
        _end(spare)

    def as_printed(self, log: str | Path) -> Path:
        copy = os.path.join(self._unmasked, os.path.basename(log))
        if os.path.exists(copy):
            return Path(copy)
        return Path(log)

    def forget_printed(self, log: Path) -> None:
        """Remove the unmasked copies of a test's logs."""
        if self.secrets and os.path.isdir(self._unmasked):
            for name in os.listdir(self._unmasked):
                if name.startswith(f"{log.stem}."):
                    Path(self._unmasked, name).unlink(missing_ok=True)

    def script_command(
        self, text: str, cwd: Path, env: Mapping[str, str], strict: bool, judged_by: Sequence[str]
    ) -> Command:
        from .script_status import keeping_failure, stopping_at_failure

        shell = self.options.shell or self._default_shell
        interpreter, prepared = prepare_script(text, shell, report_failed_lines=FAILED_LINES_VARIABLE in env)
        program, *launchers = judged_by or [""]
        watched = prepared
        if strict and not text.startswith("#!"):
            interpreter, watched = stopping_at_failure(interpreter, prepared, launchers)
        elif program:
            interpreter, watched = keeping_failure(interpreter, prepared, program, launchers)
        path = self._script_dir() / f"script-{next(self._numbers)}"
        return Command((*interpreter, str(path)), cwd, env, script=(path, watched), as_written=prepared)

    def launch(self, command: Command, background: bool) -> Channel:
        if not command.argv:
            raise MttError("the command is empty")
        script = None
        if command.script:
            path, text = command.script
            script = (str(path), os.fsencode(text))
        request = {
            "argv": tuple(command.argv),
            "cwd": str(command.cwd),
            "log": command.log and str(command.log),
            "stderr": command.stderr and str(command.stderr),
            "stdin": command.stdin and os.fsencode(command.stdin),
            "script": script,
            "timestamps": command.timestamps,
            "cpus": tuple(command.cpus),
            "core_limit": command.core_limit,
            "shell": self.options.shell or self._default_shell,
            "background": background,
            "limit": self.options.max_log_size,
            "secrets": self._secrets_for_warden(),
            "unmasked": self._unmasked,
            "open_files": self._open_files,
        }
        channel = self._acquire()
        channel.begin(request, command.env, f"{self.tag}.{next(self._numbers)}")
        return channel

    def release(self, channel: Channel) -> None:
        if channel.alive:
            self._idle.append(channel)

    def answer(self, command: Command, runner: Supervised) -> Exit:
        """The same program with the same environment is asked once, whichever test asks."""
        words = " ".join(command.argv).split()
        has_relative_path = any("/" in word and not word.startswith("/") for word in words)
        if not has_relative_path:
            command = command._replace(cwd=Path("/"))
        env = command.env
        mentions_test = any("MTT_TEST_" in word for word in words)
        if not mentions_test:
            env = {name: value for name, value in env.items() if not name.startswith(("MTT_TEST_", "MTTPY_"))}
        question = (command.argv, command.cwd, frozenset(env.items()))
        if question not in self._answers:
            ended = runner.run(command)
            if ended.cancelled:
                return ended
            self._answers[question] = ended
        return self._answers[question]

    def _secrets_for_warden(self) -> tuple[list[bytes], list[tuple[bytes, bytes]]] | None:
        secrets = self.secrets
        if not secrets:
            return None
        patterns = [(os.fsencode(pattern), os.fsencode(start)) for pattern, start in (*secrets.quoted, *secrets.words)]
        return list(map(os.fsencode, secrets.values)), patterns

    def _acquire(self) -> Channel:
        try:
            return self._idle.pop()
        except IndexError:
            channel = Channel(self.clock)
            self._channels.append(channel)
            return channel

    def _script_dir(self) -> Path:
        if self.options.script_dir:
            return self.options.script_dir
        with self._lock:
            if self._own_script_dir is None:
                import tempfile

                self._own_script_dir = Path(tempfile.mkdtemp(prefix="mttpy-"))
        return self._own_script_dir


def _end(channels: Sequence[Channel]) -> None:
    for channel in channels:
        channel.hang_up()
    for channel in channels:
        channel.join()


class Supervised:
    """A `Runner` whose commands end when `cancel` is set."""

    def __init__(self, supervisor: Supervisor, cancel: Latch) -> None:
        self._supervisor = supervisor
        self._cancel = cancel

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
        if script or is_script(text):
            return self._supervisor.script_command(text, cwd, env, strict, judged_by)
        return Command(split_words(text), cwd, env)

    def run(self, command: Command, on_timeout: OnTimeout | None = None) -> Exit:
        if self._cancel.is_set:
            return _NOT_STARTED
        supervisor = self._supervisor
        channel = supervisor.launch(command, background=False)
        deadline = None if command.timeout is None else self.clock() + command.timeout
        timed_out = False
        cancelled = False
        try:
            while not channel.listen(deadline, self._cancel):
                if self._cancel.is_set:
                    cancelled = True
                    break
                extension = on_timeout(channel.pids()) if on_timeout else 0.0
                if extension <= 0:
                    timed_out = True
                    break
                deadline = self.clock() + extension
        finally:
            ended = channel.stop(signal.SIGTERM, supervisor.options.grace, supervisor.stop.hurry)
            supervisor.release(channel)
        if timed_out or cancelled:
            return ended._replace(timed_out=timed_out, cancelled=cancelled)
        return ended

    def start(self, command: Command) -> Background:
        if self._cancel.is_set:
            raise Cancelled(self._supervisor.stop.reason)
        return Background(self._supervisor, self._supervisor.launch(command, background=True), self._cancel)

    def query(self, *argv: str, env: Mapping[str, str], cwd: Path | None = None) -> Exit:
        command = Command(argv, cwd or Path("/"), env, stderr=Path(os.devnull), timeout=_QUERY_TIMEOUT)
        return self._supervisor.answer(command, self)

    def clock(self) -> float:
        return self._supervisor.clock.now()

    def sleep(self, seconds: float) -> None:
        poller = select.poll()
        poller.register(self._cancel.fd, select.POLLIN)
        if poller.poll(max(0.0, min(seconds, 2e6)) * 1000):
            raise Cancelled(self._supervisor.stop.reason)

    def shielded(self) -> Supervised:
        return Supervised(self._supervisor, self._supervisor.stop.hurry)

    def redact(self, text: str, *, message: bool = False) -> str:
        if message:
            return self._supervisor.secrets.redact_message(text)
        return self._supervisor.secrets.redact(text)

    def as_printed(self, log: str | Path) -> Path:
        return self._supervisor.as_printed(log)

    def add_secret(self, secret: str) -> None:
        self._supervisor.secrets.add(secret)


class Background:
    """A `Process`. Any thread may call it."""

    def __init__(self, supervisor: Supervisor, channel: Channel, cancel: Latch) -> None:
        self._supervisor = supervisor
        self._channel = channel
        self._cancel = cancel
        self._final: Exit | None = None
        self._lock = threading.Lock()
        channel.listen()
        self.pid = channel.pid

    def pids(self) -> list[int]:
        if self._final:
            return []
        return self._channel.pids()

    def wait(self, timeout: float | None = None) -> Exit | None:
        clock = self._supervisor.clock
        deadline = float("inf") if timeout is None else clock.now() + timeout
        while True:
            with self._lock:  # held in slices, so that another thread can stop it meanwhile
                if self._final is None and self._channel.exit is None:
                    self._channel.listen(min(deadline, clock.now() + 0.1), self._cancel)
                ended = self._final or self._channel.exit
                if ended:
                    return ended
            if clock.now() >= deadline:
                return None
            if self._cancel.is_set:
                raise Cancelled(self._supervisor.stop.reason)
            time.sleep(0.001)

    def stop(self, signum: int = signal.SIGTERM) -> Exit:
        with self._lock:
            if self._final is None:
                supervisor = self._supervisor
                self._final = self._channel.stop(signum, supervisor.options.grace, supervisor.stop.hurry)
                supervisor.release(self._channel)
            return self._final
