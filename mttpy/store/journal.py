"""A run's journal: JSON lines in numbered segments, each with one writer. `docs/journal.md` gives the format."""

from __future__ import annotations

import contextlib
import itertools
import json
import math
import os
import re
import time
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path
from typing import Any, Literal

from mttpy.api import STATUSES, Metric, MttError, Result, RunInfo, RunView, Stage, Try, Window, digest, tail

from .journal_format_1 import upgraded
from .writers import has_live_writer

FORMAT = 2
_RESERVE = 1 << 20
_DEFAULTS = tuple(Result._field_defaults.get(field, ...) for field in Result._fields)
_NESTED = ("metrics", "windows", "tries")
_SEQUENCES = frozenset(("attempts", "notes", "metrics", "windows", "tries"))
_RECORD_START = re.compile(r'\{"event":')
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
        self.damage = ""  # the first place where the journal could not be read
        self.last_active = 0.0  # the time in the last record that was read with one
        self._subresults: dict[str, set[str]] = {}  # by parent
        self._of_open_try: dict[str, set[str]] = {}  # those whose parent has not been recorded since

    def begin_segment(self, shard: bool) -> None:
        self.end("running", "", None)
        self._of_open_try.clear()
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

    def add_result(self, result: Result) -> None:
        """A test has only the sub-results of its last try, which are recorded just before it."""
        if result.parent:
            self._subresults.setdefault(result.parent, set()).add(result.id)
            self._of_open_try.setdefault(result.parent, set()).add(result.id)
        elif result.id in self._subresults:
            current = self._of_open_try.pop(result.id, set())
            earlier = self.results.get(result.id)
            if not earlier or earlier.started != result.started:  # else its retry never took place
                for gone in self._subresults[result.id] - current:
                    self.results.pop(gone, None)
        self.results[result.id] = result

    def view(self) -> RunView:
        if self.info is None:
            raise MttError(f"{self.folder} holds no journal")
        results = list(self.results.values())
        stages = dict(self.stages)
        if self.damage:
            results.append(_damage_result(self.damage))
            for result in results:  # a stage's record may be what was lost
                stages.setdefault(result.node, Stage(id=result.node, section=result.section))
        return RunView(
            info=self.info,
            folder=self.folder,
            results=results,
            stages=stages,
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
        self._count = 0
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
        result = _finite(result)
        self.fold.add_result(result)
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
        self._append(
            {"event": "end", "state": state, "reason": reason, "time": self.fold.ended, "records": self._count}
        )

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
        self._count += len(records)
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
    fold = reader.fold
    for path, number, record in _records(folder):
        try:
            if record is None:
                raise ValueError("it is not JSON")
            reader.apply(record)
        except (KeyError, TypeError, AttributeError, ValueError) as error:
            fold.damage = fold.damage or f"{path}:{number}: the journal is damaged ({error})"
    if fold.damage and not fold.info:
        fold.info = RunInfo(id=folder.name, started=0, ini="")
    return fold


def read_run(folder: Path) -> RunView:
    """A run that has not ended, and that no process works on, is `interrupted` and has no time in `ended`."""
    is_alive = has_live_writer(folder)  # first, because it may end while it is being read
    fold = read_fold(folder)
    if fold.state == "running" and not is_alive:
        fold.end("interrupted", "no process is working on it", None)
    return fold.view()


def read_info(folder: Path) -> RunInfo | None:
    """A run's header, without reading its results."""
    for _, _, record in _records(folder):
        if record and record.get("event") == "run":
            with contextlib.suppress(TypeError):
                return _info(record)
    return read_fold(folder).info  # a run whose header is damaged must not give way to the one before it


def has_ended(folder: Path) -> bool:
    """Did the run finish or stop by its own decision? Reads only the last record."""
    last = tail(_segments(folder)[-1], 4096).rstrip("\n").rpartition("\n")[2]
    return last.startswith('{"event":"end"') and '"state":"interrupted"' not in last and last.endswith("}")


class _Reader:
    def __init__(self, folder: Path) -> None:
        self.fold = Fold(folder)
        self._prefix = f"{folder}/"
        self._format = FORMAT  # of the segment that is being read
        self._count = 0  # of its records so far
        self._shared: dict[str, str] = {}  # results repeat the same few words, which are then held once
        self._layouts: dict[tuple[tuple[str, int], ...], Mapping[str, int]] = {}  # and so do their hosts

    def apply(self, record: dict[str, Any]) -> None:
        fold = self.fold
        event = record.pop("event")
        self._count += 1
        if event == "result":
            result = _finite(self._result(record))
            if self._format == 1:
                fold.results[result.id] = upgraded(result, fold.results.get(result.id))
            else:
                fold.add_result(result)
            fold.last_active = max(fold.last_active, result.started + result.duration)
        elif event == "stage":
            fold.add_stage(Stage(**{**record, "parents": tuple(record["parents"])}))
        elif event == "run":
            fold.info = _info(record)
        elif event == "end":
            fold.end(record["state"], record["reason"], record["time"])
            fold.last_active = record["time"]
            if record.get("records", 0) >= self._count:
                raise ValueError("records are missing before it")
        elif event == "segment":
            if record["format"] > FORMAT:
                raise MttError(f"{fold.folder} was written by a later mttpy (journal format {record['format']})")
            self._format = record["format"]
            self._count = 1
            fold.last_active = record["time"]
            fold.begin_segment(record["shard"] is not None)

    def _result(self, record: dict[str, Any]) -> Result:
        if record["status"] not in STATUSES:
            raise ValueError(f"there is no status {record['status']!r}")
        record = _with_paths(record, self._absolute)
        if hosts := record.get("hosts"):
            record["hosts"] = self._layouts.setdefault(tuple(hosts.items()), hosts)
        for field in ("phase", "section", "status", "node", "mpi", "name", "executable"):
            if field in record:
                record[field] = self._shared.setdefault(record[field], record[field])
        if _SEQUENCES.isdisjoint(record):  # as for most results
            return Result(**record)
        for field in ("attempts", "notes"):
            record[field] = tuple(record.get(field, ()))
        record["metrics"] = _metrics(record)
        record["windows"] = tuple(Window(**window) for window in record.get("windows", ()))
        record["tries"] = tuple(Try(**{**each, "metrics": _metrics(each)}) for each in record.get("tries", ()))
        return Result(**record)

    def _absolute(self, path: str) -> str:
        if path.startswith("/"):
            return path
        return self._prefix + path


def _damage_result(damage: str) -> Result:
    """What was lost may have been a failure, so the run has not passed."""
    identity = digest("MTT", "journal")
    return Result(
        id=identity,
        phase="step",
        section="MTT",
        name="journal",
        status="error",
        reason=damage,
        node=identity,
        cause="cannot_run",
    )


def _finite(result: Result) -> Result:
    """Without NaN and infinity, which JSON cannot hold. Every report and the history are made from this."""
    if not math.isfinite(result.duration):
        result = result._replace(duration=0.0)
    if not (result.metrics or result.tries or result.windows):
        return result
    return result._replace(
        metrics=_finite_metrics(result.metrics),
        tries=tuple(each._replace(metrics=_finite_metrics(each.metrics)) for each in result.tries),
        windows=tuple(each for each in result.windows if math.isfinite(each.end - each.start)),
    )


def _finite_metrics(metrics: tuple[Metric, ...]) -> tuple[Metric, ...]:
    return tuple(each for each in metrics if math.isfinite(each.value + (each.size or 0) + (each.time or 0)))


def _metrics(record: Mapping[str, Any]) -> tuple[Metric, ...]:
    return tuple(Metric(**metric) for metric in record.get("metrics", ()))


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


def _records(folder: Path) -> Iterator[tuple[Path, int, dict[str, Any] | None]]:
    """None for a damaged line. A last line that a kill or a power loss tore is passed over, and its work done again."""
    decoder = json.JSONDecoder()
    for path in _segments(folder):
        with path.open(encoding="ascii", errors="replace", newline="\n") as file:
            for number, line in enumerate(file, 1):
                try:
                    record = decoder.decode(line)
                except ValueError:
                    record = None
                if isinstance(record, dict) and line.isascii():
                    yield path, number, record
                elif line.endswith("\n") and line.strip():
                    yield path, number, None
                    for start in _RECORD_START.finditer(line):  # the damage may have taken only a line's end
                        with contextlib.suppress(ValueError):
                            yield path, number, decoder.raw_decode(line, start.start())[0]
