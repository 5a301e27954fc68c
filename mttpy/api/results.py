"""Results as the journal keeps them, and a run read back from it."""

import math
from collections.abc import Container, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, Literal, NamedTuple, cast

from .causes import ResultCause
from .products import EMPTY

Status = Literal["pass", "flaky", "fail", "timeout", "error", "skip", "xfail", "xpass", "cancelled"]
Phase = Literal["mpi_get", "mpi_install", "test_get", "test_build", "test_run", "step"]
# In a gate, whose a result's trouble is. `unmeasured` is a benchmark whose speed could not be judged.
Blame = Literal["", "branch", "undecided", "base", "unmeasured"]

STATUSES: tuple[Status, ...] = ("pass", "flaky", "fail", "timeout", "error", "skip", "xfail", "xpass", "cancelled")
TEST_PHASES: tuple[Phase, ...] = ("test_run", "step")
FAILURES: frozenset[Status] = frozenset({"fail", "timeout", "error"})
PASSES: frozenset[Status] = frozenset({"pass", "flaky", "xpass"})


class Metric(NamedTuple):
    """One figure. A curve has one for each message `size` (bytes), or for each `time` (seconds into the test)."""

    name: str
    value: float
    unit: str
    size: int | None = None
    better: Literal["lower", "higher"] | None = None
    time: float | None = None

    def as_json(self) -> dict[str, Any]:
        return {name: value for name, value in self._asdict().items() if value is not None}


class Window(NamedTuple):
    """A span of time worth showing on a test's charts, such as an injected fault. In seconds since 1970."""

    label: str
    start: float
    end: float


class Try(NamedTuple):
    """One launch of a test that was retried. The fields mean what they do in a `Result`."""

    status: Status
    cause: ResultCause
    reason: str
    started: float
    duration: float
    exit_code: int | None
    signal: int | None
    hosts: Mapping[str, int]
    log: str | None
    metrics: tuple[Metric, ...]  # also if it failed

    def as_json(self) -> dict[str, Any]:
        return {**self._asdict(), "hosts": dict(self.hosts), "metrics": [each.as_json() for each in self.metrics]}


