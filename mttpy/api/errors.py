"""The exceptions that mttpy shows to users as a message, without a traceback."""

from collections.abc import Iterable
from typing import NamedTuple


class Origin(NamedTuple):
    """Where a piece of configuration was written. An override has a description as its file, and line 0."""

    file: str
    line: int = 0

    def __str__(self) -> str:
        return f"{self.file}:{self.line}" if self.line else self.file


class MttError(Exception):
    """A failure with a message for the user. Raised by a hook, it gives the step the status `error`."""

    def __init__(self, message: str, origin: Origin | None = None) -> None:
        super().__init__(message)
        self.message = message
        self.origin = origin

    def __str__(self) -> str:
        return f"{self.origin}: {self.message}" if self.origin else self.message


class ConfigError(MttError):
    """A mistake in the INI file or on the command line."""


class Failed(MttError):
    """The work was tried and failed: the status `fail`."""

    def __init__(self, message: str, exit_code: int | None = None) -> None:
        super().__init__(message)
        self.exit_code = exit_code


class TimedOut(Failed):
    """A command outlived its time limit: the status `timeout`."""


class Skip(MttError):
    """The work does not apply here: the status `skip`, for this step and for those that depend on it."""


class Cancelled(MttError):
    """The run is stopping: the status `cancelled`."""


def did_you_mean(word: str, choices: Iterable[str], cutoff: float = 0.7) -> str:
    """A clause to end a message with, such as `; did you mean 'timeout'?`, or nothing."""
    import difflib

    by_lower_case = {choice.lower(): choice for choice in choices}
    close = difflib.get_close_matches(word.lower(), by_lower_case, n=1, cutoff=cutoff)
    if not close:
        return ""
    return f"; did you mean '{by_lower_case[close[0]]}'?"
