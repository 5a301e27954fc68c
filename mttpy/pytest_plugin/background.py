"""One mttpy run in another thread, whose results pytest's items wait for."""

from __future__ import annotations

import signal
import threading
from collections import defaultdict
from collections.abc import Callable, Iterable
from pathlib import Path

from mttpy import engine
from mttpy.api import FAILURES, MttError, Result


class BackgroundRun(engine.Listener):
    """Ctrl-C in any of its waits stops the run, and is raised once that has cleaned up and reported."""

    def __init__(self, ini: Path, options: engine.Options) -> None:
        self.stop = engine.Stop()
        self.end: engine.Finished | None = None
        self.error: Exception | None = None
        self.warnings: list[str] = []
        self._results: dict[str, Result] = {}
        self._by_stage: dict[str, list[Result]] = defaultdict(list)
        self._failed_parts: dict[str, list[Result]] = defaultdict(list)
        self._over = False
        self._news = threading.Condition()
        self._thread = threading.Thread(target=self._run, args=(ini, options), name="mttpy-run")
        self._thread.start()

    def result(self, test_id: str, stage_id: str) -> Result:
        """The test's own; or its stage's, if the section could not start; or the worst of a stage that ran whole."""
        self._wait(lambda: test_id in self._results or stage_id in self._results)
        if test_id in self._results:
            return self._results[test_id]
        if stage_id in self._results:
            return self._results[stage_id]
        if test_id == stage_id and self._by_stage[stage_id]:
            return max(self._by_stage[stage_id], key=_badness)
        raise self.error or MttError("the run ended without this test: it has changed since it was collected")

    def failures(self, stage_ids: Iterable[str]) -> list[Result]:
        with self._news:
            return [result for each in stage_ids for result in self._by_stage[each] if result.status in FAILURES]

    def failed_parts(self, result: Result) -> list[Result]:
        return self._failed_parts.get(result.id, [])

    def join(self) -> None:
        self._wait(lambda: False)
        self._thread.join()

    def warning(self, text: str) -> None:
        self.warnings.append(text)

    def finished(self, result: Result) -> None:
        with self._news:
            if not result.parent:
                self._results[result.id] = result
                stage_id = "MTT" if result.section == "MTT" else result.node
                self._by_stage[stage_id].append(result)
                self._news.notify_all()
            elif result.status in FAILURES:
                self._failed_parts[result.parent].append(result)

    def _wait(self, enough: Callable[[], bool]) -> None:
        try:
            with self._news:
                self._news.wait_for(lambda: self._over or enough())
        except KeyboardInterrupt:
            self.stop.interrupt(signal.SIGINT)
            self.join()
            raise

    def _run(self, ini: Path, options: engine.Options) -> None:
        try:
            self.end = engine.run(ini, options, self, self.stop)
        except Exception as error:
            self.error = error
        finally:
            with self._news:
                self._over = True
                self._news.notify_all()


def _badness(result: Result) -> tuple[bool, ...]:
    return result.status in FAILURES, result.status == "cancelled", result.status != "skip"
