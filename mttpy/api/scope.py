"""A section of the INI together with the facts that its values are evaluated against."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple, Protocol, TypeVar

from .commands import Exit, Runner
from .errors import Origin
from .jobs import Allocation, Placement
from .keys import Keys
from .products import EMPTY, Built, Install, Outcome, Source

K = TypeVar("K", bound=Keys)

Choices = tuple[tuple[str, str], ...]  # the item taken from each list, as (axis, item)


class Variant(NamedTuple):
    """One of the strings that a value stands for."""

    text: str
    choices: Choices = ()
    volatile: bool = False  # evaluating it again may give other text


class Test(NamedTuple):
    """The test that is being planned, launched or judged. Its parts fill in as they are evaluated."""

    executable: str
    key_prefix: str = ""
    np: int | None = None
    argv: str = ""
    command: str = ""
    placement: Placement = ()
    launcher_args: str = ""  # its `Case`'s


class Context(NamedTuple):
    """Everything outside the INI that a value can depend on."""

    scratch: Path
    cwd: Path
    env: Mapping[str, str]
    runner: Runner
    warn: Callable[[str], None]
    say: Callable[[str], None]  # shown with -v
    dry: bool = False  # change nothing and send nothing: only read-only queries may run
    strict: bool = False  # the value being read may not read an absent key
    deciding: bool = False  # it is a rule or a condition, so a command that is not found is an error
    force: bool = False  # --force: trust nothing that earlier runs left
    updating: bool = False  # --incremental: the build's tree has been built before, and needs no new set-up
    allocation: Allocation | None = None  # None until `before_mtt_start_exec` has run
    cache: Path | None = None
    host_env: Mapping[str, str] = EMPTY  # mttpy's own environment
    phase: str = ""  # a `Phase`, or empty outside them
    section: str = ""  # the active section, which `Scope.at` does not change
    sections: Mapping[str, str] = EMPTY  # the full names in play, by `Phase` and `mpi_details`
    source: Source | None = None
    install: Install | None = None  # during an install, only its prefix
    workdir: Path | None = None  # during an install or build, the private copy of the source
    built: Built | None = None
    test: Test | None = None
    exit: Exit | None = None
    log: Path | None = None  # the output of the command that `exit` describes
    variables: Mapping[str, str] = EMPTY  # matrix values and captured output: `@name@` gives these first, as plain text
    needed: Mapping[str, Outcome] = EMPTY  # every section that this one waited for, by full name in lower case
    product_names: Callable[[str], Sequence[str]] | None = None  # those on record in the scratch, by `Phase`
    find_allocation: Callable[[Scope], Allocation] | None = None  # for a value that is read before there is one


class Scope(Protocol):
    """Values are evaluated afresh on each request. Names ignore case. A bad value raises `ConfigError`."""

    @property
    def section(self) -> str:
        """The section's name as written."""

    @property
    def context(self) -> Context: ...

    def keys(self) -> Sequence[str]:
        """The section's keys in lower case, in file order."""

    def has(self, key: str) -> bool: ...

    def origin(self, key: str | None = None) -> Origin:
        """Where the key was set; for no key or a missing one, where the section starts."""

    def get(self, key: str, default: str = "") -> str:
        """The key's one value, or `default` as it is. A list of several is an error."""

    def variants(self, key: str, *, paste: bool = False, pinned: Choices = ()) -> Sequence[Variant]:
        """All the key's values; one empty one if it is missing.

        With `paste`, each `@name@` is first replaced by raw text, as for `exec`. With `pinned`, only the variant with
        those choices is evaluated.
        """

    def evaluate(self, text: str, axis: str = "value") -> Sequence[Variant]:
        """Evaluate text as though it were the value of a key named `axis`."""

    def bind(self, keys: type[K], prefix: str = "") -> K:
        """The section's values for a key class. A key with `prefix` before its name beats the plain one."""

    def bind_variants(self, keys: type[K], pinned: Choices = ()) -> Sequence[tuple[K, Choices]]:
        """The same where keys may be lists: every combination, or only the `pinned` one."""

    def sections(self) -> Sequence[str]:
        """The names of all sections as written, in file order."""

    def at(self, section: str) -> Scope:
        """Another section with the same context. One that does not exist has no keys."""

    def replace(self, **changes: Any) -> Scope:
        """The same section with these fields of the context changed."""
