"""A service made of scripts: `start`, copies of a background `command`, and a `stop` that always runs.

Each copy has `@instance@` (from 0), `@host@` and its own `ports`. Whatever comes after a service NAME has the first
copy's ports, `@NAME_address@`, `@NAME_pid@` and `@NAME_endpoints@` (`address:port` of each copy).
"""

from __future__ import annotations

import contextlib
import re
from collections.abc import Iterator, Mapping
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
)

from ..environ.modules import parse_list
from ..environ.ssh import parse_host
from .common import NO_TEST, ServiceKeys, check, delayed, failed, script, with_file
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


class Scripts:
    def __init__(self, step: Step, keys: ProcessKeys) -> None:
        self._name = heading(step.scope.section).name
        self._held = contextlib.ExitStack()  # ports, and the daemons of `start`
        count = keys.count or len(keys.hosts) or 1
        self._ports = [self._reserve_ports(keys.ports) for _ in range(count)]
        self._section = step
        step = step.replace(variables={**step.context.variables, **self._ports[0]})
        self._keys = step.scope.bind(ProcessKeys)
        self._step = step_for(step, self._keys)
        self._label = f"{self._name} setup" if self._keys.command else self._name  # of the log of `start` and `stop`
        self._instances: list[Instance] = []

    def _reserve_ports(self, names: Names) -> dict[str, str]:
        return {name.lower(): str(reserve_port(self._held)) for name in names}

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
        hosts = self._keys.hosts
        variables = {**self._section.context.variables, **ports, "instance": str(number)}
        host = ""
        if hosts:
            host = hosts[number % len(hosts)]
            variables["host"] = host
        label = self._name
        if len(self._ports) > 1:
            label += f"-{number}"
        step = self._section.replace(variables=variables)
        log = step.log.with_suffix(f".{number}.log")
        return Instance(step._replace(log=log), label, host)

    @property
    def variables(self) -> Mapping[str, str]:
        if not self._instances:
            return self._ports[0]
        name = re.sub(r"\W", "_", self._name.lower())
        first = self._instances[0]
        return {
            **self._ports[0],
            f"{name}_address": first.address,
            f"{name}_pid": str(first.process.pid),
            f"{name}_endpoints": " ".join(self._endpoints()),
        }

    def _endpoints(self) -> Iterator[str]:
        for instance, ports in zip(self._instances, self._ports, strict=True):
            if instance.keys.ready_port:
                yield f"{instance.address}:{instance.keys.ready_port}"
            elif ports:
                first_port = next(iter(ports.values()))
                yield f"{instance.address}:{first_port}"

    def report(self, result: Result) -> Result:
        return self._judged(result, awaited=False)

    def _judged(self, result: Result, awaited: bool) -> Result:
        for instance in self._instances:
            result = instance.judged(result, awaited)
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
                test_ended = self._step.context.runner.clock()
                for instance in self._instances:
                    instance.await_ending(test_ended)
        except Cancelled:
            result = failed(result, "the run was stopped", "cancelled")
            awaited = False
        except TimedOut as error:
            result = failed(result, error.message, "timeout")
            awaited = False
        result = self._judged(result, awaited)
        for instance in self._instances:
            ended = instance.process.stop(instance.keys.stop_signal)
            if result.status != "cancelled" and result.started:
                result = self._merged(result, instance, instance.analyzed(ended))
        return result

    def _merged(self, result: Result, instance: Instance, own: Result) -> Result:
        """The test's result with what the analyzers found in one copy's log."""
        taken = {metric.name for metric in result.metrics}
        needs_label = len(self._instances) > 1 or any(metric.name in taken for metric in own.metrics)
        late = own.started - result.started
        metrics = list(result.metrics)
        for metric in own.metrics:
            if needs_label:
                metric = metric._replace(name=f"{instance.label} {metric.name}")
            if result.status in PASSES or metric.time is not None:
                metrics.append(delayed(metric, late))
        result = result._replace(metrics=tuple(metrics))
        if own.status in (*PASSES, "skip"):
            return result
        return instance.fail(result, f"{instance.label}: {own.reason}")

    def _torn_down(self, result: Result) -> Result:
        if not self._keys.stop:
            return result
        step = self._step.shielded()
        try:
            check(step.context.runner.run(script(step, self._keys.stop)), f"the stop of {self._name}", step.log)
        except (Failed, Cancelled) as error:
            result = failed(result, error.message)
        return with_file(result, self._label, step.log)
