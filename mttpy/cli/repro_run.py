"""`mttpy repro --run`: one test through its INI, with the builds that it had, and its output on the terminal."""

from __future__ import annotations

import contextlib
from pathlib import Path

from mttpy import engine, rerun
from mttpy.analysis.lookup import history_of
from mttpy.api import TEST_PHASES, MttError, Result, RunView, heading
from mttpy.store import retention
from mttpy.store.products import ProductStore

from .progress import Progress
from .run import signals_to
from .terminal import Terminal

_KEPT_RUNS = 5


class _ShowingOutput(Progress):
    def started(self, result: Result, show_output: bool) -> None:
        super().started(result, show_output=True)


def run_again(run: RunView, result: Result, terminal: Terminal) -> int:
    """The exit status, which is 0 only for a pass. Raises `MttError` if the INI cannot give this test any more."""
    scratch = run.folder.parents[1]
    _check_builds(run, result, scratch)
    aside = scratch / "repro"
    options = rerun.options_for(run, result, with_builds=False)
    settings = {**options.settings, "history": history_of(scratch, run.info).folder, "keep_runs": 0}
    options = options._replace(scratch=scratch, aside=aside, settings=settings)
    stop = engine.Stop()
    with signals_to(stop), contextlib.closing(_ShowingOutput(terminal, verbosity=1)) as progress:
        tried = engine.run(Path(run.info.ini), options, progress, stop).run
    retention.delete(aside, retention.expired(aside, _KEPT_RUNS, keep_builds=0))
    if stop.signal:
        return 128 + stop.signal
    again = next((each for each in tried.results if each.id == result.id), None)
    if again is None:
        raise MttError(f"{Path(run.info.ini).name} does not give this test here")
    if again.status in ("pass", "xpass"):
        return 0
    if again.signal and again.cause == "signal":
        return 128 + again.signal
    if again.cause == "time_limit":
        return 1
    return again.exit_code or 1


def _check_builds(run: RunView, result: Result, scratch: Path) -> None:
    products = ProductStore(scratch, others=(), mask=str)
    for stage in map(run.stages.__getitem__, rerun.stages_behind(run, result.node)):
        if heading(stage.section).kind in TEST_PHASES:
            continue
        product = products.get(stage.id)
        if product is None or product.fingerprint != stage.fingerprint:
            raise MttError(f"[{stage.section}] is no longer as it was in run {run.info.id}")
