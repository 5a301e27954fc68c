"""One mttpy run in another thread, whose results pytest's items wait for."""

from __future__ import annotations

import threading
from pathlib import Path

from mttpy import engine
from mttpy.api import MttError, Result


class BackgroundRun(engine.Listener):
    def __init__(self, ini: Path, options: engine.Options) -> None:
        self.stop = engine.Stop()
        self.end: engine.Finished | None = None
        self.warnings: list[str] = []
        self._results: dict[str, Result] = {}
        self._error: Exception | None = None
        self._over = False
        self._news = threading.Condition()
        self._thread = threading.Thread(target=self._run, args=(ini, options), name="mttpy-run")
        self._thread.start()

    def result(self, *ids: str) -> Result:
        """The result with the first of these ids that gets one."""
        with self._news:
            self._news.wait_for(lambda: self._over or any(each in self._results for each in ids))
        for each in ids:
            if each in self._results:
                return self._results[each]
        raise self._error or MttError("the run ended without this test; its build may have changed since collection")

    def join(self) -> None:
        self._thread.join()

    def warning(self, text: str) -> None:
        self.warnings.append(text)

    def finished(self, result: Result) -> None:
        with self._news:
            self._results[result.id] = result
            self._news.notify_all()

    def _run(self, ini: Path, options: engine.Options) -> None:
        try:
            self.end = engine.run(ini, options, self, self.stop)
        except Exception as error:
            self._error = error
        with self._news:
            self._over = True
            self._news.notify_all()
