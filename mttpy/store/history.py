"""One small summary of each run, kept apart from the run's folder so that it outlives it.

`FOLDER/INI/RUN.jsonl` has one JSON value on each line, in the order of `_PARTS`, so that a reader decodes only what
it needs. A file has one writer and appears by rename, so any number of jobs can share the folder.
"""

from __future__ import annotations

import json
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from functools import cache, cached_property, lru_cache, partial
from itertools import islice
from pathlib import Path
from typing import Any

from mttpy.api import (
    EMPTY,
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

FORMAT = 2  # format 1 lacks the fields of the head's `info` that tell set-ups apart, and `environment`
DEPTH = 30  # how many runs count as recent
_MOST_KINDS = 1000  # every reader decodes the head
NOT_RUN = (None, "skip", "cancelled")
_encode = json.JSONEncoder(separators=(",", ":")).encode
_STATUS_OF = {str(code): status for code, status in enumerate(STATUSES)}
_CODE_OF = {status: code for code, status in _STATUS_OF.items()}


def _index(ids: str) -> Mapping[str, int]:
    return {test_id: place for place, test_id in enumerate(ids.splitlines())}


class Summary:
    """What the history keeps of one run. `read` gives one of `_PARTS`, and is asked only for those that are used."""

    def __init__(self, read: Callable[[str], Any], make_index: Callable[[str], Mapping[str, int]] = _index) -> None:
        self._read = read
        self._part = cache(read)
        self._make_index = make_index

    @classmethod
    def of(cls, run: RunView) -> Summary:
        ordered = run._replace(results=sorted(run.results, key=lambda result: result.id))
        return cls(lambda part: _PARTS[part](ordered))

    def as_text(self, failure_kinds: Mapping[str, str] = EMPTY) -> str:
        """The head holds the size of the rest, which shows whether a file is whole."""
        body = "".join(_encode(self._part(part)) + "\n" for part in _PARTS if part != "head")
        head = dict(self._part("head"))
        if failure_kinds:
            head["failure_kinds"] = dict(islice(failure_kinds.items(), _MOST_KINDS))
        return json.dumps({**head, "size": len(body)}) + "\n" + body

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

    def failure_kind(self, test_id: str) -> str | None:
        """A digest of how it failed, if that is on record."""
        kind: str | None = self._part("head").get("failure_kinds", {}).get(test_id)
        return kind

    @cached_property
    def index(self) -> Mapping[str, int]:
        """The ids of its results, each with its place in the lists of the other parts."""
        return self._make_index(self._read("ids"))

    def without(self, sections: Collection[str]) -> Summary:
        """The same run, less the results of these sections."""
        starts = tuple(f"[{section}]" for section in sections)

        def make_index(_: str) -> Mapping[str, int]:
            labels = self._read("labels")
            return {test_id: place for test_id, place in self.index.items() if not labels[place].startswith(starts)}

        return Summary(self._read, make_index)

    def status(self, test_id: str) -> Status | None:
        place = self.index.get(test_id)
        if place is None:
            return None
        return _STATUS_OF[self._part("statuses")[place]]

    def statuses(self, index: Mapping[str, int]) -> Sequence[Status | None]:
        """Its statuses for the tests of an `index`, its own or another run's, in that order."""
        codes = self._part("statuses")
        own = [_STATUS_OF[codes[place]] for place in self.index.values()]
        if index == self.index:
            return own
        by_id = dict(zip(self.index, own, strict=True))
        return [by_id.get(test_id) for test_id in index]

    @property
    def measured(self) -> int:
        """How many of its tests gave figures."""
        return len(self._part("metrics"))

    def label(self, test_id: str) -> str:
        return str(self._part("labels")[self.index[test_id]])

    def reason(self, test_id: str) -> str:
        return str(self._part("reasons").get(test_id, ""))

    def past(self, test_id: str) -> Past | None:
        status = self.status(test_id)
        if status is None:
            return None
        duration = self._part("milliseconds")[self.index[test_id]] / 1000
        metrics: tuple[Metric, ...] = ()
        if figures := self._part("metrics").get(test_id):
            metrics = tuple(Metric(*fields) for fields in json.loads(figures))
        return Past(run=self.info.id, started=self.info.started, status=status, duration=duration, metrics=metrics)


class History:
    """The summaries in a folder. They are filed by the INI's name; `analysis.setup` says which are comparable."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self._paths: dict[str, list[Path]] = {}
        # Most runs have the same tests. Sharing their index saves a report on 30 runs of 50,000 tests 200 MB.
        shared_index = lru_cache(maxsize=2)(_index)
        self._stored = cache(partial(_stored, make_index=shared_index))

    def add(self, run: RunView, failure_kinds: Mapping[str, str] = EMPTY) -> None:
        """Record a run, in place of any earlier record of it."""
        path = self.folder / series(run.info.ini) / f"{file_name(run.info.id)}.jsonl"
        write_atomically(path, Summary.of(run).as_text(failure_kinds))
        self._paths.clear()
        self._stored.cache_clear()

    def runs(self, ini_name: str | None = None, *, before: str | None = None, limit: int = DEPTH) -> Sequence[Summary]:
        """The last `limit` runs of one INI, or of all, oldest first. `before` is a run's id."""
        return list(islice(self.newest_first(ini_name, before=before), limit))[::-1]

    def newest_first(self, ini_name: str | None = None, *, before: str | None = None) -> Iterator[Summary]:
        name = "*" if ini_name is None else series(ini_name)
        if name not in self._paths:
            self._paths[name] = sorted(self.folder.glob(f"{name}/[!.]*.jsonl"), key=lambda path: path.stem)
        for path in reversed(self._paths[name]):
            run = self._stored(path)
            if run and (before is None or run.info.id < before):
                yield run


class Latest(Mapping[str, Past]):
    """Each test's last result from a run in which it did run."""

    def __init__(self, newest_first: Sequence[Summary]) -> None:
        self._runs = newest_first

    def __getitem__(self, test_id: str) -> Past:
        for run in self._runs:
            if run.status(test_id) not in NOT_RUN and (past := run.past(test_id)):
                return past
        raise KeyError(test_id)

    def __iter__(self) -> Iterator[str]:
        ids = dict.fromkeys(test_id for run in self._runs for test_id in run.index)
        return (test_id for test_id in ids if test_id in self)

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
    words = [f"[{result.section}]"]
    if label.strip():
        words.append(label.strip())
    if result.mpi and result.phase != "mpi_install":
        words.append(f"on {result.mpi_title}")
    return " ".join(words)


def _stored(path: Path, make_index: Callable[[str], Mapping[str, int]]) -> Summary | None:
    """None for a file of a later format, or one that was cut short."""
    try:
        with path.open("rb") as file:
            head = json.loads(file.readline())
            whole = head["format"] in (1, FORMAT) and file.tell() + head["size"] == path.stat().st_size
    except (OSError, ValueError, LookupError, TypeError):
        return None
    if not whole:
        return None
    return Summary(partial(_read_part, path), make_index)


def _read_part(path: Path, part: str) -> Any:
    lines_before = list(_PARTS).index(part)
    try:
        with path.open("rb") as file:
            line = next(islice(file, lines_before, None), b"")
        return json.loads(line)
    except (OSError, ValueError) as error:
        raise MttError(f"{path} is damaged ({error}); remove it") from None


def _head(run: RunView) -> dict[str, Any]:
    return {
        "format": FORMAT,
        "info": json.loads(json.dumps(run.info._asdict(), default=dict)),
        "verdict": run.verdict,
        "counts": run.counts(),
        "products": {
            r.id: {
                "section": r.section,
                "phase": r.phase,
                "label": full_label(r),
                "info": dict(r.info),
                "fingerprint": getattr(run.stages.get(r.id), "fingerprint", ""),
            }
            for r in run.results
            if r.phase not in TEST_PHASES
        },
    }


def _milliseconds(run: RunView) -> list[int]:
    return [round(r.duration * 1000) for r in run.results]


def _metrics(run: RunView) -> dict[str, str]:
    """Each test's figures are JSON within JSON, decoded only if asked for. Those against time cannot be compared."""
    encoded = {}
    for result in run.results:
        figures = [(m.name, m.value, m.unit, m.size, m.better) for m in result.metrics if m.time is None]
        if figures:
            encoded[result.id] = _encode(figures)
    return encoded


_PARTS: Mapping[str, Callable[[RunView], Any]] = {
    "head": _head,
    "ids": lambda run: "\n".join(r.id for r in run.results),
    "statuses": lambda run: "".join(_CODE_OF[r.status] for r in run.results),
    "milliseconds": _milliseconds,
    "metrics": _metrics,
    "reasons": lambda run: {r.id: r.reason[:160] for r in run.results if r.reason and r.status != "pass"},
    "labels": lambda run: [full_label(r) for r in run.results],
}
