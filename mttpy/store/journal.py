"""A run's journal: JSON lines in numbered segments, each with one writer. `docs/journal.md` gives the format."""

from __future__ import annotations

import contextlib
import itertools
import json
import os
import time
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path
from typing import Any, Literal

from mttpy.api import Metric, MttError, Result, RunInfo, RunView, Stage, Try, Window, tail

from .journal_format_1 import upgraded

FORMAT = 2
_RESERVE = 1 << 20
_DEFAULTS = tuple(Result._field_defaults.get(field, ...) for field in Result._fields)
_NESTED = ("metrics", "windows", "tries")
_encode = json.JSONEncoder(separators=(",", ":"), check_circular=False, default=dict).encode

State = Literal["running", "finished", "stopped", "interrupted"]


class Fold:
    """The state of a run after the records so far. Writer and reader share it, so that they cannot disagree."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.info: RunInfo | None = None
        self.results: dict[str, Result] = {}
        self.stages: dict[str, Stage] = {}
        self.state: State = "running"
        self.reason = ""
        self.ended: float | None = None

    def begin_segment(self, shard: bool) -> None:
        self.end("running", "", None)
        if not shard:  # what was cancelled, and what went wrong outside any section, gets another chance
            kept = (result for result in self.results.values() if result.status != "cancelled")
            self.results = {result.id: result for result in kept if result.section != "MTT"}

    def end(self, state: State, reason: str, ended: float | None) -> None:
        self.state = state
        self.reason = reason
        self.ended = ended

    def add_stage(self, stage: Stage) -> None:
        earlier = self.stages.get(stage.id)
        if earlier and (earlier.fingerprint != stage.fingerprint or not stage.fingerprint):
            self.results = {key: result for key, result in self.results.items() if result.node != stage.id}
        self.stages[stage.id] = stage

    def view(self) -> RunView:
        if self.info is None:
            raise MttError(f"{self.folder} holds no journal")
        return RunView(
            info=self.info,
            folder=self.folder,
            results=list(self.results.values()),
            stages=dict(self.stages),
            state=self.state,
            reason=self.reason,
            ended=self.ended,
        )


class Journal:
    """Appends one new segment. A record is in the kernel's hands when its method returns. Not thread-safe."""

    def __init__(self, fold: Fold, info: RunInfo, shard: int | None = None) -> None:
        self.fold = fold
        self._prefix = f"{fold.folder}/"
        self._size = self._synced = 0
        self._synced_at = time.monotonic()
        self._unwritten = b""
        self.problem = ""  # why a record could not be written at first
        fold.folder.mkdir(parents=True, exist_ok=True)
        for number in itertools.count(len(_segments(fold.folder)) + 1):
            self.path = fold.folder / f"journal-{number:03}.jsonl"
            with contextlib.suppress(FileExistsError):
                self._fd = os.open(self.path, os.O_WRONLY | os.O_CREAT | os.O_EXCL | os.O_APPEND, 0o666)
                break
        # Given back when the disk fills, so that the run can still say how it ended.
        self._reserve = self.path.with_suffix(".reserve")
        with contextlib.suppress(OSError), open(self._reserve, "wb") as reserve:
            os.posix_fallocate(reserve.fileno(), 0, _RESERVE)
        fold.begin_segment(shard is not None)
        fold.info = info
        self._append(
            {"event": "segment", "format": FORMAT, "time": time.time(), "shard": shard},
            {"event": "run", **info._asdict()},
        )

    def add_info(self, info: RunInfo) -> None:
        self.fold.info = info
        self._append({"event": "run", **info._asdict()})

    def add_stage(self, stage: Stage) -> None:
        self.fold.add_stage(stage)
        self._append({"event": "stage", **stage._asdict()})

    def add_result(self, result: Result) -> None:
        self.fold.results[result.id] = result
        record: dict[str, Any] = {"event": "result"}
        for field, value, default in zip(Result._fields, result, _DEFAULTS, strict=True):
            if value != default:
                record[field] = value
        if result.metrics or result.windows or result.tries:
            nested = result.as_json()
            record.update({field: nested[field] for field in _NESTED if field in record})
        self._append(_with_paths(record, lambda path: path.removeprefix(self._prefix)))

    def end(self, state: State, reason: str) -> None:
        self.fold.end(state, reason, time.time())
        self._append({"event": "end", "state": state, "reason": reason, "time": self.fold.ended})

    def sync(self, older_than: float = 0) -> None:
        """Put what was written beyond the reach of a power loss, unless that was just done. From any thread."""
        if self._synced != (size := self._size) and time.monotonic() - self._synced_at >= older_than:
            self._synced_at = time.monotonic()
            with contextlib.suppress(OSError):
                os.fdatasync(self._fd)
                self._synced = size

    def close(self) -> None:
        self._reserve.unlink(missing_ok=True)
        self._append()
        self.sync()
        os.close(self._fd)

    def _append(self, *records: Mapping[str, Any]) -> None:
        """What cannot be written is kept, and tried again with the next record."""
        self._unwritten += "".join([_encode(record) + "\n" for record in records]).encode()
        for _ in range(2):
            try:
                while self._unwritten:
                    written = os.write(self._fd, self._unwritten)
                    self._unwritten = self._unwritten[written:]
                    self._size += written
                return
            except OSError as error:
                self.problem = f"cannot write {self.path}: {error.strerror}"
                with contextlib.suppress(OSError):
                    self._reserve.unlink()


