"""A small process that runs one command at a time and owns everything that the command starts.

As a child subreaper it inherits every orphan, however it detached itself, so "all that this test started" is exactly
"my descendants". When its pipe from mttpy closes, even because mttpy was killed, it ends them and leaves.
"""

from __future__ import annotations

import contextlib
import ctypes
import errno
import fcntl
import functools
import os
import resource
import select
import signal
import subprocess

from mttpy.procfs import descendants

from .clock import Clock
from .lookout import Lookout
from .masked_sink import MaskedSink
from .sink import Sink
from .wire import receive, send

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

_REQUESTS, _REPLIES = 0, 1
_PR_SET_CHILD_SUBREAPER = 36
_CHUNK = 1 << 16
_BIG_CHUNK = 1 << 20
_STRAY_FLUSH = 0.05  # lets a `tee` finish writing after its script has ended
_STRAY_GRACE = 0.2
_ORPHAN_GRACE = 1.0
_UNKILLABLE_AFTER = 10.0
_RESCAN = 0.02


class Watch:
    """One command, from its start until none of its processes is left."""

    def __init__(self, request: dict[str, Any], wakeups: int, clock: Clock) -> None:
        self._request = request
        self._wakeups = wakeups
        self._clock = clock
        self._suspended_before = clock.suspended()
        self._poller = select.poll()
        self._sinks: list[Sink] = []
        self._inlets: list[Lookout] = []
        self._pipes: dict[int, Lookout] = {}
        self._pid = 0
        self._status: int | None = None
        self._problem = ""
        self._unkillable = False  # then this warden leaves after the command
        self._killed: dict[int, None] = {}
        self._signal = signal.SIGTERM
        self._term_at: float | None = None
        self._kill_at: float | None = None
        self._started = self._ended = self._last_output = self._clock.now()
        self._silence = 0.0

    def run(self, env: dict[bytes, bytes]) -> None:
        try:
            self._start(env)
        except (OSError, ValueError) as error:
            culprit = os.fsdecode(getattr(error, "filename", None) or self._request["argv"][0])
            self._problem = f"cannot start: {culprit}: {getattr(error, 'strerror', None) or error}"
            self._status = 127 if isinstance(error, FileNotFoundError) else 126
        if self._request["background"]:
            self._reply("started")
        if self._pid:
            self._follow()
        for pipe, sink in self._pipes.items():
            os.set_blocking(pipe, False)
            with contextlib.suppress(BlockingIOError):
                sink.write(os.read(pipe, _BIG_CHUNK))
            os.close(pipe)
        for sink in self._inlets:
            sink.close()
        if self._request["script"]:
            with contextlib.suppress(OSError):
                os.unlink(self._request["script"][0])
        self._reply("done")

    def _start(self, env: dict[bytes, bytes]) -> None:
        request = self._request
        if request["script"]:
            path, text = request["script"]
            with open(os.open(path, os.O_WRONLY | os.O_CREAT | os.O_TRUNC, 0o700), "wb") as script:
                script.write(text)
        paths = [request["log"]]
        if request["stderr"]:
            paths.append(request["stderr"])
        pipes = [os.pipe() for _ in paths]
        stdin = _input(request["stdin"])
        try:
            self._started = self._last_output = self._clock.now()
            start = functools.partial(
                subprocess.Popen,
                cwd=request["cwd"],
                env=env,
                stdin=stdin,
                stdout=pipes[0][1],
                stderr=pipes[-1][1],
                start_new_session=True,
                close_fds=False,  # Python opens nothing inheritable, and closing costs a scan
            )
            try:
                child = start(request["argv"])
            except OSError as error:
                if error.errno != errno.ENOEXEC:
                    raise
                child = start((*request["shell"], "-c", 'exec "$0" "$@"', *request["argv"]))  # a script with no #! line
            child.returncode = 0  # reaped by `_reap`, not by the Popen object
            self._pid = child.pid
        finally:
            os.close(stdin)
            for path, (reader, writer) in zip(paths, pipes, strict=True):
                os.close(writer)
                self._pipes[reader] = Lookout(self._open_sink(path))
            self._inlets = list(self._pipes.values())

    def _open_sink(self, path: str | None) -> Sink | MaskedSink:
        request = self._request
        sink = Sink(path, request["limit"], request["timestamps"])
        self._sinks.append(sink)
        if not path or path == os.devnull or not request["secrets"]:
            return sink
        return MaskedSink(sink, os.path.join(request["unmasked"], os.path.basename(path)), *request["secrets"])

    def _follow(self) -> None:
        for fd in (_REQUESTS, self._wakeups, *self._pipes):
            self._poller.register(fd, select.POLLIN)
        while True:
            timeout = None if self._kill_at is None else _RESCAN * 1000
            for fd, _ in self._poller.poll(timeout):
                if fd == self._wakeups:
                    os.read(fd, 4096)
                    if not self._reap():
                        return
                elif fd == _REQUESTS:
                    self._obey(receive(_REQUESTS))
                else:
                    self._read(fd)
            if self._kill_at is not None and not self._escalate(self._kill_at):
                return

    def _read(self, pipe: int) -> None:
        sink = self._pipes[pipe]
        data = os.read(pipe, _CHUNK)
        if not data:
            self._poller.unregister(pipe)
            os.close(pipe)
            del self._pipes[pipe]
            return
        if len(data) == _CHUNK and not self._sinks[0].dropped:
            with contextlib.suppress(OSError):  # a flood: a deeper pipe saves context switches
                fcntl.fcntl(pipe, fcntl.F_SETPIPE_SZ, _BIG_CHUNK)
        self._note_silence(self._clock.now())
        sink.write(data)

    def _note_silence(self, now: float) -> None:
        if self._status is None:
            self._silence = max(self._silence, now - self._last_output)
            self._last_output = now

    def _reap(self) -> bool:
        """Collect the children that have ended; say whether any are left."""
        was_running = self._status is None
        try:
            while True:
                pid, status = os.waitpid(-1, os.WNOHANG)
                if not pid:
                    break
                if pid == self._pid:
                    self._ended = self._clock.now()
                    self._note_silence(self._ended)
                    self._status = os.waitstatus_to_exitcode(status)
        except ChildProcessError:
            return False
        if was_running and self._status is not None:
            if self._request["background"]:
                self._reply("exited")
            elif self._kill_at is None:
                self._term_at = self._ended + _STRAY_FLUSH
                self._kill_at = self._term_at + _STRAY_GRACE
        return True

    def _obey(self, order: tuple[str, int, float] | None) -> None:
        if order is None:  # mttpy is gone
            self._poller.unregister(_REQUESTS)
            order = ("stop", signal.SIGTERM, _ORPHAN_GRACE)
        _, signum, grace = order
        now = self._clock.now()
        if self._kill_at is None:
            self._signal = signal.Signals(signum)
            self._term_at = now
            self._kill_at = now + grace
        else:
            self._kill_at = min(self._kill_at, now + grace)

    def _escalate(self, kill_at: float) -> bool:
        """Send the signal that is due; say whether waiting on can still help."""
        now = self._clock.now()
        if now >= kill_at:
            self._signal_all(signal.SIGKILL)
        elif self._term_at is not None and now >= self._term_at:
            self._term_at = None
            self._signal_all(self._signal, signal.SIGCONT)
        if now > kill_at + _UNKILLABLE_AFTER:
            self._unkillable = True
            self._problem = f"processes {descendants(os.getpid())} cannot be killed"
            return False
        return True

    def _signal_all(self, *signals: int) -> None:
        for pid in descendants(os.getpid()):
            self._killed[pid] = None
            for signum in signals:
                with contextlib.suppress(OSError):
                    os.kill(pid, signum)

    def _reply(self, kind: str) -> None:
        output = b""
        problem = self._problem
        if self._sinks:
            log = self._sinks[0]
            output = b"".join(log.captured)
        for sink in self._sinks:
            problem = problem or sink.problem
        facts = {
            "pid": self._pid,
            "status": self._status,
            "duration": max(0.0, self._ended - self._started),
            "output": output,
            "report": b"".join(inlet.report for inlet in self._inlets),
            "problem": problem,
            "unkillable": self._unkillable,
            "silence": self._silence,
            "suspended": self._clock.suspended() - self._suspended_before,
            "dropped": sum(sink.dropped for sink in self._sinks),
            "killed": tuple(self._killed),
        }
        with contextlib.suppress(BrokenPipeError):
            send(_REPLIES, (kind, facts))


