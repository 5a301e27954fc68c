"""Run a pytest suite under the launcher, each node id as a test. It passes only if it fails on no rank."""

from __future__ import annotations

import os
import re
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import Literal, NamedTuple
from urllib.parse import quote

from mttpy.api import (
    FAILURES,
    Built,
    Case,
    Findings,
    Keys,
    Result,
    Scope,
    Status,
    Step,
    Subtest,
    Words,
    hookimpl,
    key,
    write_atomically,
)

from ..analyze.logs import CUT, was_cut
from ..analyze.subtests import SubtestKeys, collect
from .own_runner import as_argv, ask, printed_lines

_PLUGIN = Path(__file__).parent / "templates" / "mttpy_ranks.py"
_PYTEST = ("-m", "pytest", "-p", "mttpy_ranks")
_RECORD = re.compile(r"mttpy: rank (\d+) (\w+)\t([^\t]*)\t([^\t]*)\t\.")
_WORST_FIRST: Sequence[Status] = ("fail", "error", "xfail", "xpass", "pass", "skip")


class PytestKeys(Keys):
    pytest_python: str = key("The Python that has pytest and what the suite imports.", default="python3")
    pytest_in: Words = key("Folders, files or node ids. By default, what pytest finds by itself.", default=())
    pytest_arguments: Words = key("More options for pytest, such as `-m 'not slow'`.", default=())
    pytest_launch: Literal["test", "file"] = key(
        "What each launch runs. With `file`, node ids are sub-results.", default="test"
    )


class Record(NamedTuple):
    """A line of the plugin `mttpy_ranks`."""

    rank: int
    outcome: str
    nodeid: str
    reason: str


@hookimpl
def mtt_test_specify(scope: Scope, keys: PytestKeys, built: Built) -> Sequence[Case]:
    env = {"PYTHONPATH": _path_with_plugin(scope)}
    arguments = (*_PYTEST, *keys.pytest_arguments)
    listing = (keys.pytest_python, *arguments, "--collect-only", "-qq", *keys.pytest_in)
    records = _records(ask(scope, "pytest", listing, built.root / scope.get("wdir").strip(), env).split("\n"))
    nodeids = [record.nodeid for record in records if record.outcome == "listed"]
    cases = []
    for name, own in _launches(keys, nodeids).items():
        # Encoded, since an `exec` cannot quote every character of a node id.
        chosen = [f"--mttpy-only={quote(part, safe='/:[]')}" for part in _parts(keys, name)]
        judge = partial(_judge, name, own)
        words = as_argv([*arguments, name.partition("::")[0], *chosen])
        cases.append(Case(keys.pytest_python, name=name, identity=name, arguments=words, env=env, judge=judge))
    return cases


def _path_with_plugin(scope: Scope) -> str:
    """Other hosts are sure to see the scratch, but not mttpy's installation."""
    context = scope.context
    copy = context.scratch / "tmp" / "pytest" / _PLUGIN.name
    if not context.dry:
        write_atomically(copy, _PLUGIN.read_bytes())
    folders = (context.env.get("PYTHONPATH"), str(copy.parent), str(_PLUGIN.parent))
    return os.pathsep.join(filter(None, folders))


def _launches(keys: PytestKeys, nodeids: Sequence[str]) -> Mapping[str, list[str]]:
    """The node ids of each launch, by its name."""
    if keys.pytest_launch == "test":
        return {nodeid: [nodeid] for nodeid in nodeids}
    by_file = defaultdict(list)
    for nodeid in nodeids:
        by_file[nodeid.partition("::")[0]].append(nodeid)
    return by_file


def _parts(keys: PytestKeys, name: str) -> list[str]:
    """The test or file, or the parts of it that were asked for."""
    asked = [each.removeprefix("./") for each in keys.pytest_in]
    if any(Path(name).is_relative_to(each) for each in asked):
        return [name]
    return [each for each in asked if each.startswith(f"{name}::")] or [name]


def _records(lines: Iterable[str]) -> list[Record]:
    """Each once."""
    found = filter(None, map(_RECORD.search, lines))
    records = (Record(rank=int(each[1]), outcome=each[2], nodeid=each[3], reason=each[4]) for each in found)
    return list(dict.fromkeys(records))


def _judge(name: str, listed: Sequence[str], step: Step, result: Result) -> Findings:
    """The ranks may find other tests in a file than were listed, as when it skips itself on a single rank."""
    records = _records(printed_lines(result))
    if any(record.outcome == "alone" for record in records):
        return Findings("error", "each rank ran alone: mpi4py uses another MPI than the launcher's", cause="wrong_mpi")
    if was_cut(step):
        return CUT
    ranks = {record.rank for record in records}
    by_test = defaultdict[str, dict[int, Record]](dict)
    for record in sorted(records, key=lambda record: record.outcome in FAILURES):  # none is overwritten by a pass
        if record.nodeid and record.outcome != "listed":
            by_test[record.nodeid][record.rank] = record
    file = name.partition("::")[0]
    if file != name or set(by_test or listed) == {file}:
        return _of_one_test(name, by_test[file] | by_test[name], ranks, result)
    nodeids = list(dict.fromkeys([*(each.nodeid for each in records if each.outcome == "listed"), *by_test]))
    if not nodeids or ranks != {record.rank for record in records if record.outcome == "ended"}:
        nodeids = list(dict.fromkeys([*listed, *nodeids]))
    return collect(step, SubtestKeys(), result, [_over_ranks(each, by_test[each], ranks) for each in nodeids])


def _of_one_test(nodeid: str, records: Mapping[int, Record], ranks: set[int], result: Result) -> Findings:
    test = _over_ranks(nodeid, records, ranks)
    has_failed = any(record.outcome in FAILURES for record in records.values())
    if result.status == "fail" and not has_failed:
        return Findings()  # a crash, which the exit status describes best
    return Findings(test.status, test.reason)


def _over_ranks(nodeid: str, records: Mapping[int, Record], ranks: set[int]) -> Subtest:
    """The worst outcome. If the ranks differ, its reason says how."""
    by_outcome = defaultdict(list)
    for rank in sorted(records):
        by_outcome[records[rank].outcome].append(rank)
    statuses = [status for status in _WORST_FIRST if status in by_outcome]
    if not statuses:
        return Subtest(nodeid, "error", "no rank gave its outcome")
    status = statuses[0]
    reason = records[by_outcome[status][0]].reason
    parts = [f"{each} on {_named(by_outcome[each])}" for each in statuses]
    if silent := sorted(ranks.difference(records)):
        parts.append(f"no outcome on {_named(silent)}")
        if status not in FAILURES:
            status = "error"
    if len(parts) > 1:
        reason = f"{', '.join(parts)}: {reason}".removesuffix(": ")
    return Subtest(nodeid, status, reason)


def _named(ranks: Sequence[int]) -> str:
    if len(ranks) == 1:
        return f"rank {ranks[0]}"
    if len(ranks) > 8:
        return f"{len(ranks)} ranks from {ranks[0]} to {ranks[-1]}"
    return f"ranks {' '.join(map(str, ranks))}"
