"""What get, install, build and specify modules hand on."""

from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from types import MappingProxyType
from typing import TYPE_CHECKING, Any, Literal, NamedTuple

from .causes import ResultCause
from .errors import Failed

if TYPE_CHECKING:
    from .results import Findings, Result, Subtest
    from .step import Step

EMPTY: Mapping[str, Any] = MappingProxyType({})


class Source(NamedTuple):
    """A pristine tree. Each install or build gets a private copy, made between `pre_copy` and `post_copy`."""

    path: Path | None  # None if there is nothing to copy
    identity: str  # changes exactly when the content does: a commit or a digest
    version: str = ""
    prefix: Path | None = None  # an MPI that is installed already
    pre_copy: str = ""
    post_copy: str = ""
    hook_timeout: float = 3000
    changed: float | None = None  # when the content last changed, in seconds since 1970
    info: Mapping[str, str] = EMPTY  # shown in reports: url, commit, title, ...


class Install(NamedTuple):
    """An MPI or a library. Its `bin` and `lib` go on the paths of whatever uses it."""

    prefix: Path | None
    version: str = ""  # by default the source's
    info: Mapping[str, str] = EMPTY  # compiler_name, compiler_version, configure_arguments, bindings, ...


class Built(NamedTuple):
    """A built test suite. Tests run in `root`."""

    root: Path
    info: Mapping[str, str] = EMPTY
    error: Failed | None = None  # the build fails with it; if a compiler or make failed, what did build still runs


class Restart(NamedTuple):
    """A test's time limit starts again when a line of its output matches."""

    pattern: str
    times: int  # at most so often
    seconds: float | None = None  # the limit from then on; by default the same


class CaseBatch(NamedTuple):
    """How cases of one program share a launch. Cases with the same one must differ only in their names."""

    arguments: Callable[[Sequence[str]], str]  # those that run the cases with these names; they must need no quotes
    begins: str  # a regular expression for the line that the program prints as it begins a case
    # From a log, the cases that began, in order; one that did not end is `cancelled`. It raises `Failed` if the log
    # shows a failure outside them. If a case failed, the program must exit with 1.
    read: "Callable[[str], Sequence[Subtest]]"


class Case(NamedTuple):
    """One program to test. mttpy multiplies it by `np`, `argv` and the launcher's lists."""

    executable: str  # as listed, usually relative to the build; empty for a test without one
    key_prefix: str = ""  # with `simple_slow:`, the key `simple_slow:timeout` beats `timeout`
    name: str = ""  # by default the executable's base name
    settings: Mapping[str, str] = EMPTY  # final text for `np`, `argv`, `timeout`, `wdir`, `xfail` or `lock`
    env: Mapping[str, str] = EMPTY  # added to its environment
    must_fail: bool = False  # it passes by exiting with a status other than 0
    skip: str = ""  # a reason to record it as skipped
    elsewhere: bool = False  # it may exist only where the launcher takes it, as in a container
    must_time_out: bool = False  # it passes by still running at its time limit
    params: Mapping[str, str] = EMPTY  # axis to value: what tells it from others with its program, `np` and `argv`
    launcher_args: str = ""  # for `mpirun` or the like
    judge: "Callable[[Step, Result], Findings] | None" = None  # its suite's rule: the first analyzer; 77 is no skip
    identity: str = ""  # what its id rests on, in place of its program and name
    arguments: str = ""  # final text before its `argv`, which its label and id leave out
    direct: bool = False  # it starts its own ranks, if any: the INI's launcher is not used
    alone: bool = False  # nothing runs beside it
    after: tuple[str, ...] = ()  # names of cases that end before it starts, if they run at all
    setups: tuple[str, ...] = ()  # the same, but they are chosen with it, and it is an error if one fails
    cleanups: tuple[str, ...] = ()  # names of cases that are chosen with it
    obstacle: Callable[[], str] | None = None  # asked when its turn comes; an answer makes it an error
    restart: Restart | None = None
    batch: CaseBatch | None = None

    def all_arguments(self, argv: str) -> str:
        if not self.arguments:
            return argv
        return f"{self.arguments} {argv}".rstrip()


class Outcome(NamedTuple):
    """What a finished section leaves for those that depend on it."""

    status: Literal["pass", "unstable", "fail", "skip", "cancelled"]
    product: Source | Install | Built | None = None  # a build that failed in part has one too
    workdir: Path | None = None
    variables: Mapping[str, str] = EMPTY
    changed: bool = False  # a get found new content, an install or build was redone, or a verdict is new
    fingerprint: str = ""  # of everything that went into it; of a step that others need, of its output
    inputs: Mapping[str, str] = EMPTY  # the fingerprints of what it was built on, by stage id
    reason: str = ""  # why it did not pass
    cause: ResultCause = ""
