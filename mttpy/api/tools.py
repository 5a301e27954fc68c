"""Short calls to Slurm and the like, outside a run's worker threads."""

from __future__ import annotations

from collections.abc import Mapping

from .errors import MttError


def call_tool(program: str, *arguments: str, env: Mapping[str, str], timeout: float = 30) -> str:
    """The stdout of a program that must succeed soon.

    `sh` forks in Python, which is unsafe beside threads: while tests run, use the context's `runner` instead.
    """
    import sh

    try:
        command = sh.Command(program, search_paths=env.get("PATH", "").split(":"))
        return str(command(*arguments, _env=dict(env), _timeout=timeout, _tty_out=False, _new_session=True, _in=""))
    except sh.CommandNotFound:
        raise MttError(f"{program} is not on PATH") from None
    except sh.TimeoutException:
        raise MttError(f"{program} did not answer in {timeout:g} s") from None
    except sh.ErrorReturnCode as error:
        raise MttError(f"{program} failed: {error.stderr.decode(errors='replace').strip()}") from None
