"""The hooks. An implementation takes only the arguments that it wants.

`keys` is the section bound to the key class that the implementation annotates it with. To fail, raise one of the
exceptions in `errors`. Hooks of different steps may run at the same time in different threads.
"""

# mypy: disable-error-code="empty-body"

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any

import pluggy

from .commands import Command
from .jobs import Allocation, Job, Placement
from .products import Built, Case, Install, Source
from .report import Report
from .results import Findings, Result
from .scope import Scope
from .step import Service, Step

hookimpl = pluggy.HookimplMarker("mttpy")
hookspec = pluggy.HookspecMarker("mttpy")

# Modules: entry points in `mttpy.modules`, named after the word that the INI uses.


@hookspec(firstresult=True)
def mtt_mpi_get(step: Step, keys: Any) -> Source:
    """`[MPI get] module`: bring the source up to date in `step.workdir`."""


@hookspec(firstresult=True)
def mtt_mpi_install(step: Step, keys: Any, source: Source, prefix: Path) -> Install:
    """`[MPI install] module`: build the copy in `step.workdir` and install it under `prefix`."""


@hookspec(firstresult=True)
def mtt_test_get(step: Step, keys: Any) -> Source:
    """`[Test get] module`: as `mtt_mpi_get`."""


@hookspec(firstresult=True)
def mtt_test_build(step: Step, keys: Any, source: Source, mpi: Install | None) -> Built:
    """`[Test build] module`: build the copy in `step.workdir`."""


@hookspec(firstresult=True)
def mtt_test_specify(scope: Scope, keys: Any, built: Built) -> Sequence[Case]:
    """`[Test run] specify_module`: list the programs to test."""


@hookspec(firstresult=True)
def mtt_test_run(step: Step, keys: Any, job: Job, placement: Placement) -> Command:
    """`[MPI Details] module`: the command that launches a job. Start nothing. A key that is a list makes an axis."""


@hookspec(firstresult=True)
def mtt_test_analyze(step: Step, keys: Any, result: Result) -> Findings | None:
    """`analyze_module`, or a feature: read the log of a test that passed or failed by its exit status."""


@hookspec(firstresult=True)
def mtt_wrap(step: Step, keys: Any, command: Command) -> Command:
    """`[Wrapper] module`: rewrite a command so that it runs elsewhere, such as in a container."""


@hookspec(firstresult=True)
def mtt_service(step: Step, keys: Any) -> Service:
    """`[Service] module`: start something that runs beside a test."""


@hookspec(firstresult=True)
def mtt_report(step: Step, keys: Any, report: Report) -> Sequence[Path] | None:
    """`[Reporter] module`, or a plugin: write or send the report of a run that has ended. Return the files written."""


@hookspec(firstresult=True)
def mtt_report_progress(step: Step, keys: Any, report: Report) -> Sequence[Path] | None:
    """The same at the start of a run and now and then during it. The slower it is, the less often it is called."""


@hookspec(firstresult=True)
def mtt_resend(step: Step, keys: Any, payload: Any) -> None:
    """`[Reporter] module`: send what `keep_unsent` saved, and raise if that still fails."""


# Features: entry points in `mttpy.features`, named after a key and loaded for the sections that set it.


@hookspec(firstresult=True)
def mtt_environment(scope: Scope, keys: Any) -> Mapping[str, str]:
    """The whole environment after this section's keys, given `scope.context.env`. Runs before `setenv`."""


@hookspec(firstresult=True)
def mtt_around_job(step: Step, keys: Any, job: Job, run: Callable[[Step], Result]) -> Result:
    """Surround each try of a test or step: set up, call `run` once, tear down, and return the result."""


@hookspec(firstresult=True)
def mtt_timeout(step: Step, keys: Any, job: Job, pids: Sequence[int]) -> float | None:
    """A job's time is up and nothing is signalled yet. Write backtraces to `step.log`, or return seconds to wait more.

    Also offered to plugins, first. Features are chosen by, and `keys` come from, the `[MTT]` section.
    """


# Plugins: entry points in `mttpy.plugins`, always loaded, so keep them light. `keys` come from `[MTT]`.


@hookspec(firstresult=True)
def mtt_allocation(scope: Scope, keys: Any) -> Allocation | None:
    """The hosts that this run may use. The first answer wins. Called before any other thread starts."""


@hookspec(firstresult=True)
def mtt_confine(step: Step, keys: Any, job: Job, placement: Placement, command: Command) -> Command | None:
    """With `-j`: the command, changed to stay on its share of the allocation."""


@hookspec(firstresult=True)
def mtt_killed(step: Step, keys: Any, pids: Sequence[int]) -> None:
    """mttpy had to end these local processes. End what they started on other hosts, and return when it is gone."""


@hookspec(firstresult=True)
def mtt_result(result: Result) -> None:
    """A result has been journalled."""
