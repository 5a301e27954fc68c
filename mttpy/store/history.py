"""One small summary of each run, kept apart from the run's folder so that it outlives it.

`FOLDER/INI/RUN.jsonl` has one JSON value on each line, in the order of `_PARTS`, so that a reader decodes only what
it needs. A file has one writer and appears by rename, so any number of jobs can share the folder.
"""

from __future__ import annotations

import json
from collections.abc import Iterator, Mapping, Sequence
from functools import cached_property
from itertools import islice
from pathlib import Path
from typing import Any

from mttpy.api import (
    STATUSES,
    TEST_PHASES,
    Metric,
    MttError,
    Past,
    Result,
    RunInfo,
    RunView,
    Status,
    file_name,
    write_atomically,
)

FORMAT = 1
DEPTH = 30  # how many runs `past` and `latest` look back
_PARTS = ("head", "ids", "outcomes", "metrics", "labels")
_encode = json.JSONEncoder(separators=(",", ":")).encode


class Summary:
    """What the history keeps of one run."""

    def __init__(self, source: Path | Mapping[str, Any], indexes: dict[bytes, dict[str, int]] | None = None) -> None:
        self._path = source if isinstance(source, Path) else None
        self._parts = {} if isinstance(source, Path) else dict(source)
        self._indexes = {} if indexes is None else indexes  # most runs have the same tests, and share one index

    @classmethod
    def of(cls, run: RunView) -> Summary:
        return cls(_summarize(run))

    @cached_property
    def info(self) -> RunInfo:
        return RunInfo(**{name: value for name, value in self._part("head")["info"].items() if name in RunInfo._fields})

    @property
    def verdict(self) -> str:
        return str(self._part("head")["verdict"])

    @property
    def counts(self) -> Mapping[Status, int]:
        return dict(self._part("head")["counts"])

    @property
    def products(self) -> Mapping[str, Mapping[str, Any]]:
        """The `section`, `phase`, `label` and `info` (commit, version, ...) of each get, install and build, by id."""
        return dict(self._part("head")["products"])

    @cached_property
    def index(self) -> Mapping[str, int]:
        """The ids of its results."""
        line = self._line("ids") if self._path else b""
        if line not in self._indexes:
            ids = self._decode("ids") if self._path else self._parts["ids"]
            self._indexes[line] = {test_id: place for place, test_id in enumerate(ids)}
        return self._indexes[line]

    def status(self, test_id: str) -> Status | None:
        place = self.index.get(test_id)
        return None if place is None else self.statuses[place]

    @property
    def measured(self) -> int:
        """How many of its tests gave figures."""
        return len(self._part("metrics"))

    def label(self, test_id: str) -> str:
        return str(self._part("labels")[self.index[test_id]])

    def reason(self, test_id: str) -> str:
        return str(self._part("outcomes")["reasons"].get(test_id, ""))

    def past(self, test_id: str) -> Past | None:
        if (status := self.status(test_id)) is None:
            return None
        duration = self._part("outcomes")["milliseconds"][self.index[test_id]] / 1000
        figures = self._part("metrics").get(test_id)
        metrics = tuple(Metric(*fields) for fields in json.loads(figures)) if figures else ()
        return Past(self.info.id, self.info.started, status, duration, metrics)

    @cached_property
    def readable(self) -> bool:
        """No for a file of a later format, or one that was cut short."""
        try:
            head = self._part("head")
            rest = self._path.stat().st_size - len(self._line("head")) if self._path else None
            return bool(head["format"] == FORMAT and head.get("bytes") == rest and self.info.id)
        except (OSError, MttError, LookupError, TypeError):
            return False

    @cached_property
    def statuses(self) -> Sequence[Status]:
        """In the order of `index`."""
        return [STATUSES[int(code)] for code in self._part("outcomes")["status"]]

    def _line(self, part: str) -> bytes:
        assert self._path
        with self._path.open("rb") as file:
            return next(islice(file, _PARTS.index(part), None), b"")

    def _part(self, part: str) -> Any:
        if part not in self._parts:
            self._parts[part] = self._decode(part)
        return self._parts[part]

    def _decode(self, part: str) -> Any:
        try:
            return json.loads(self._line(part))
        except (OSError, ValueError) as error:
            raise MttError(f"{self._path} is damaged ({error}); remove it") from None


