"""The copies of remote things that stay between runs, and that jobs may share."""

from __future__ import annotations

from contextlib import AbstractContextManager
from pathlib import Path

from mttpy.api import Step, digest, file_name, locked


def kept(step: Step, kind: str, url: str) -> Path:
    """Where the copy of a URL stays between runs: in the cache if there is one."""
    name = f"{file_name(url.rstrip('/').rpartition('/')[2])}-{digest(url)}"
    return (step.context.cache or step.workdir) / kind / name


def exclusive(step: Step, path: Path) -> AbstractContextManager[None]:
    """Keep other jobs away from a place in the cache."""
    holders: set[str] = set()

    def wait(holder: str) -> None:
        if holder not in holders:
            holders.add(holder)
            step.write(f"waiting for {holder}, which is using {path}")
        step.context.runner.sleep(0.1)

    return locked(path.with_name(path.name + ".lock"), wait)
