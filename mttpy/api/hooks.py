"""The hooks. An implementation takes only the arguments that it wants.

`keys` is a section bound to the key class that the implementation annotates it with. To fail, raise one of the
exceptions in `errors`. Hooks of different steps may run at the same time in different threads.
"""

# mypy: disable-error-code="empty-body"

from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple, TypeVar

import pluggy

from .batch import BatchJob, JobState, Queued, Scheduler
from .commands import Command, Exit
from .ini import IniFile, Translated
from .jobs import Allocation, Job, Launcher, Placement
from .keys import Needs
from .products import Built, Case, Install, Source
from .report import Report
from .results import Findings, Result
from .scope import Scope
from .step import Service, Step
from .subcommands import Subcommand

F = TypeVar("F", bound=Callable[..., Any])

hookimpl = pluggy.HookimplMarker("mttpy")
hookspec = pluggy.HookspecMarker("mttpy")


class Hook(NamedTuple):
    """What mttpy knows of a hook besides its signature, whose return type each answer is checked against."""

    firstresult: bool = True
    sections: tuple[str, ...] = ()  # the kinds of section that name a module for it
    key: str = "module"  # the key that names the module
    default: str = ""  # the module if that key is not set
    needs: Needs | None = None  # when its keys are read, if not with the rest of their section
    for_plugins: bool = False  # the always-loaded plugins are asked, with keys from `[MTT]`
    before_ini: bool = False  # it is called without the INI's `plugin_files`
    counts: Callable[[Any], bool] | None = None  # an answer for which this is false is no answer
    passes_on: str = ""  # the argument that each answer replaces for the next plugin

    def declare(self, function: F) -> F:
        vars(function)["hook"] = self
        return hookspec(function, firstresult=self.firstresult)


# Modules: entry points in `mttpy.modules`, named after the word that the INI uses.


@Hook(sections=("mpi_get",)).declare
def mtt_mpi_get(step: Step, keys: Any) -> Source:
    """Bring the source up to date in `step.workdir`."""


@Hook(sections=("mpi_install",)).declare
def mtt_mpi_install(step: Step, keys: Any, source: Source, prefix: Path) -> Install:
    """Build the copy in `step.workdir` and install it under `prefix`."""


@Hook(sections=("test_get",)).declare
def mtt_test_get(step: Step, keys: Any) -> Source:
    """As `mtt_mpi_get`."""


@Hook(sections=("test_build",)).declare
def mtt_test_build(step: Step, keys: Any, source: Source, mpi: Install | None) -> Built:
    """Build the copy in `step.workdir`."""


@Hook(sections=("test_run",), key="specify_module", default="Simple", needs="build").declare
def mtt_test_specify(scope: Scope, keys: Any, built: Built) -> Sequence[Case]:
    """List the programs to test."""


@Hook(sections=("mpi_details",), default="Exec").declare
def mtt_test_run(step: Step, keys: Any, job: Job, placement: Placement) -> Command:
    """The command that launches a job. Start nothing. A key that is a list makes an axis."""


@Hook(sections=("test_run", "step", "service"), key="analyze_module", needs="exit").declare
def mtt_test_analyze(step: Step, keys: Any, result: Result) -> Findings | None:
    """Read the log of a test that passed or failed by its exit status. Features may implement it too."""


@Hook(sections=("wrapper",)).declare
def mtt_wrap(step: Step, keys: Any, command: Command) -> Command:
    """Rewrite a command so that it runs elsewhere, such as in a container."""


@Hook(sections=("service",), default="Process").declare
def mtt_service(step: Step, keys: Any) -> Service:
    """Start something that runs beside a test."""


@Hook(sections=("reporter",), for_plugins=True).declare
def mtt_report(step: Step, keys: Any, report: Report) -> Sequence[Path] | None:
    """Write or send the report of a run that has ended, and return the files written. Called once for each reporter."""


@Hook().declare
def mtt_report_progress(step: Step, keys: Any, report: Report) -> Sequence[Path] | None:
    """The same at the start of a run and now and then during it. The slower it is, the less often it is called.

    The first call must replace or remove the file that an earlier run left at the report's path.
    """


@Hook().declare
def mtt_resend(step: Step, keys: Any, payload: Any) -> None:
    """Send what this reporter saved with `keep_unsent`, and raise if that still fails."""