class History:
    """The summaries in a folder. Runs of INI files with different names are kept apart."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self._runs: dict[str | None, list[Summary]] = {}
        self._indexes: dict[bytes, dict[str, int]] = {}

    def add(self, run: RunView) -> None:
        """Record a run, in place of any earlier record of it."""
        parts = _summarize(run)
        body = "".join(_encode(parts[part]) + "\n" for part in _PARTS[1:])
        head = json.dumps({**parts["head"], "bytes": len(body)})
        write_atomically(self.folder / series(run.info.ini) / f"{file_name(run.info.id)}.jsonl", f"{head}\n{body}")
        self._runs.clear()

    def runs(self, ini_name: str | None = None, *, before: str | None = None, limit: int = DEPTH) -> Sequence[Summary]:
        """The last `limit` runs of one INI, or of all, oldest first. `before` is a run's id."""
        name = None if ini_name is None else series(ini_name)
        if name not in self._runs:
            paths = sorted(self.folder.glob(f"{name or '*'}/[!.]*.jsonl"), key=lambda path: path.stem)
            self._runs[name] = [Summary(path, self._indexes) for path in paths]
        usable = (run for run in reversed(self._runs[name]) if run.readable)
        return list(islice((run for run in usable if before is None or run.info.id < before), limit))[::-1]

    def past(self, test_id: str, ini_name: str | None = None, *, before: str | None = None) -> Sequence[Past]:
        """The test's results in the last runs, oldest first."""
        return [past for run in self.runs(ini_name, before=before) if (past := run.past(test_id))]

    def measured(self, ini_name: str, *, before: str | None = None) -> int:
        """The most tests that gave figures in one of the last runs."""
        return max((run.measured for run in self.runs(ini_name, before=before)), default=0)

    def latest(self, ini_name: str) -> Mapping[str, Past]:
        """Each test's last result from a run in which it did run."""
        return _Latest(self.runs(ini_name)[::-1])


class _Latest(Mapping[str, Past]):
    def __init__(self, newest_first: Sequence[Summary]) -> None:
        self._runs = newest_first

    def __getitem__(self, test_id: str) -> Past:
        for run in self._runs:
            if run.status(test_id) not in (None, "skip", "cancelled") and (past := run.past(test_id)):
                return past
        raise KeyError(test_id)

    def __iter__(self) -> Iterator[str]:
        return filter(self.__contains__, {test_id: None for run in self._runs for test_id in run.index})

    def __len__(self) -> int:
        return sum(1 for _ in self)

    def __bool__(self) -> bool:
        return bool(self._runs)


def series(ini: str) -> str:
    """The name under which an INI file's runs are kept."""
    return file_name(Path(ini).name.removesuffix(".ini"))


def full_label(result: Result) -> str:
    """A result's name, complete enough to stand without its run."""
    label = result.label
    if result.section.endswith(f": {result.name}") and not result.parent:
        label = label.removeprefix(result.name)
    on = f"on {result.mpi}" if result.mpi and result.phase != "mpi_install" else ""
    return " ".join(filter(None, (f"[{result.section}]", label.strip(), on)))


def _summarize(run: RunView) -> dict[str, Any]:
    results = sorted(run.results, key=lambda result: result.id)
    config = {section: dict(keys) for section, keys in run.info.config.items()}
    codes = {status: str(code) for code, status in enumerate(STATUSES)}
    head = {
        "format": FORMAT,
        "info": {**run.info._asdict(), "hosts": dict(run.info.hosts), "config": config},
        "verdict": run.verdict,
        "counts": run.counts(),
        "products": {
            r.id: {"section": r.section, "phase": r.phase, "label": full_label(r), "info": dict(r.info)}
            for r in run.results
            if r.phase not in TEST_PHASES
        },
    }
    outcomes = {
        "status": "".join(codes[r.status] for r in results),
        "milliseconds": [round(r.duration * 1000) for r in results],
        "reasons": {r.id: r.reason[:160] for r in results if r.reason and r.status != "pass"},
    }
    # Figures against time cannot be compared between runs. Each test's are JSON within JSON, decoded only if asked for.
    figures = ((r.id, [m[:5] for m in r.metrics if m.time is None]) for r in results if r.metrics)
    metrics = {test_id: _encode(own) for test_id, own in figures if own}
    ids, labels = [r.id for r in results], [full_label(r) for r in results]
    return {"head": head, "ids": ids, "outcomes": outcomes, "metrics": metrics, "labels": labels}