class Result(NamedTuple):
    """What became of one get, install, build, test or step. A sub-result has a `parent`."""

    id: str
    phase: Phase
    section: str  # as written, such as `Test run: osu`
    name: str
    status: Status
    reason: str = ""
    np: int | None = None
    argv: str = ""
    params: Mapping[str, str] = EMPTY
    command: str = ""  # the command line, or a script's whole text
    exit_code: int | None = None
    signal: int | None = None
    started: float = 0.0  # seconds since 1970; 0 if it never started
    duration: float = 0.0
    log: str | None = None
    metrics: tuple[Metric, ...] = ()
    parent: str | None = None
    mpi: str = ""  # the MPI install's name
    executable: str = ""
    node: str = ""  # the id of its `Stage`
    hosts: Mapping[str, int] = EMPTY  # where it ran, as host to ranks; empty if that is not known
    attempts: tuple[str, ...] = ()  # logs of earlier, failed tries
    files: Mapping[str, str] = EMPTY  # more logs and artifacts by label: `stderr`, `backtrace`, a service's name, ...
    windows: tuple[Window, ...] = ()
    notes: tuple[str, ...] = ()  # worth showing beside the verdict, such as lines that failed inside a build script
    env: Mapping[str, str] = EMPTY  # set for this launch, on top of its stage's
    variables: Mapping[str, str] = EMPTY  # `@name@` values for the sections that need this one
    info: Mapping[str, str] = EMPTY  # version, commit, reused, launcher, network, classname, ...
    cause: ResultCause = ""
    tries: tuple[Try, ...] = ()  # if it was retried, or is to be: every try so far, this one too
    mpi_get: str = ""  # the name of the get behind `mpi`
    mpi_version: str = ""

    @property
    def mpi_title(self) -> str:
        """Its MPI for people: the get, the version, and the install if that has another name."""
        title = f"{self.mpi_get or self.mpi} {self.mpi_version}".strip()
        if self.mpi_get and self.mpi_get.lower() != self.mpi.lower():
            return f"{title} ({self.mpi})"
        return title

    @property
    def full_name(self) -> str:
        """The name after its class, if it has one."""
        if self.parent and (classname := self.info.get("classname")):
            return f"{classname}.{self.name}"
        return self.name

    @property
    def label(self) -> str:
        """The full name with everything that tells this variant from its siblings."""
        return self._with_variant(self.full_name)

    @property
    def label_in_class(self) -> str:
        """The same without the class."""
        return self._with_variant(self.name)

    def _with_variant(self, name: str) -> str:
        words = [name]
        if self.argv and "argv" not in self.params:
            words.append(self.argv)
        if self.np is not None:
            words.append(f"np={self.np}")
        words += [f"{axis}={value or '(none)'}" for axis, value in self.params.items() if axis != "np"]
        return " ".join(words)

    @property
    def repeat_group(self) -> tuple[str, ...]:
        """The same for the repeats of one test, and for nothing else."""
        if "repeat" not in self.params:
            return (self.id,)
        label = self._replace(params={**self.params, "repeat": ""}).label
        return self.node, self.executable, self.info.get("classname", ""), label

    @property
    def blame(self) -> Blame:
        """What a gate concluded; `info["gate"]` says why. Empty if it did not judge this result."""
        return cast(Blame, self.info.get("blame", ""))

    @property
    def spoils_run(self) -> bool:
        """Does it keep its run from passing?"""
        if self.status in FAILURES:
            return self.blame != "base"
        return self.blame == "undecided"

    def as_try(self) -> Try:
        return Try(**{field: getattr(self, field) for field in Try._fields})

    def as_json(self) -> dict[str, Any]:
        """Every field, as plain lists and dictionaries."""
        record = self._asdict()
        for field in ("params", "hosts", "files", "env", "variables", "info"):
            record[field] = dict(record[field])
        record["metrics"] = [metric.as_json() for metric in self.metrics]
        record["tries"] = [each.as_json() for each in self.tries]
        record["windows"] = [window._asdict() for window in self.windows]
        return record


class Subtest(NamedTuple):
    """One of many results that a single command reported."""

    name: str
    status: Status
    reason: str = ""
    duration: float = 0.0
    classname: str = ""
    output: str = ""


class Findings(NamedTuple):
    """What an analyzer read from a log. Its `status` replaces the exit status's verdict, never another's failure."""

    status: Status | None = None
    reason: str = ""
    metrics: Sequence[Metric] = ()
    subtests: Sequence[Subtest] = ()
    cause: ResultCause = "output"  # of a failure; with `performance`, the test keeps its figures


class Stage(NamedTuple):
    """One section as it ran for one MPI install and matrix cell: what its results have in common."""

    id: str
    section: str
    parents: tuple[str, ...] = ()  # stage ids; a get, install or build has one result, with the stage's id
    planned: int = 1
    cwd: str = ""
    env: Mapping[str, str | None] = EMPTY  # differences from mttpy's own environment; None for unset
    unstable: bool = False
    fingerprint: str = ""  # of its inputs; a resume keeps its results while this stays the same


class Past(NamedTuple):
    """One test in one earlier run."""

    run: str
    started: float
    status: Status
    duration: float
    metrics: tuple[Metric, ...] = ()


class RunInfo(NamedTuple):
    """What was asked for, and where."""

    id: str  # sorts by time
    started: float
    ini: str  # absolute path
    arguments: tuple[str, ...] = ()  # the command line
    overrides: tuple[str, ...] = ()
    cwd: str = ""
    scratch: str = ""
    history: str = ""  # the history folder
    version: str = ""  # mttpy's
    host: str = ""
    user: str = ""
    description: str = ""
    trial: bool = False
    seed: int = 0
    jobs: int = 1
    sample: str = ""  # `pairwise`, if the run was sampled
    partial: bool = False  # the command line chose only some of the work
    allocation: str = "local"
    job_id: str = ""
    hosts: Mapping[str, int] = EMPTY  # host to slots
    config: Mapping[str, Mapping[str, str]] = EMPTY  # section to key to unevaluated text
    fingerprint: str = ""  # of the configuration and selection; only the same one resumes a run
    first_ini: str = ""  # where the file was when its history began
    partition: str = ""  # the pool of like nodes that `hosts` came from, if any
    overridden: Mapping[str, bool] = EMPTY  # the keys set from outside the file; true if one steers a build or launch
    environment: Mapping[str, str] | None = None  # the inherited variables that steer MPI; None if not recorded
    secrets: int | None = None  # how many were known when these fields were masked
    variables: str = ""  # a digest of the caller's variables that can change a verdict
    against: str = ""  # in a gate: the overrides that make the base
    base: str = ""  # the base's commits, once a gate has fetched them
    removed: Mapping[str, str] = EMPTY  # the tests that only the base has, as id to name


