"""What the version control tools have in common."""

from __future__ import annotations

import contextlib
import re
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from mttpy.api import Failed, Step, TimedOut, file_name, plain, remove_tree, tail

from ..http_client import Remote


class Order(NamedTuple):
    """What to check out."""

    place: Remote
    rev: str
    tool_options: tuple[str, ...]
    clone_options: tuple[str, ...]
    connect_timeout: float
    shallow: bool = False
    submodules: bool = False
    keep_metadata: bool = False
    store_password: bool = False

    @property
    def name(self) -> str:
        return file_name(re.split(r"[/:]", self.place.url.removesuffix("/.git"))[-1])

    def with_connect_timeout(self, step: Step) -> Step:
        """The step for a first, small request, which shows whether the server answers at all."""
        limits = [limit for limit in (self.connect_timeout, step.timeout) if limit and limit > 0]
        return step._replace(timeout=min(limits, default=None))


@contextlib.contextmanager
def changing(repository: Path) -> Iterator[None]:
    """Work on a repository. One that was left in the middle of a change may hold anything, and is thrown away."""
    busy = repository.with_name(repository.name + ".busy")
    if busy.exists():
        remove_tree(repository)
    repository.mkdir(parents=True, exist_ok=True)
    busy.touch()
    try:
        yield
    except Failed as failure:
        if failure.exit_code is not None and not isinstance(failure, TimedOut):  # the tool tidied up after itself
            busy.unlink()
        raise
    busy.unlink()


@contextlib.contextmanager
def explaining_failures(step: Step, order: Order, complaint: str) -> Iterator[None]:
    """Replace a failed command's long line by the URL and the tool's first `complaint` since it started."""
    try:
        yield
    except TimedOut as failure:
        raise TimedOut(f"{order.place.url}: {failure.message.rpartition('`: ')[2]}") from None
    except Failed as failure:
        last_output = tail(step.log).rpartition("\n$ ")[2]
        said = re.search(complaint, last_output, re.MULTILINE)
        if failure.exit_code and said:
            raise Failed(f"{order.place.url}: {plain(said[1])}", failure.exit_code) from None
        words = failure.message.rpartition("`: ")[2]
        raise Failed(f"{order.place.url}: {words}", failure.exit_code) from None
