"""Run `[Service]` sections beside each test: started in order, and stopped in reverse however the test ends."""

from __future__ import annotations

import glob
import time
from collections.abc import Callable
from pathlib import Path

from mttpy.api import (
    ConfigError,
    Failed,
    Job,
    Keys,
    MttError,
    Names,
    Result,
    Service,
    Step,
    did_you_mean,
    file_name,
    find_section,
    heading,
    hookimpl,
    key,
    tail,
)

from .common import NO_TEST, ServiceKeys, delayed, failed


class ServicesKeys(Keys):
    services: Names = key("The [Service] sections to start first, in order.", default=())


@hookimpl(trylast=True)
def mtt_around_job(step: Step, keys: ServicesKeys, job: Job, run: Callable[[Step], Result]) -> Result:
    sections = [_section(step, name) for name in keys.services]
    endings: list[Callable[[Result], Result]] = []
    lasting: dict[str, str] = {}
    began = time.time()
    result = NO_TEST
    try:
        for section in sections:
            service, lasts = _start(step, section)
            if lasts:
                endings.append(service.report)
                lasting |= service.variables
            else:
                endings.append(service.stop)
            step = step.replace(variables={**step.context.variables, **service.variables})
        result = _counted_from(run(step), began)
    finally:
        for ending in reversed(endings):
            try:
                result = ending(result)
            except Exception as error:  # the others must still be stopped
                result = failed(result, f"a service could not be stopped: {error}", "error")
        if not result.id:  # an exception is on its way up, so only the log can hold the notes
            for note in result.notes:
                step.write(note)
    return result._replace(duration=time.time() - began, variables={**lasting, **result.variables})


def _section(step: Step, name: str) -> str:
    if section := find_section(step.scope.sections(), "service", name):
        return section
    known = [each.name for each in map(heading, step.scope.sections()) if each.kind == "service"]
    raise ConfigError(f"there is no [Service: {name}]{did_you_mean(name, known)}", step.scope.origin("services"))


def _start(test: Step, section: str) -> tuple[Service, bool]:
    """The service, and whether it outlasts the test."""
    log = test.log.with_name(f"{test.log.stem}.{file_name(heading(section).name)}.log")
    step = Step(scope=test.scope.at(section), log=log, core=test.core, notes=test.notes, deadline=test.deadline)

    def start() -> Service:
        for old in logs():  # of a run that was killed
            old.unlink()
        try:
            service: Service = step.core.call("mtt_service", step)
        except MttError:
            for each in logs():
                test.write(f"{each}:\n{tail(each)}")
            raise
        return service

    def logs() -> list[Path]:
        return sorted(log.parent.glob(f"{glob.escape(log.stem)}.*log"))

    def start_for_the_run() -> Service:
        service = start()
        step.core.at_end(section, lambda: _stop_at_end(service))
        return service

    if step.scope.bind(ServiceKeys).lifetime == "run":
        return step.core.once(section, start_for_the_run), True
    return start(), False


def _stop_at_end(service: Service) -> None:
    result = service.stop(NO_TEST._replace(status="pass", started=time.time()))
    if result.status not in ("pass", "cancelled"):
        raise Failed(result.reason)


def _counted_from(result: Result, began: float) -> Result:
    """The test's time includes that of its services."""
    late = max(0.0, result.started - began)
    metrics = tuple(delayed(metric, late) for metric in result.metrics)
    return result._replace(started=began, metrics=metrics)
