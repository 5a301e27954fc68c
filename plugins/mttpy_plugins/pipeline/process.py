"""A service made of scripts: `start`, copies of a background `command`, and a `stop` that always runs.

Each copy has `@instance@` (from 0), `@host@` and its own `ports`. Whatever comes after a service NAME has the first
copy's ports, `@NAME_address@`, `@NAME_pid@` and `@NAME_endpoints@` (`address:port` of each copy).
"""

from __future__ import annotations

import contextlib
import re
import time
from collections.abc import Mapping
from typing import Annotated

from mttpy.api import (
    PASSES,
    Cancelled,
    ConfigError,
    Exit,
    Failed,
    Names,
    Result,
    Script,
    Service,
    Step,
    TimedOut,
    heading,
    hookimpl,
    key,
    tail,
)

from ..environ.modules import parse_list
from ..environ.ssh import parse_host
from .common import NO_TEST, ServiceKeys, check, failed, script, with_file
from .instance import Instance, InstanceKeys, step_for
from .ports import reserve_port


def _parse_hosts(text: str) -> tuple[str, ...]:
    return tuple(map(parse_host, parse_list(text)))


class ProcessKeys(InstanceKeys, ServiceKeys):
    start: Script = key("A script to run first. Daemons that it leaves live until after `stop`.", default="")
    stop: Script = key("A script to run last, also after a failed start or a signal.", default="")
    ports: Names = key("Names of variables that each get a free TCP port.", default=())
    hosts: Annotated[tuple[str, ...], _parse_hosts] = key(
        "Hosts that the copies of `command` take in turn, through ssh. By default they run here.", default=()
    )
    count: int | None = key("How many copies of `command` run. By default one for each host.", default=None)


@hookimpl
def mtt_service(step: Step, keys: ProcessKeys) -> Service:
    if keys.count is not None and keys.count < 1:
        raise ConfigError("count must be at least 1", step.scope.origin("count"))
    service = Scripts(step, keys)
    try:
        service.start()
    except BaseException:
        for note in service.stop(NO_TEST).notes:
            step.write(note)
        raise
    return service


def _shown(before: Result, after: Result, instance: Instance) -> Result:
    """A test that printed nothing has as its log that of the service which failed it."""
    silent = not tail(after.log, 1)
    return after._replace(log=str(instance.step.log)) if silent and after.reason != before.reason else after


class Scripts:
    def __init__(self, step: Step, keys: ProcessKeys) -> None:
        self._name = heading(step.scope.section).name
        self._held = contextlib.ExitStack()  # ports, and the daemons of `start`
        count = keys.count or len(keys.hosts) or 1
        self._ports = [{name.lower(): str(reserve_port(self._held)) for name in keys.ports} for _ in range(count)]
        self._section = step
        step = step.replace(variables={**step.context.variables, **self._ports[0]})
        self._keys = step.scope.bind(ProcessKeys)
        self._step = step_for(step, self._keys)
        self._label = f"{self._name} setup" if self._keys.command else self._name  # of the log of `start` and `stop`
        self._instances: list[Instance] = []

    def start(self) -> None:
        if self._keys.start:
            process = self._step.context.runner.start(script(self._step, self._keys.start))
            self._held.callback(process.stop)
            ended = process.wait(self._keys.timeout) or Exit(None, duration=self._keys.timeout, timed_out=True)
            if not ended.ok:
                process.stop()  # which also completes its log
            check(ended, f"the start of {self._name}", self._step.log)
        if self._keys.command:
            for number, ports in enumerate(self._ports):
                self._instances.append(self._launch(number, ports))
        for instance in self._instances:
            instance.await_ready()

    def _launch(self, number: int, ports: Mapping[str, str]) -> Instance:
        step, hosts = self._section, self._keys.hosts
        host = hosts[number % len(hosts)] if hosts else ""
        suffix = f"-{number}" if len(self._ports) > 1 else ""
        own = {**ports, "instance": str(number), **({"host": host} if host else {})}
        step = step.replace(variables={**step.context.variables, **own})
        log = step.log.with_suffix(f".{number}.log")
        return Instance(step._replace(log=log), self._name + suffix, host)

    @property
    def variables(self) -> Mapping[str, str]:
        if not self._instances:
            return self._ports[0]
        name = re.sub(r"\W", "_", self._name.lower())
        endpoints = (
            f"{instance.address}:{port}"
            for instance, ports in zip(self._instances, self._ports, strict=True)
            if (port := instance.keys.ready_port or next(iter(ports.values()), ""))
        )
        first = self._instances[0]
        facts = {"address": first.address, "pid": str(first.process.pid), "endpoints": " ".join(endpoints)}
        return {**self._ports[0], **{f"{name}_{fact}": value for fact, value in facts.items()}}

    def report(self, result: Result) -> Result:
        return self._judged(result, awaited=False)

    def _judged(self, result: Result, awaited: bool) -> Result:
        for instance in self._instances:
            result = _shown(result, instance.judged(result, awaited), instance)
        return with_file(result, self._label, self._step.log)

    def stop(self, result: Result) -> Result:
        with self._held:
            try:
                result = self._ended(result)
            finally:
                for instance in self._instances:
                    instance.process.stop(instance.keys.stop_signal)
                result = self._torn_down(result)
        return result

    def _ended(self, result: Result) -> Result:
        """Wait for the endings that are due, unless the test has failed: a server would wait for ever."""
        awaited = result.status in PASSES
        try:
            if awaited:
                test_ended = time.time()
                for instance in self._instances:
                    instance.await_ending(test_ended)
        except Cancelled:
            result, awaited = failed(result, "the run was stopped", "cancelled"), False
        except TimedOut as error:
            result, awaited = failed(result, error.message, "timeout"), False
        result = self._judged(result, awaited)
        for instance in self._instances:
            ended = instance.process.stop(instance.keys.stop_signal)
            if result.status != "cancelled" and result.started:
                result = _shown(result, self._merged(result, instance, instance.analyzed(ended)), instance)
        return result

    def _merged(self, result: Result, instance: Instance, own: Result) -> Result:
        taken = {metric.name for metric in result.metrics}
        apart = len(self._instances) > 1 or any(metric.name in taken for metric in own.metrics)
        late = own.started - result.started
        metrics = (
            metric._replace(
                name=f"{instance.label} {metric.name}" if apart else metric.name,
                time=None if metric.time is None else round(metric.time + late, 3),
            )
            for metric in own.metrics
            if result.status in PASSES or metric.time is not None
        )
        result = result._replace(metrics=(*result.metrics, *metrics))
        return result if own.status in (*PASSES, "skip") else failed(result, f"{instance.label}: {own.reason}")

    def _torn_down(self, result: Result) -> Result:
        if not self._keys.stop:
            return result
        step = self._step.shielded()
        try:
            check(step.context.runner.run(script(step, self._keys.stop)), f"the stop of {self._name}", step.log)
        except (Failed, Cancelled) as error:
            result = failed(result, error.message)
        return with_file(result, self._label, step.log)
