"""Running some tests again, on the branch or on its base, while the branch's run is still open."""

from __future__ import annotations

from collections.abc import Callable, Collection, Sequence
from pathlib import Path

from mttpy.api import FAILURES, Cancelled, MttError, Result, RunView
from mttpy.plan.options import Options, Sharding
from mttpy.process.stop import Stop
from mttpy.run.context import Run
from mttpy.run.ending import Finished
from mttpy.run.listener import Listener
from mttpy.store.history import full_label

from .base import base_options

GETS = ("mpi_get", "test_get")
Engine = Callable[[Path, Options, Listener, Stop], Finished]


class Sides:
    """Each method raises `Cancelled` if the gate is to stop."""

    def __init__(self, engine: Engine, run: Run, listener: Listener, began: float) -> None:
        self._engine = engine
        self._run = run
        self._listener = listener
        self._began = began
        self._force = run.settings.force  # only the base's first builds are forced

    def fetch_base(self, gets: Collection[str]) -> RunView:
        """Once, so that a push to the base during the gate changes nothing."""
        options = base_options(self._run.project)._replace(stages=frozenset(gets), ids=None)
        fetched = self._go("base", options, force=self._force)
        for result in fetched.results:
            if result.id in gets and result.status in (*FAILURES, "cancelled"):
                raise MttError(f"cannot fetch the base: [{result.section}] {result.reason}")
        return fetched

    def on_base(self, tests: Sequence[Result], alone: bool = False) -> RunView:
        """Builds what they need, unless it is built."""
        options = base_options(self._run.project)
        phases = [phase for phase in options.phases if phase not in GETS]
        force, self._force = self._force, False
        return self._go("base", _only(tests, options, phases), force=force, alone=alone)

    def on_branch(self, tests: Sequence[Result], alone: bool = False) -> RunView:
        """With the very builds that the branch's run made."""
        options = self._run.project.options._replace(against=(), scratch=self._run.scope.context.scratch)
        return self._go("branch", _only(tests, options, ["test_run"]), alone=alone)

    def _go(self, side: str, options: Options, force: bool = False, alone: bool = False) -> RunView:
        run = self._run
        run.limits.wait()
        outer = run.limits.stop
        settings = {
            **options.settings,
            **{name: getattr(run.settings, name) for name in ("cache", "fast_scratch")},
            "history": Path(run.recorder.info.history),
            "seed": run.recorder.info.seed,
            "force": force,
            "retries": 0,
            "maxfail": 0,
            "break_threshold_timeout_and_fail": None,
            "checkpoint_file": (),
            "logfile": None,
        }
        if alone:  # each test then has the whole allocation, and so the same nodes on both sides
            settings["jobs"] = 1
        options = options._replace(
            settings=settings,
            in_gate=True,
            arguments=(),  # they may hold the other side's secrets
            aside=run.recorder.folder / side,
            select="",
            only_failed=False,
            reporters=False,
            resume=False,
            remember=False,
            inherit_installs=False,
            sharding=Sharding(),
            began=self._began,
        )
        stop = Stop()  # its own, since a `fail_fast` on the base must not end the gate
        relay = _Relay(side, self._listener, outer, stop)
        view = self._engine(run.project.document.path, options, relay, stop).run
        if stop.signal and not outer.signal:
            outer.interrupt(stop.signal)
        if stop.out_of_time:
            outer.out_of_time = True
            outer.resumable = stop.resumable
            outer.request(stop.reason, now=True)
        if outer.reason:
            raise Cancelled(outer.reason)
        return view


def _only(tests: Sequence[Result], options: Options, phases: Sequence[str]) -> Options:
    return options._replace(
        ids=frozenset(test.parent or test.id for test in tests),
        stages=frozenset(test.node for test in tests),
        phases=phases,
        clean_start=False,
    )


class _Relay(Listener):
    """Hands messages out, and the request to stop in."""

    def __init__(self, side: str, listener: Listener, outer: Stop, inner: Stop) -> None:
        self._side = side
        self._listener = listener
        self._outer = outer
        self._inner = inner

    def warning(self, text: str) -> None:
        self.detail(text)  # the branch's run has given it already

    def notice(self, text: str) -> None:
        self._listener.notice(f"{self._side}: {text}")

    def detail(self, text: str) -> None:
        self._listener.detail(f"{self._side}: {text}")

    def finished(self, result: Result) -> None:
        if result.started:
            self.detail(f"{result.status} {full_label(result)}")

    def tick(self) -> None:
        self._listener.tick()
        if self._outer.reason:
            self._inner.request(self._outer.reason, now=self._outer.now.is_set)
        if self._outer.hurry.is_set:
            self._inner.hurry.set()
