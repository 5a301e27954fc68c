"""Short calls to Slurm and the like, outside a run's worker threads."""

from __future__ import annotations

import contextlib
import threading
from collections.abc import Mapping

from .errors import MttError


def call_tool(program: str, *arguments: str, env: Mapping[str, str], timeout: float = 30) -> str:
    """The stdout of a program that must succeed soon.

    `sh` forks in Python, which is unsafe beside threads: while tests run, use the context's `runner` instead.
    """
    import sh

    try:
        command = sh.Command(program, search_paths=env.get("PATH", "").split(":"))
    except sh.CommandNotFound:
        raise MttError(f"{program} is not on PATH") from None
    running = command(*arguments, _env=dict(env), _tty_out=False, _new_session=True, _in="", _bg=True, _bg_exc=False)
    timed_out = threading.Event()

    def give_up() -> None:
        timed_out.set()
        with contextlib.suppress(ProcessLookupError):
            running.kill_group()

    timer = threading.Timer(timeout, give_up)  # sh's own `_timeout` adds 0.1 s to every call
    timer.start()
    try:
        return str(running.wait())
    except sh.ErrorReturnCode as error:
        if timed_out.is_set():
            raise MttError(f"{program} did not answer in {timeout:g} s") from None
        raise MttError(f"{program} failed: {error.stderr.decode(errors='replace').strip()}") from None
    finally:
        timer.cancel()
        timer.join()
