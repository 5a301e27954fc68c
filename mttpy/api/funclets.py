"""Declaring funclets: the `&name(...)` calls of the INI language."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any, Literal, NamedTuple

__all__ = ["Funclet", "Variants", "funclet"]

Needs = Literal["config", "build", "job", "exit"]


class Variants(list[Any]):
    """A funclet's answer that multiplies the value: one variant for each item."""


class Funclet(NamedTuple):
    """What `@funclet` makes of a function; see there."""

    name: str
    function: Callable[..., Any]
    aliases: tuple[str, ...]
    needs: Needs
    outside: bool
    volatile: bool


def funclet(
    name: str | None = None,
    *,
    aliases: Sequence[str] = (),
    needs: Needs = "config",
    outside: bool = False,
    volatile: bool = False,
) -> Callable[[Callable[..., Any]], Funclet]:
    """Turn a function into a funclet. Its signature gives the argument count and conversions, its docstring the help.

    A first parameter named `scope` receives the `Scope`. `needs` is the earliest point at which it has an answer: any
    time, once there is an MPI install or build, once a test is chosen, or once that test has ended. Set `outside` if
    the answer holds text from outside the INI, which is then never evaluated, and `volatile` if the answer can change
    between two tests of one section.
    """

    def declare(function: Callable[..., Any]) -> Funclet:
        return Funclet(name or function.__name__, function, tuple(aliases), needs, outside, volatile)

    return declare
