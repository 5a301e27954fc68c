"""How a run tells its caller what is going on."""

from __future__ import annotations

from collections.abc import Callable
from pathlib import Path

from mttpy.api import Result


class Listener:
    """Ignores everything; override what you need. Secrets are masked. Methods are called from any thread."""

    def warning(self, text: str) -> None:
        """Something that the user should know."""

    def notice(self, text: str) -> None:
        """A turn in the run, such as resuming or waiting."""

    def detail(self, text: str) -> None:
        """What `-v` shows."""

    def copy_to(self, path: Path) -> None:
        """The INI asks for a copy of the messages in this file."""

    def planned(self, count: int, estimate: float) -> None:
        """So many more results are to come. History says that they take `estimate` seconds, or 0 if it cannot."""

    def started(self, result: Result, show_output: bool) -> None:
        """Work has begun; the result has its names, command and log, but no verdict yet."""

    def finished(self, result: Result) -> None:
        """A final result is in the journal."""

    def retrying(self, result: Result) -> None:
        """A test has failed, and will be tried again."""

    def tick(self) -> None:
        """Called several times a second."""


class WarningsTo(Listener):
    """Hands on the warnings, and ignores the rest."""

    def __init__(self, warn: Callable[[str], None]) -> None:
        self._warn = warn

    def warning(self, text: str) -> None:
        self._warn(text)


def guarded(listener: Listener) -> Listener:
    """The same listener, except that a method which raises is reported once and never ends the run."""
    safe = Listener()

    def guard(name: str) -> Callable[..., None]:
        method = getattr(listener, name)

        def call(*arguments: object) -> None:
            try:
                method(*arguments)
            except Exception as error:
                setattr(safe, name, lambda *_: None)
                safe.warning(f"the listener's {name} raised {type(error).__name__}: {error}; it is not called again")

        return call

    for name in vars(Listener):
        if not name.startswith("_"):
            setattr(safe, name, guard(name))
    return safe
