"""Commands of the `mttpy` program."""

from __future__ import annotations

import importlib
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple, Protocol

if TYPE_CHECKING:
    from argparse import ArgumentParser, Namespace


class Terminal(Protocol):
    """mttpy's stdout and stderr. Text from outside is made harmless on its way there."""

    def print(self, text: str = "", style: str = "", *, lead: str = "") -> None:
        """A line on stdout. `style` is red, green, yellow, cyan, dim or bold; with a `lead`, only that gets it."""

    def warning(self, text: str) -> None: ...

    def error(self, text: str) -> None: ...


class Subcommand(NamedTuple):
    """`mttpy NAME`. `main` gets the parsed arguments and the `Terminal`, and returns the exit status.

    An `MttError` that it raises is shown as a message.
    """

    name: str
    summary: str  # one line for `mttpy --help`
    main: Callable[[Namespace, Any], int]
    configure: Callable[[ArgumentParser], None] | None = None  # adds its arguments
    parse: Callable[[ArgumentParser, Sequence[str]], Namespace] | None = None  # in place of argparse's own reading

    @classmethod
    def from_module(cls, name: str, summary: str, module: str) -> Subcommand:
        """A command whose functions, and docstring, are those of a module that is imported only when it is used."""

        def main(args: Namespace, terminal: Terminal) -> int:
            return int(importlib.import_module(module).main(args, terminal) or 0)

        def configure(parser: ArgumentParser) -> None:
            code = importlib.import_module(module)
            parser.description = code.__doc__
            if hasattr(code, "configure"):
                code.configure(parser)

        def parse(parser: ArgumentParser, words: Sequence[str]) -> Namespace:
            usual = type(parser).parse_intermixed_args
            parsed: Namespace = getattr(importlib.import_module(module), "parse", usual)(parser, words)
            return parsed

        return cls(name, summary, main, configure, parse)
