"""Show one test over time. With no test, list the runs."""

import argparse
import json
import math
import re
import time
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

from mttpy.analysis.compare import changes
from mttpy.analysis.lookup import history_of, known_runs
from mttpy.analysis.repeats import Trend, rate_in, repeated_tests, telling_repeat
from mttpy.analysis.setup import Setup
from mttpy.api import ConfigError, Metric, did_you_mean, human_duration, one_line
from mttpy.store.history import History, Summary, series
from mttpy.store.journal import read_run
from mttpy.store.scratch import runs

from .arguments import add_scratch
from .terminal import STATUS_STYLES, Terminal

_TOLD_IN_FULL = 3
_MARKS = {None: " ", "pass": ".", "fail": "F", "timeout": "T", "error": "E", "flaky": "~", "xfail": "x", "xpass": "X"}


class _Test(NamedTuple):
    ids: Sequence[str]  # one for each repeat
    label: str
    runs: Sequence[Summary]  # the recent runs of its set-up

    @property
    def id(self) -> str:
        return self.ids[0]

    def id_in(self, run: Summary) -> str:
        return telling_repeat(run, self.ids)


def configure(parser: argparse.ArgumentParser) -> None:
    add_scratch(parser)
    add = parser.add_argument
    add("test", nargs="*", metavar="TEST", help="an id, or words from a test's name and axes, as: put np=2")
    add("--history", type=Path, metavar="DIR", help="the history folder, if not the one that the last run used")
    add("--last", type=int, default=30, metavar="N", help="how many runs of each set-up (default: %(default)s)")
    add("--rebuild", action="store_true", help="first write the history anew from the scratch's journals")
    add("--json", action="store_true", help="one JSON object for each run and test")


def main(args: argparse.Namespace, terminal: Terminal) -> int:
    if args.rebuild:
        for folder, info in runs(args.scratch.absolute()):
            history_of(args.scratch, info, args.history).add(read_run(folder))
    groups = _by_setup(known_runs(args.scratch, args.history), history_of(args.scratch, None, args.history))
    recent = [each[-max(1, args.last) :] for each in groups]
    if not args.test:
        every_run = [run for each in recent for run in each]
        _list_runs(sorted(every_run, key=lambda run: run.info.id), args.json, terminal)
        return 0
    tests = sorted(_matching(recent, " ".join(args.test)), key=lambda test: test.label)
    if args.json:
        for test in tests:
            records = (_record(run, test) for run in test.runs if test.id_in(run) in run.index)
            terminal.out.writelines(json.dumps(record) + "\n" for record in records)
    elif len(tests) <= _TOLD_IN_FULL:
        for test in tests:
            _tell(test, terminal)
    else:
        for test in tests:
            marks = "".join(_MARKS.get(run.status(test.id_in(run)), "-") for run in test.runs)
            terminal.print(f"{test.id}  {marks}  {test.label}")
        terminal.print("Oldest first: . pass, F fail, T timeout, E error, ~ flaky, x xfail, X xpass, - not run", "dim")
    return 0


def _by_setup(known: Sequence[Summary], history: History) -> list[list[Summary]]:
    """The runs in groups, each oldest first."""
    groups: dict[Setup, list[Summary]] = {}
    for run in reversed(known):
        of_its_name = (each for each in groups if series(each.info.ini) == series(run.info.ini))
        setup = next((each for each in of_its_name if each.comparable(run) is run), None)
        groups.setdefault(setup or Setup(history, run.info), []).insert(0, run)
    return list(groups.values())


def _matching(recent: Sequence[Sequence[Summary]], query: str) -> list[_Test]:
    """The tests that fit best: by id, else by whole words, else by parts of words."""
    tests = []
    for own_runs in recent:
        last_seen = {test_id: run for run in own_runs for test_id in run.index}
        for test in repeated_tests(own_runs):
            tests.append(_Test(test.ids, one_line(test.name), own_runs))
            for test_id in test.ids:
                del last_seen[test_id]
        tests += [_Test([test_id], one_line(run.label(test_id)), own_runs) for test_id, run in last_seen.items()]
    words = set(query.lower().split())
    found = []
    if len(query) >= 6:
        found = [test for test in tests if any(test_id.startswith(query) for test_id in test.ids)]
    if not found:
        found = [test for test in tests if words <= _whole_words(test.label.lower())]
    if not found:
        found = [test for test in tests if all(word in test.label.lower() for word in words)]
    if not found:
        hint = did_you_mean(query, {word for test in tests for word in test.label.split()})
        raise ConfigError(f"no test in the history matches '{query}'{hint}")
    return found


def _whole_words(label: str) -> set[str]:
    """Both `np=2` and its two halves are words."""
    return {*label.split(), *re.split(r"[ =\]]", label)}


def _record(run: Summary, test: _Test) -> dict[str, Any]:
    test_id = test.id_in(run)
    past = run.past(test_id)
    assert past
    metrics = [each.as_json() for each in past.metrics if math.isfinite(each.value)]
    record = {"id": test.id, "label": test.label, **past._asdict(), "reason": run.reason(test_id), "metrics": metrics}
    if len(test.ids) > 1:
        record["rate"] = rate_in(run, test.ids)._asdict()
    return record


def _tell(test: _Test, terminal: Terminal) -> None:
    """Where the status changes, or the rate of a repeated test, what changed between the two runs is shown."""
    info = test.runs[-1].info
    setup = " ".join([info.ini, *info.overrides, "on", info.partition or info.host])
    terminal.print(f"{test.id}  {test.label}  ({one_line(setup)})", "bold")
    previous: Summary | None = None
    trend = Trend()
    for run in test.runs:
        test_id = test.id_in(run)
        past = run.past(test_id)
        if past is None:
            continue
        said = one_line(run.reason(test_id)) or _figures(past.metrics)
        if len(test.ids) > 1:
            rate = rate_in(run, test.ids)
            has_changed = trend.news(rate) in ("new_failures", "fixed")
            trend = trend.after(rate)
            said = f"{rate} failed  {said}"
        else:
            has_changed = previous is not None and previous.status(test_id) != past.status
        if previous and has_changed:
            for change in changes(previous, run)[:5]:
                terminal.print(f"{'':12}changed: {change}", "dim")
        text = f"{_date(past.started)}  {past.run}{human_duration(past.duration):>13}  {said}".rstrip()
        terminal.print(text, STATUS_STYLES[past.status], lead=f"  {past.status:<10}")
        previous = run


def _figures(metrics: Sequence[Metric]) -> str:
    """The first and the last, which of a curve are its two ends."""
    ends = dict.fromkeys((*metrics[:1], *metrics[-1:]))
    return ", ".join(map(_figure, ends))


def _figure(metric: Metric) -> str:
    name = metric.name
    if metric.size is not None:
        name += f" at {metric.size}"
    return f"{name}: {metric.value:g} {metric.unit}".strip()


def _list_runs(summaries: Sequence[Summary], as_json: bool, terminal: Terminal) -> None:
    for run in summaries:
        info = run.info
        if as_json:
            record = {"run": info.id, "started": info.started, "ini": info.ini, "verdict": run.verdict}
            terminal.out.write(json.dumps({**record, "counts": run.counts}) + "\n")
            continue
        counts = ", ".join(f"{count} {status}" for status, count in run.counts.items())
        text = f"{_date(info.started)}  {info.id}  {Path(info.ini).name}  {counts}"
        terminal.print(text, STATUS_STYLES[run.verdict], lead=f"{run.verdict:<12}")


def _date(seconds: float) -> str:
    return time.strftime("%Y-%m-%d %H:%M", time.localtime(seconds))
