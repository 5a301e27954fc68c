"""One small summary of each run, kept apart from the run's folder so that it outlives it.

`FOLDER/INI/RUN.jsonl` has one JSON value on each line, in the order of `_PARTS`, so that a reader decodes only what
it needs. A file has one writer and appears by rename, so any number of jobs can share the folder.
"""

from __future__ import annotations

import json
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import cache, cached_property, lru_cache, partial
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
NOT_RUN = (None, "skip", "cancelled")
_encode = json.JSONEncoder(separators=(",", ":")).encode
_STATUS_OF = {str(code): status for code, status in enumerate(STATUSES)}
_CODE_OF = {status: code for code, status in _STATUS_OF.items()}


class Summary:
    """What the history keeps of one run. `read` gives one of `_PARTS`, and is asked only for those that are used."""

    def __init__(self, read: Callable[[str], Any]) -> None:
        self._part = cache(read)

    @classmethod
    def of(cls, run: RunView) -> Summary:
        ordered = run._replace(results=sorted(run.results, key=lambda result: result.id))
        return cls(lambda part: _PARTS[part](ordered))

    def as_text(self) -> str:
        """The head holds the size of the rest, which shows whether a file is whole."""
        body = "".join(_encode(self._part(part)) + "\n" for part in _PARTS if part != "head")
        return json.dumps({**self._part("head"), "size": len(body)}) + "\n" + body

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
        """The ids of its results, each with its place in the lists of the other parts."""
        return _index(self._part("ids"))

    def status(self, test_id: str) -> Status | None:
        place = self.index.get(test_id)
        return None if place is None else _STATUS_OF[self._part("statuses")[place]]

    def statuses(self, index: Mapping[str, int]) -> Sequence[Status | None]:
        """Its statuses for the tests of an `index`, its own or another run's, in that order."""
        if index is self.index:
            return list(map(_STATUS_OF.__getitem__, self._part("statuses")))
        return list(map(dict(zip(self.index, self.statuses(self.index), strict=True)).get, index))

    @property
    def measured(self) -> int:
        """How many of its tests gave figures."""
        return len(self._part("metrics"))

    def label(self, test_id: str) -> str:
        return str(self._part("labels")[self.index[test_id]])

    def reason(self, test_id: str) -> str:
        return str(self._part("reasons").get(test_id, ""))

    def past(self, test_id: str) -> Past | None:
        if (status := self.status(test_id)) is None:
            return None
        duration = self._part("milliseconds")[self.index[test_id]] / 1000
        figures = self._part("metrics").get(test_id)
        metrics = tuple(Metric(*fields) for fields in json.loads(figures)) if figures else ()
        return Past(self.info.id, self.info.started, status, duration, metrics)


class History:
    """The summaries in a folder. Runs of INI files with different names are kept apart."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self._paths: dict[str, list[Path]] = {}
        self._stored = cache(_stored)

    def add(self, run: RunView) -> None:
        """Record a run, in place of any earlier record of it."""
        path = self.folder / series(run.info.ini) / f"{file_name(run.info.id)}.jsonl"
        write_atomically(path, Summary.of(run).as_text())
        self._paths.clear()
        self._stored.cache_clear()

    def runs(self, ini_name: str | None = None, *, before: str | None = None, limit: int = DEPTH) -> Sequence[Summary]:
        """The last `limit` runs of one INI, or of all, oldest first. `before` is a run's id."""
        name = "*" if ini_name is None else series(ini_name)
        if name not in self._paths:
            self._paths[name] = sorted(self.folder.glob(f"{name}/[!.]*.jsonl"), key=lambda path: path.stem)
        usable = filter(None, map(self._stored, reversed(self._paths[name])))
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
            if run.status(test_id) not in NOT_RUN and (past := run.past(test_id)):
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


def _stored(path: Path) -> Summary | None:
    """None for a file of a later format, or one that was cut short."""
    try:
        with path.open("rb") as file:
            head = json.loads(file.readline())
            whole = head["format"] == FORMAT and file.tell() + head["size"] == path.stat().st_size
    except (OSError, ValueError, LookupError, TypeError):
        return None
    return Summary(partial(_read_part, path)) if whole else None


def _read_part(path: Path, part: str) -> Any:
    try:
        with path.open("rb") as file:
            return json.loads(next(islice(file, list(_PARTS).index(part), None), b""))
    except (OSError, ValueError) as error:
        raise MttError(f"{path} is damaged ({error}); remove it") from None


@lru_cache(maxsize=2)
def _index(ids: str) -> Mapping[str, int]:
    """Most runs have the same tests, and so share one index."""
    return {test_id: place for place, test_id in enumerate(ids.splitlines())}


def _head(run: RunView) -> dict[str, Any]:
    config = {section: dict(keys) for section, keys in run.info.config.items()}
    return {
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


def _milliseconds(run: RunView) -> list[int]:
    return [round(r.duration * 1000) for r in run.results]


def _metrics(run: RunView) -> dict[str, str]:
    """Each test's figures are JSON within JSON, decoded only if asked for. Those against time cannot be compared."""
    figures = ((r.id, [m[:5] for m in r.metrics if m.time is None]) for r in run.results if r.metrics)
    return {test_id: _encode(own) for test_id, own in figures if own}


_PARTS: Mapping[str, Callable[[RunView], Any]] = {
    "head": _head,
    "ids": lambda run: "\n".join(r.id for r in run.results),
    "statuses": lambda run: "".join(_CODE_OF[r.status] for r in run.results),
    "milliseconds": _milliseconds,
    "metrics": _metrics,
    "reasons": lambda run: {r.id: r.reason[:160] for r in run.results if r.reason and r.status != "pass"},
    "labels": lambda run: [full_label(r) for r in run.results],
}
