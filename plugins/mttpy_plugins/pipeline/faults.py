"""A fault injector: after a delay it runs `off`, waits, runs `on`, waits, and repeats.

`on` also runs first, whatever an earlier run left behind, and last, however the test ends. If either script fails,
so does the test.
"""

from __future__ import annotations

import threading
import time
from collections.abc import Mapping
from typing import Literal

from mttpy.api import EMPTY, Cancelled, Duration, Result, Script, Service, Step, Window, heading, hookimpl, key

from .common import ServiceKeys, check, failed, script, with_file


class FaultsKeys(ServiceKeys):
    off: Script = key("The script that starts a fault, such as taking a link down.")
    on: Script = key("The script that ends it. It must be harmless when there is no fault.")
    initial_delay: Duration = key("The time before the first fault.", default=10.0)
    cycles: int = key("How many faults at most.", default=1000)
    downtime: Duration = key("How long each lasts.", default=5.0)
    uptime: Duration = key("The time after each.", default=20.0)
    within: Duration | None = key("Repeat only while a fault and its uptime end within this time.", default=None)
    timeout: Duration = key("The limit for each script.", default=120.0)


@hookimpl
def mtt_service(step: Step, keys: FaultsKeys) -> Service:
    step = step._replace(scope=step.core.prepare(step.scope), timeout=keys.timeout, timestamps=True)
    injector = Injector(step, keys)
    injector.start()
    return injector


class Injector:
    variables: Mapping[str, str] = EMPTY

    def __init__(self, step: Step, keys: FaultsKeys) -> None:
        self._step = step
        self._keys = keys
        self._name = heading(step.scope.section).name
        self._stopping = threading.Event()
        self._thread = threading.Thread(target=self._inject, daemon=True)
        self._edges: list[float] = []  # when each fault began and ended
        self._problem = ""

    def start(self) -> None:
        self._switch(self._step, "on")
        self._thread.start()

    def _switch(self, step: Step, position: Literal["on", "off"]) -> None:
        text = self._keys.off if position == "off" else self._keys.on
        step.write(f"{time.strftime('%Y-%m-%dT%H:%M:%SZ', time.gmtime())} {position}")
        check(step.context.runner.run(script(step, text)), f"`{position}` of {self._name}", step.log)
        was_off = len(self._edges) % 2 == 1
        if (position == "off") != was_off:
            self._edges.append(time.time())

    def _inject(self) -> None:
        keys = self._keys
        began = time.monotonic()
        pause = keys.initial_delay
        try:
            for cycle in range(keys.cycles):
                if self._stopping.wait(pause):
                    return
                pause = keys.uptime
                cycle_end = time.monotonic() - began + keys.downtime + keys.uptime
                if cycle > 0 and keys.within and cycle_end > keys.within:
                    return
                self._switch(self._step, "off")
                if self._stopping.wait(keys.downtime):
                    return
                self._switch(self._step, "on")
        except Cancelled:
            return
        except Exception as error:
            self._problem = f"the fault injector died: {error}"
            self._restore()

    def _restore(self) -> None:
        try:
            self._switch(self._step.shielded(), "on")
        except Exception as error:
            self._problem = self._problem or f"the fault may still be there: {error}"

    def report(self, result: Result) -> Result:
        edges = [*self._edges, time.time()]
        spans = zip(edges[::2], edges[1::2], strict=False)
        windows = [Window(self._name, start, end) for start, end in spans if end >= result.started]
        result = with_file(result._replace(windows=(*result.windows, *windows)), self._name, self._step.log)
        if self._problem:
            return failed(result, self._problem)
        if not windows and self._keys.cycles:
            return result._replace(notes=(*result.notes, f"{self._name} injected no fault while the test ran"))
        return result

    def stop(self, result: Result) -> Result:
        self._stopping.set()
        self._thread.join()
        self._restore()
        return self.report(result)
