"""List the results of the latest run."""

from __future__ import annotations

import argparse
import json

from mttpy.api import BLAME_WORDS, FAILURES, human_duration
from mttpy.store.journal import read_run
from mttpy.store.scratch import find_run

from .arguments import add_scratch
from .terminal import STATUS_STYLES, Terminal
from .wording import tally, title


def configure(parser: argparse.ArgumentParser) -> None:
    add_scratch(parser)
    parser.add_argument("--run", metavar="ID", help="an earlier run")
    parser.add_argument("--failed", action="store_true", help="only failures, each with its log")
    parser.add_argument("--json", action="store_true", help="one JSON object on each line")


def main(args: argparse.Namespace, terminal: Terminal) -> int:
    run = read_run(find_run(args.scratch, args.run))
    results = [result for result in run.results if result.status in FAILURES or not args.failed]
    if args.json:
        encode = json.JSONEncoder(check_circular=False).encode
        terminal.out.writelines(encode(result.as_json()) + "\n" for result in results)
        return 0
    terminal.print(f"{'STATUS':<10}{'ID':<12}{'TIME':>12}  NAME", "bold")
    for result in results:
        time = human_duration(result.duration) if result.started else ""
        text = f"{result.id}{time:>12}  {title(result)}"
        if result.reason:
            text += " - " + result.reason.replace("\n", " ")
        if result.blame:
            text += f" ({BLAME_WORDS[result.blame]})"
        terminal.print(text, STATUS_STYLES[result.status], lead=f"{result.status:<10}")
        if args.failed and result.log:
            terminal.print(f"{'':36}{result.log}", "dim")
    why = f" ({run.reason})" if run.state == "interrupted" else ""
    terminal.print(f"{why}: {tally(run)}", STATUS_STYLES[run.verdict], lead=f"Run {run.info.id} {run.verdict}")
    return 0