def serve() -> None:
    if ctypes.CDLL(None, use_errno=True).prctl(_PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0):
        raise OSError(ctypes.get_errno(), "cannot become a child subreaper")
    wakeups = _catch_signals()
    clock = Clock()
    all_cpus = os.sched_getaffinity(0)
    core_limits = resource.getrlimit(resource.RLIMIT_CORE)
    env: dict[bytes, bytes] = {}
    cpus = ()
    core_limit = None
    request: dict[str, Any] = {}
    while message := receive(_REQUESTS):
        if message[0] != "run":  # an order to stop that crossed with the command's end
            continue
        is_first = not request
        _, request, env_changes = message
        if is_first:  # mttpy may have raised its own limit
            resource.setrlimit(resource.RLIMIT_NOFILE, request["open_files"])
        for name, value in env_changes:
            if value is None:
                del env[os.fsencode(name)]
            else:
                env[os.fsencode(name)] = os.fsencode(value)
        # The child inherits these; setting them there would need a slow fork.
        if request["cpus"] != cpus:
            cpus = request["cpus"]
            os.sched_setaffinity(0, all_cpus.intersection(cpus) or all_cpus)
        if request["core_limit"] != core_limit:
            core_limit = request["core_limit"]
            _limit_cores(core_limit, *core_limits)
        Watch(request, wakeups, clock).run(env)
        try:
            os.waitpid(-1, os.WNOHANG)
        except ChildProcessError:
            continue
        return  # something is unkillable, and must not be charged to the next command
    if request and os.path.isdir(request["unmasked"]):  # mttpy was killed
        import shutil

        shutil.rmtree(request["unmasked"], ignore_errors=True)


def _input(data: bytes | None) -> int:
    """A nameless file, so that the command need not read it all, nor at once."""
    if not data:
        return os.open(os.devnull, os.O_RDONLY)
    import tempfile

    with tempfile.TemporaryFile() as file:
        file.write(data)
        file.seek(0)
        return os.dup(file.fileno())


def _catch_signals() -> int:
    """Survive the signals that Slurm sends to a whole job, and return a pipe that every signal makes readable.

    A handler, unlike an ignored signal, is not inherited: tests get the defaults whatever the sbatch script set.
    """
    reader, writer = os.pipe2(os.O_NONBLOCK | os.O_CLOEXEC)
    signal.set_wakeup_fd(writer, warn_on_full_buffer=False)
    for name in ("CHLD", "TERM", "INT", "HUP", "QUIT", "USR1", "USR2"):
        signal.signal(getattr(signal, f"SIG{name}"), lambda *_: None)
    signal.pthread_sigmask(signal.SIG_SETMASK, ())
    return reader


def _limit_cores(wanted: int | None, soft: int, hard: int) -> None:
    if wanted is not None:
        soft = wanted
        if wanted < 0 or 0 <= hard < wanted:  # a negative limit is no limit
            soft = hard
    resource.setrlimit(resource.RLIMIT_CORE, (soft, hard))