# Features: entry points in `mttpy.features`, named after a key and loaded for the sections that set it.


@Hook(needs="build").declare
def mtt_environment(scope: Scope, keys: Any) -> Mapping[str, str]:
    """The whole environment after this section's keys, given `scope.context.env`. Runs before `setenv`."""


@Hook(needs="exit").declare
def mtt_around_job(step: Step, keys: Any, job: Job, run: Callable[[Step], Result]) -> Result:
    """Surround each try of a test or step: set up, call `run` once, tear down, and return the result."""


# Plugins: entry points in `mttpy.plugins`, always loaded, so keep them light.


@Hook(for_plugins=True, counts=lambda allocation: bool(allocation.hosts)).declare
def mtt_allocation(scope: Scope, keys: Any) -> Allocation | None:
    """The hosts that this run may use. Called before any test starts.

    A value that needs the hosts sooner, such as one in `[MTT]`, asks too; the context is then `dry`.
    """


@Hook(for_plugins=True, firstresult=False, passes_on="command").declare
def mtt_confine(step: Step, keys: Any, job: Job, placement: Placement, command: Command) -> Command | None:
    """With `-j` or a layout: the command, changed to stay on its share. Raise `NeedsMore` if that is too small."""


@Hook(for_plugins=True).declare
def mtt_hosts(
    step: Step, job: Job, placement: Placement, command: Command, launchers: Sequence[str]
) -> Mapping[str, int] | None:
    """The ranks that the command starts on each host; empty if that cannot be told.

    `launchers` are the command's words that name a `Launcher`'s program.
    """


@Hook(for_plugins=True, counts=bool).declare
def mtt_timeout(step: Step, keys: Any, job: Job, pids: Sequence[int]) -> float | None:
    """A job's time is up and nothing is signalled yet. Write backtraces to `step.log`, or return seconds to wait more.

    The features that `[MTT]` switches on are asked too.
    """


@Hook(for_plugins=True, firstresult=False).declare
def mtt_killed(step: Step, keys: Any, pids: Sequence[int]) -> None:
    """mttpy had to end these local processes. End what they started on other hosts, and return when it is gone."""


@Hook(for_plugins=True).declare
def mtt_ended(step: Step, ended: Exit) -> Mapping[str, int] | None:
    """A test's or step's command has ended in any way, on an allocation that is not `local`.

    End what it has left with the scheduler. Return the ranks that it had on each host, if only the scheduler knows.
    """


@Hook(for_plugins=True, firstresult=False).declare
def mtt_result(result: Result) -> None:
    """A result has been journalled."""


@Hook(for_plugins=True, firstresult=False).declare
def mtt_launchers() -> Sequence[Launcher] | None:
    """The launcher programs that this plugin knows."""


@Hook(for_plugins=True, firstresult=False).declare
def mtt_schedulers() -> Sequence[Scheduler] | None:
    """The batch systems that this plugin knows."""


@Hook(for_plugins=True, before_ini=True).declare
def mtt_submit(job: BatchJob) -> Queued | None:
    """Submit the job, or return None if `job.scheduler` is another plugin's."""


@Hook(for_plugins=True, before_ini=True).declare
def mtt_follow(scheduler: str, job_id: str, env: Mapping[str, str]) -> JobState | None:
    """How the job is doing, or None for another plugin's scheduler. Raise if the scheduler does not answer."""


@Hook(for_plugins=True, firstresult=False, before_ini=True).declare
def mtt_cancel(scheduler: str, job_id: str, env: Mapping[str, str]) -> None:
    """End the job, if the scheduler is this plugin's."""


@Hook(for_plugins=True, firstresult=False, before_ini=True).declare
def mtt_subcommands() -> Sequence[Subcommand] | None:
    """More commands for the `mttpy` program."""


@Hook(for_plugins=True, before_ini=True).declare
def mtt_dialect(file: IniFile) -> Translated | None:
    """The native sections for a file of this plugin's dialect; None for any other file."""


@Hook(for_plugins=True, before_ini=True).declare
def mtt_arguments(arguments: Sequence[str], env: Mapping[str, str]) -> Sequence[str] | None:
    """mttpy's command line, if this is that of the dialect's own tool; otherwise None."""
