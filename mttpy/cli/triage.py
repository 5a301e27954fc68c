"""Explain the latest run's failures by the fewest conditions on its axes, each with the telling line of output."""

from __future__ import annotations

import argparse
import json

from mttpy.analysis.lookup import history_of
from mttpy.analysis.report import RunReport
from mttpy.extensions.plugin_hooks import PluginHooks
from mttpy.store.journal import read_run
from mttpy.store.scratch import find_run

from .arguments import add_scratch
from .terminal import STATUS_STYLES, Terminal
from .wording import tally


def configure(parser: argparse.ArgumentParser) -> None:
    add_scratch(parser)
    parser.add_argument("--run", metavar="ID", help="an earlier run")
    parser.add_argument("--json", action="store_true", help="one JSON object for each cause")


def main(args: argparse.Namespace, terminal: Terminal) -> int:
    run = read_run(find_run(args.scratch, args.run))
    report = RunReport(run, history_of(args.scratch, run.info), PluginHooks(args.registry).launchers())
    if args.json:
        terminal.out.writelines(json.dumps(cause.as_json()) + "\n" for cause in report.causes)
        return 0
    terminal.print(f": {tally(run)}", STATUS_STYLES[run.verdict], lead=f"Run {run.info.id} {run.verdict}")
    logs = {result.id: result.log for result in run.results}
    for cause in report.causes:
        example = next((test_id for test_id in cause.ids if report.error_line(test_id) == cause.line), cause.ids[0])
        terminal.print()
        terminal.print(f"  {cause.summary}", "red", lead=f"{len(cause.ids):>6}")
        lead = "such as " if len(cause.ids) > 1 else ""
        terminal.print(f"{'':8}{lead}{example}  {logs[example] or ''}".rstrip(), "dim")
    if not report.causes:
        terminal.print("No failures to explain.")
    return 0
