"""One typed method for each hook that the always-loaded plugins answer. Each is a single pluggy call."""

from __future__ import annotations

import re
from collections.abc import Callable, Mapping, Sequence
from typing import Any, get_args, get_type_hints

from mttpy.api import (
    Allocation,
    BatchJob,
    Command,
    Exit,
    IniFile,
    Job,
    JobState,
    Launcher,
    MttError,
    Placement,
    Queued,
    Result,
    Scheduler,
    Scope,
    Step,
    Subcommand,
    Translated,
)

from .manager import Call, OnError
from .plugin import Implementation, PluginError
from .registry import Registry


class PluginHooks:
    """`settings` is the run's scope at `[MTT]`, in which each plugin's keys are bound."""

    def __init__(self, registry: Registry) -> None:
        self._registry = registry

    def allocation(self, settings: Scope) -> Allocation | None:
        found: Allocation | None = self._call("mtt_allocation", Call(scope=settings), scope=settings, keys=None)
        return found

    def confine(self, settings: Scope, step: Step, job: Job, placement: Placement, command: Command) -> Command:
        call = Call(scope=settings)
        commands = self._call("mtt_confine", call, step=step, keys=None, job=job, placement=placement, command=command)
        if not commands:
            return command
        last: Command = commands[-1]
        return last

    def hosts(
        self, step: Step, job: Job, placement: Placement, command: Command, launchers: Sequence[str]
    ) -> Mapping[str, int]:
        arguments = {"step": step, "job": job, "placement": placement, "command": command, "launchers": launchers}
        return self._call("mtt_hosts", Call(), **arguments) or {}

    def timeout(self, settings: Scope, step: Step, job: Job, pids: Sequence[int]) -> float:
        """Seconds to wait further, or 0."""
        features = [each.plugin for each in self._registry.features(settings, "mtt_timeout")]
        call = Call(features, settings, on_error=_noted_with(step))
        return self._call("mtt_timeout", call, step=step, keys=None, job=job, pids=pids) or 0.0

    def killed(self, settings: Scope, step: Step, pids: Sequence[int]) -> None:
        self._call("mtt_killed", Call(scope=settings, on_error=_noted_with(step)), step=step, keys=None, pids=pids)

    def ended(self, step: Step, ended: Exit) -> Mapping[str, int]:
        return self._call("mtt_ended", Call(on_error=_noted_with(step)), step=step, ended=ended) or {}

    def result(self, result: Result, warn: Callable[[str], None]) -> None:
        if not self._registry.manager.hook.mtt_result.get_hookimpls():  # as in most runs
            return

        def switch_off(implementation: Implementation, error: MttError) -> None:
            implementation.switched_off = True
            warn(f"{error}; it is not called again")

        self._call("mtt_result", Call(on_error=switch_off), result=result)

    def launchers(self) -> list[Launcher]:
        launchers: list[Launcher] = self._gathered("mtt_launchers")
        for launcher in launchers:
            try:
                re.compile(launcher.noise)
                re.compile(launcher.help_text, re.DOTALL)
            except re.error as error:
                raise PluginError(f"the launcher {launcher.name} has a wrong regular expression: {error}") from None
        return launchers

    def schedulers(self) -> list[Scheduler]:
        """Those of other distributions come before mttpy's own."""
        return self._gathered("mtt_schedulers")

    def subcommands(self, on_error: OnError) -> list[Subcommand]:
        """mttpy's own come first."""
        lists = self._call("mtt_subcommands", Call(on_error=on_error))
        if not lists:
            raise PluginError("no command is left: a wrapper of mtt_subcommands must return the lists that it gets")
        return [subcommand for own in reversed(lists) for subcommand in own]

    def submit(self, job: BatchJob) -> Queued:
        queued: Queued | None = self._call("mtt_submit", Call(), job=job)
        if queued is None:
            raise PluginError(f"no plugin answers mtt_submit for the scheduler {job.scheduler}")
        return queued

    def follow(self, scheduler: str, job_id: str, env: Mapping[str, str]) -> JobState:
        state: JobState | None = self._call("mtt_follow", Call(), scheduler=scheduler, job_id=job_id, env=env)
        if state is None:
            return JobState("unknown", description=f"no plugin answers mtt_follow for the scheduler {scheduler}")
        known = get_args(get_type_hints(JobState)["state"])
        if state.state not in known:
            wrong = f"the plugin for {scheduler} gives the state '{state.state}', not one of {', '.join(known)}"
            return JobState("unknown", description=wrong)
        return state

    def cancel(self, scheduler: str, job_id: str, env: Mapping[str, str]) -> None:
        self._call("mtt_cancel", Call(), scheduler=scheduler, job_id=job_id, env=env)

    def dialect(self, file: IniFile) -> Translated | None:
        translated: Translated | None = self._call("mtt_dialect", Call(), file=file)
        return translated

    def arguments(self, arguments: Sequence[str], env: Mapping[str, str]) -> Sequence[str]:
        return self._call("mtt_arguments", Call(), arguments=arguments, env=env) or arguments

    def _call(self, hook: str, call: Call, /, **arguments: Any) -> Any:
        return self._registry.manager.call(hook, call, arguments)

    def _gathered(self, hook: str) -> list[Any]:
        return [item for own in self._call(hook, Call()) for item in own]


def _noted_with(step: Step) -> OnError:
    """A backtrace or a clean-up that fails must not change the verdict."""
    return lambda _, error: step.notes.append(str(error))
