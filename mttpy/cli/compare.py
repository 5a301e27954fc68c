"""Show what changed between two runs: verdicts, commits, configuration, environment and hosts."""

from __future__ import annotations

import argparse
import json
from pathlib import Path

from mttpy.analysis.compare import compare
from mttpy.analysis.lineage import is_same_file
from mttpy.analysis.lookup import history_of, known_runs, named_run
from mttpy.analysis.setup import Setup
from mttpy.api import ConfigError, one_line
from mttpy.store.history import Summary, series
from mttpy.store.scratch import runs

from .arguments import add_scratch
from .terminal import Terminal

_LISTED = 20
_GROUPS = {"new_failures": "red", "fixed": "green", "still_failing": "yellow", "added": "cyan", "missing": "yellow"}


def configure(parser: argparse.ArgumentParser) -> None:
    add_scratch(parser)
    add = parser.add_argument
    add("runs", nargs="*", metavar="RUN", help="a run's id or a scratch folder; by default the last two runs")
    add("--history", type=Path, metavar="DIR", help="the history folder, if not the one that the run used")
    add("--all", action="store_true", help=f"list more than {_LISTED} tests in each group")
    add("--json", action="store_true", help="one JSON object")


def main(args: argparse.Namespace, terminal: Terminal) -> int:
    before, after = _chosen(args)
    news = compare([before], after)
    if args.json:
        terminal.out.write(json.dumps(news.as_json()) + "\n")
        return 0
    runs_named = f"{news.before} ({before.verdict}) → {news.after} ({after.verdict})"
    terminal.print(f"{runs_named}: {news.tally() or 'the same results'}", "bold")
    rates = {rate.id: rate for rate in news.rates}
    for group, style in _GROUPS.items():
        ids = getattr(news, group)
        if not ids:
            continue
        terminal.print(f"\n{group.replace('_', ' ').capitalize()} ({len(ids)})", style)
        shown = ids if args.all else ids[:_LISTED]
        run = before if group == "missing" else after
        for test_id in sorted(shown, key=run.label):
            text = str(rates.get(test_id) or run.label(test_id))
            if reason := after.reason(test_id):
                text += f" - {reason}"
            terminal.print(f"  {test_id}  {one_line(text)}")
        if len(shown) < len(ids):
            terminal.print(f"  and {len(ids) - len(shown)} more (--all lists them)", "dim")
    undecided = [rate for rate in news.rates if not rate.after.failed and rate.id not in news.fixed]
    if undecided:
        terminal.print(f"\nPassed, but too few times to count as fixed ({len(undecided)})", "yellow")
    for rate in undecided:
        terminal.print(f"  {rate.id}  {rate}")
    if news.changes:
        terminal.print("\nWhat changed", "bold")
    else:
        terminal.print("\nThe same commits, configuration and hosts.", "bold")
    for change in news.changes:
        terminal.print(f"  {change}")
    return 0


def _chosen(args: argparse.Namespace) -> tuple[Summary, Summary]:
    if len(args.runs) > 2:
        raise ConfigError("name at most two runs")
    named = [named_run(name, args.scratch, args.history) for name in args.runs]
    if len(named) == 2:
        return named[0], named[1]
    known = known_runs(args.scratch, args.history)
    # Other jobs may have added later runs to a shared history.
    own = next((info.id for _, info in runs(args.scratch.absolute())), known[-1].info.id)
    after = next(run for run in known if run.info.id == own)
    if named:
        return named[0], after
    earlier = [run for run in known if run.info.id < own and series(run.info.ini) == series(after.info.ini)]
    earlier = [run for run in earlier if is_same_file(run.info, after.info)]
    if not earlier:
        raise ConfigError(f"run {own} is the first of {Path(after.info.ini).name}: there is nothing to compare it with")
    setup = Setup(history_of(args.scratch, after.info, args.history), after.info)
    # The first run of a set-up is set against the file's last, which shows what makes it another.
    alike = (run for run in reversed(earlier) if setup.comparable(run) is run)
    return next(alike, earlier[-1]), after
