"""The `Core` behind every `Step`."""

from __future__ import annotations

import threading
from collections.abc import Callable, Mapping, Sequence
from typing import Any, TypeVar, cast

from mttpy.analysis.setup import Setup
from mttpy.api import (
    Command,
    ConfigError,
    Past,
    Result,
    RunInfo,
    Scope,
    Step,
    did_you_mean,
    find_section,
    heading,
    parse_names,
)
from mttpy.extensions.registry import Registry
from mttpy.extensions.specs import SPECS
from mttpy.plan.environment import layered
from mttpy.store.history import History, Latest

from .verdict import by_service_output

T = TypeVar("T")


class RunCore:
    def __init__(self, registry: Registry, history: History, info: Callable[[], RunInfo]) -> None:
        """`info` is asked each time, because the hosts are added to it later."""
        self.endings: list[tuple[str, Callable[[], None]]] = []
        self._registry = registry
        self._history = history
        self._info = info
        self._last_setup: Setup | None = None
        self._made: dict[str, object] = {}
        self._making: dict[str, threading.Lock] = {}

    def prepare(self, scope: Scope) -> Scope:
        return layered(scope, [scope.section], [], self._registry)

    def wrap(self, step: Step, command: Command) -> Command:
        scope = step.scope
        for name in reversed(parse_names(scope.get("wrappers"))):
            section = find_section(scope.sections(), "wrapper", name)
            if section is None:
                known = [each.name for each in map(heading, scope.sections()) if each.kind == "wrapper"]
                message = f"wrappers: there is no section [Wrapper: {name}]{did_you_mean(name, known)}"
                raise ConfigError(message, scope.origin("wrappers"))
            command = self.call("mtt_wrap", step._replace(scope=scope.at(section)), command=command)
        return command

    def call(self, hook: str, step: Step, **arguments: Any) -> Any:
        scope = step.scope
        name = scope.get("module").strip() or SPECS[hook].facts.default
        if not name:
            raise ConfigError(f"[{scope.section}] needs the key 'module'", scope.origin())
        module = self._registry.module(name, hook, scope.origin("module"))
        return module(step=step, **arguments)

    def at_end(self, name: str, action: Callable[[], None]) -> None:
        self.endings.append((name, action))

    def once(self, name: str, make: Callable[[], T]) -> T:
        with self._making.setdefault(name, threading.Lock()):
            if name not in self._made:
                self._made[name] = make()
            return cast(T, self._made[name])

    def analyze(self, step: Step, result: Result) -> Result:
        scope = step.scope
        analyzer = None
        if name := scope.get("analyze_module").strip():
            analyzer = self._registry.module(name, "mtt_test_analyze", scope.origin("analyze_module"))
        return by_service_output(step, result, analyzer, self._registry)

    def latest(self) -> Mapping[str, Past]:
        return Latest(self.setup().recent[::-1])

    def measured(self) -> int:
        return max((run.measured for run in self.setup().recent), default=0)

    def past(self, test_id: str) -> Sequence[Past]:
        return self.setup().past(test_id)

    def setup(self) -> Setup:
        info = self._info()
        if self._last_setup is None or self._last_setup.info is not info:
            self._last_setup = Setup(self._history, info)
        return self._last_setup