class RunView(NamedTuple):
    """A run's journal, folded: each result once, in the order in which they ended."""

    info: RunInfo
    folder: Path
    results: Sequence[Result]
    stages: Mapping[str, Stage]
    state: Literal["running", "finished", "stopped", "interrupted"]  # a killed run is `interrupted`, with no `ended`
    reason: str = ""  # why it stopped early
    ended: float | None = None

    def counts(self) -> dict[Status, int]:
        """Results by status, in the order of `STATUSES`, without the statuses that did not occur."""
        totals = dict.fromkeys(STATUSES, 0)
        for result in self.results:
            totals[result.status] += 1
        return {status: total for status, total in totals.items() if total}

    def ancestors(self, stage_id: str, within: Container[str] | None = None) -> list[str]:
        """The ids of all that a stage depends on; with `within`, only by way of those stages."""
        found = [stage_id]
        for each in found:  # grows as it is walked
            parents = self.stages[each].parents if each in self.stages else ()
            found += [parent for parent in parents if parent not in found and (within is None or parent in within)]
        return found[1:]

    @property
    def verdict(self) -> Literal["passed", "unstable", "failed", "interrupted", "running"]:
        """The run in one word. It has not passed if it stopped early or ran nothing."""
        if self.state == "running" or self.state == "interrupted":
            return self.state
        failed = {result.node for result in self.results if result.spoils_run}
        if self.state == "stopped" or failed - {stage.id for stage in self.stages.values() if stage.unstable}:
            return "failed"
        return "unstable" if failed else "passed"


Curve = Mapping[int | None, float]  # size to the logarithm of the figure, signed so that more is worse
Curves = Mapping[tuple[str, str, int], Curve]  # by name, unit and sign


def t_tail(t: float, freedom: int) -> float:
    """The chance that Student's t is more than `t`, by the finite series for whole degrees of freedom."""
    angle = math.atan(t / math.sqrt(freedom))
    odd = freedom % 2
    total = 0.0
    term = math.cos(angle) if odd else 1.0
    for power in range(odd, freedom - 1, 2):
        total += term
        term *= math.cos(angle) ** 2 * (power + 1) / (power + 2)
    within = math.sin(angle) * total
    if odd:
        within = (angle + within) * 2 / math.pi
    return (1 - within) / 2


def curves_of(metrics: Sequence[Metric]) -> Curves:
    """The figures that can be compared with those of another launch."""
    curves: dict[tuple[str, str, int], dict[int | None, float]] = {}
    for metric in metrics:
        if metric.better and metric.time is None and 0 <= metric.value < math.inf:
            sign = 1 if metric.better == "lower" else -1
            curve = curves.setdefault((metric.name, metric.unit, sign), {})
            curve[metric.size] = sign * math.log(max(metric.value, 1e-12))
    return dict(curves)


def spans_of(sizes: Sequence[int | None]) -> Iterator[tuple[Sequence[int | None], float]]:
    """The parts of a curve that are judged, widest first, each with its share of the false alarms."""
    count = len(sizes)
    if count == 1:
        yield sizes, 1.0
        return
    yield sizes, 0.6
    if count >= 6:
        for third in range(3):
            yield sizes[third * count // 3 : (third + 1) * count // 3], 0.2 / 3
    for size in sizes:
        yield [size], 0.2 / count
