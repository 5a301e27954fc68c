"""Declaring funclets: the `&name(...)` calls of the INI language."""

from collections.abc import Callable, Mapping, Sequence
from contextlib import AbstractContextManager
from typing import Any, NamedTuple, Protocol

from .commands import Exit
from .keys import Needs
from .scope import Scope
from .values import Value


class Funclet(NamedTuple):
    """What `@funclet` makes of a function; see there."""

    name: str
    function: Callable[..., Any]
    aliases: tuple[str, ...]
    needs: Needs
    outside: bool
    volatile: bool
    retired: str = ""


class Evaluation(Protocol):
    """One evaluation of one value, for the few funclets that take part in it."""

    last_command: Exit | None  # what the `cmd_` funclets describe, if the value has run a command itself

    @property
    def scope(self) -> Scope:
        """The section whose text is being read."""

    @property
    def loops(self) -> Mapping[str, Value]:
        """The current item of each loop that `looping` has opened."""

    def lookup(self, section: str, key: str) -> Value:
        """Another key's value, with its axes and protection; undefined if it is missing."""

    def expand(self, text: str) -> Value:
        """Evaluate text now."""

    def looping(self, name: str, item: Value) -> AbstractContextManager[None]: ...

    def mark_volatile(self) -> None:
        """This call may answer differently next time."""

    def warn_once(self, message: str) -> None:
        """Warn, with the key's file and line, unless this run has said it already."""


def funclet(
    name: str | None = None,
    *,
    aliases: Sequence[str] = (),
    needs: Needs = "config",
    outside: bool = False,
    volatile: bool = False,
    retired: str = "",
) -> Callable[[Callable[..., Any]], Funclet]:
    """Turn a function into a funclet. Its signature gives the argument count and conversions, its docstring the help.

    A first parameter named `scope` receives the `Scope`, and one named `evaluation` the `Evaluation`. The others are
    converted to `str` (also without an annotation), `int`, `float`, `Number` or `bool`, and `*items` have their lists
    flattened; a `Value` arrives as it is. Return text, a number, a bool, a path, None or a list.

    `needs` is the earliest point at which it has an answer: any time, once there is an MPI install or build, once a
    test is chosen, or once that test has ended. Set `outside` if the answer holds text from outside the INI, which is
    then never evaluated; an answer made from such an argument is treated so anyway. Set `volatile` if the answer can
    change between two tests of one section, or if the call changes anything. `retired` says what to use instead.
    """

    def declare(function: Callable[..., Any]) -> Funclet:
        return Funclet(
            name=name or function.__name__,
            function=function,
            aliases=tuple(aliases),
            needs=needs,
            outside=outside,
            volatile=volatile,
            retired=retired,
        )

    return declare