def read_fold(folder: Path) -> Fold:
    reader = _Reader(folder)
    for path, number, record in _records(folder):
        try:
            reader.apply(record)
        except (KeyError, TypeError, AttributeError) as error:
            raise MttError(f"{path}:{number}: this is not a journal record ({error})") from None
    return reader.fold


def read_run(folder: Path) -> RunView:
    return read_fold(folder).view()


def read_info(folder: Path) -> RunInfo | None:
    """A run's header, without reading its results."""
    found = (record for _, _, record in _records(folder) if record.get("event") == "run")
    return next((_info(record) for record in found), None)


def has_ended(folder: Path) -> bool:
    """Did the run finish or stop by its own decision? Reads only the last record."""
    last = tail(_segments(folder)[-1], 4096).rstrip("\n").rpartition("\n")[2]
    return last.startswith('{"event":"end"') and '"state":"interrupted"' not in last and last.endswith("}")


class _Reader:
    def __init__(self, folder: Path) -> None:
        self.fold = Fold(folder)
        self._prefix = f"{folder}/"
        self._format = FORMAT  # of the segment that is being read
        self._shared: dict[str, str] = {}  # results repeat the same few words, which are then held once

    def apply(self, record: dict[str, Any]) -> None:
        fold = self.fold
        event = record.pop("event")
        if event == "result":
            result = self._result(record)
            if self._format == 1:
                result = upgraded(result, fold.results.get(result.id))
            fold.results[result.id] = result
        elif event == "stage":
            fold.add_stage(Stage(**{**record, "parents": tuple(record["parents"])}))
        elif event == "run":
            fold.info = _info(record)
        elif event == "end":
            fold.end(record["state"], record["reason"], record["time"])
        elif event == "segment":
            if record["format"] > FORMAT:
                raise MttError(f"{fold.folder} was written by a later mttpy (journal format {record['format']})")
            self._format = record["format"]
            fold.begin_segment(record["shard"] is not None)

    def _result(self, record: dict[str, Any]) -> Result:
        record = _with_paths(record, self._absolute)
        for field in ("phase", "section", "status", "node", "mpi", "name", "executable"):
            if field in record:
                record[field] = self._shared.setdefault(record[field], record[field])
        for field in ("attempts", "notes"):
            if field in record:
                record[field] = tuple(record[field])
        if "metrics" in record:
            record["metrics"] = _metrics(record)
        if "windows" in record:
            record["windows"] = tuple(Window(**window) for window in record["windows"])
        if "tries" in record:
            record["tries"] = tuple(Try(**{**each, "metrics": _metrics(each)}) for each in record["tries"])
        return Result(**record)

    def _absolute(self, path: str) -> str:
        if path.startswith("/"):
            return path
        return self._prefix + path


def _metrics(record: Mapping[str, Any]) -> tuple[Metric, ...]:
    return tuple(Metric(**metric) for metric in record["metrics"])


def _info(record: Mapping[str, Any]) -> RunInfo:
    info = RunInfo(**{name: value for name, value in record.items() if name in RunInfo._fields})
    return info._replace(arguments=tuple(info.arguments), overrides=tuple(info.overrides))


def _with_paths(record: dict[str, Any], convert: Callable[[str], str]) -> dict[str, Any]:
    """Paths inside the run's folder are stored relative to it, so that the folder can be moved."""
    if "log" in record:
        record["log"] = convert(record["log"])
    if "attempts" in record:
        record["attempts"] = [convert(path) for path in record["attempts"]]
    if "files" in record:
        record["files"] = {label: convert(path) for label, path in record["files"].items()}
    for each in record.get("tries", ()):
        each["log"] = each["log"] and convert(each["log"])
    return record


def _segments(folder: Path) -> list[Path]:
    return sorted(folder.glob("journal-*.jsonl"), key=lambda path: (len(path.name), path.name))


def _records(folder: Path) -> Iterator[tuple[Path, int, dict[str, Any]]]:
    """A line torn by a kill or a power loss is passed over: what it held is simply run again."""
    decode = json.JSONDecoder().decode
    for path in _segments(folder):
        with path.open(encoding="ascii", errors="replace") as file:
            for number, line in enumerate(file, 1):
                try:
                    record = decode(line)
                except ValueError:
                    continue
                if isinstance(record, dict):
                    yield path, number, record
