"""What a hook is handed to do its work with."""

from __future__ import annotations

import shlex
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple, Protocol, TypeVar, runtime_checkable

from .commands import Command, Exit
from .errors import Cancelled, Failed, TimedOut
from .products import EMPTY
from .results import Past, Result
from .scope import Context, Scope

T = TypeVar("T")


@runtime_checkable
class Service(Protocol):
    """Something that is ready, and runs beside tests."""

    @property
    def variables(self) -> Mapping[str, str]:
        """`@name@` values for later services and the test, such as ports."""

    def report(self, result: Result) -> Result:
        """The result of a test that ran beside it, with its logs and windows, and failed if the service has."""

    def stop(self, result: Result) -> Result:
        """The same after its teardown. Called once, however the test ended."""


class Core(Protocol):
    """What only mttpy's core can do for a step."""

    def prepare(self, scope: Scope) -> Scope:
        """The scope with its section's environment keys applied."""

    def wrap(self, step: Step, command: Command) -> Command:
        """The command inside the `wrappers` of the step's section."""

    def call(self, hook: str, step: Step, **arguments: Any) -> Any:
        """Call a hook of the module that the step's section names, with that module's keys."""

    def at_end(self, name: str, action: Callable[[], None]) -> None:
        """Call `action` when the run ends, however it ends. If it raises, that is a result under `name`."""

    def once(self, name: str, make: Callable[[], T]) -> T:
        """What `make` returned the first time that the run was asked for `name`."""

    def analyze(self, step: Step, result: Result) -> Result:
        """The result as the analyzers of the step's section judge its log."""

    def measured(self) -> int:
        """How many tests gave figures in earlier runs."""

    def past(self, test_id: str) -> Sequence[Past]:
        """All of the test's earlier runs in this set-up, oldest first."""


class Step(NamedTuple):
    """One get, install, build, test or report. Its commands are supervised, logged and raise on failure."""

    scope: Scope
    log: Path
    core: Core
    notes: list[str]  # added lines are shown with the result
    timeout: float | None = None  # for each command
    timestamps: bool = False
    deadline: float | None = None  # for all commands together, by `Runner.clock`

    @property
    def context(self) -> Context:
        return self.scope.context

    @property
    def workdir(self) -> Path:
        """A get's own folder, which stays between runs; a build's private copy of the source; a test's folder."""
        return self.scope.context.cwd

    @property
    def env(self) -> Mapping[str, str]:
        return self.scope.context.env

    def replace(self, **changes: Any) -> Step:
        """The same step with these fields of its context changed."""
        return self._replace(scope=self.scope.replace(**changes))

    def shielded(self) -> Step:
        """The same step for clean-up: its commands still run after a signal."""
        return self.replace(runner=self.context.runner.shielded())._replace(deadline=None)

    def time_limit(self, limit: float | None) -> float | None:
        """The limit, cut to what is left before the deadline."""
        if self.deadline is None:
            return limit
        left = max(0.0, self.deadline - self.context.runner.clock())
        if limit is None:
            return left
        return min(limit, left)

    def write(self, line: str, end: str = "\n") -> None:
        """Add a line to the log, with its secrets masked."""
        with self.log.open("a", encoding="utf-8", errors="backslashreplace") as log:
            log.write(self.context.runner.redact(line) + end)

    def run(
        self, *argv: str | Path, cwd: Path | None = None, env: Mapping[str, str] = EMPTY, check: bool = True
    ) -> Exit:
        """Run a program. `env` is added to the step's environment."""
        command = Command(tuple(map(str, argv)), cwd or self.workdir, {**self.env, **env}, self.log)
        return self._execute(command, shlex.join(command.argv), check)

    def output(self, *argv: str | Path, cwd: Path | None = None, env: Mapping[str, str] = EMPTY) -> str:
        """Run a program and return its stdout, stripped. Its stderr goes to the log."""
        command = Command(tuple(map(str, argv)), cwd or self.workdir, {**self.env, **env}, stderr=self.log)
        return self._execute(command, shlex.join(command.argv), check=True).output.strip()

    def shell(self, text: str, *, cwd: Path | None = None, check: bool = True, strict: bool = False) -> Exit:
        """Run a script. Only its last command's status counts; other lines that failed are added to `notes`.

        A `strict` one fails at its first failing command, unless it has a `#!` line.
        """
        if strict:
            command = self.context.runner.command(text, cwd or self.workdir, self.env, script=True, strict=True)
            return self._execute(command._replace(log=self.log), text.strip(), check)
        failures = self.log.with_suffix(".failed-lines")
        env = {**self.env, "MTTPY_FAILED_LINES": str(failures)}
        command = self.context.runner.command(text, cwd or self.workdir, env, script=True)
        try:
            return self._execute(command._replace(log=self.log), text.strip(), check)
        finally:
            if failures.exists():
                self.notes.extend(failures.read_text(errors="replace").splitlines()[:20])
                failures.unlink()

    def _execute(self, command: Command, shown: str, check: bool) -> Exit:
        self.write("$ " + shown.replace("\n", "\n> "))
        command = command._replace(timeout=self.time_limit(self.timeout), timestamps=self.timestamps)
        ended = self.context.runner.run(self.core.wrap(self, command))
        if ended.cancelled:
            raise Cancelled("the run was stopped")
        if check and not ended.ok:
            what = "the script" if "\n" in shown else f"`{shown}`"
            if ended.timed_out:
                raise TimedOut(f"{what}: {ended.describe()}", ended.code)
            raise Failed(f"{what}: {ended.describe()}", ended.code)
        return ended
