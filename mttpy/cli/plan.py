"""Show the graph, each section's axes and count, and the exact commands. Changes nothing and sends nothing."""

from __future__ import annotations

import argparse
import json
from collections.abc import Sequence

from mttpy import engine
from mttpy.api import TEST_PHASES, Result
from mttpy.plan.preview import PlannedJob, PlannedStage

from . import arguments
from .progress import Progress
from .terminal import Terminal

_VALUES_SHOWN = 8


def configure(parser: argparse.ArgumentParser) -> None:
    parser.usage = "mttpy plan -f FILE [options] [key=value ...]"
    arguments.add_files(parser)
    arguments.add_run_flags(parser)
    parser.add_argument("--json", action="store_true", help="one JSON object for each stage and test")
    parser.add_argument("-v", "--verbose", action="store_true", help="show every script whole")


def main(args: argparse.Namespace, terminal: Terminal) -> int:
    for name in arguments.files(args):
        stages = engine.plan(name, arguments.options(args), Progress(terminal, 0))
        if args.json:
            _print_json(stages, terminal)
        else:
            _print_text(stages, terminal, args.verbose)
    return 0


def _print_json(stages: Sequence[PlannedStage], terminal: Terminal) -> None:
    encode = json.JSONEncoder(default=dict, check_circular=False).encode
    for stage in stages:
        record = {"type": "stage", **stage._asdict(), "count": len(stage.jobs), "axes": stage.axes()}
        del record["jobs"]
        terminal.out.write(encode(record) + "\n")
        for job, command in stage.jobs:
            test = {"type": "test", **job._asdict(), "phase": stage.phase, "stage": stage.id, "command": command}
            del test["need"]
            terminal.out.write(encode(test) + "\n")


def _print_text(stages: Sequence[PlannedStage], terminal: Terminal, whole: bool) -> None:
    numbers = {stage.id: number for number, stage in enumerate(stages, 1)}
    for number, stage in enumerate(stages, 1):
        facts = [f"{axis}={value}" for axis, value in stage.params.items()]
        if stage.mpi and stage.phase != "mpi_install":
            facts.append(f"on {stage.mpi}")
        if stage.after:
            facts.append("after " + ", ".join(str(numbers[each]) for each in stage.after))
        terminal.print(f"  {'; '.join(facts)}".rstrip(), "bold", lead=f"{number}. [{stage.section}]")
        if stage.note:
            terminal.print(f"   not run: {stage.note}", "yellow")
        if stage.module:
            for key, text in {"module": stage.module, **stage.settings}.items():
                if "\n" in text:
                    text = _indented(text)
                terminal.print(f"   {key} = {text}")
        if stage.phase in TEST_PHASES and not stage.note:
            _print_jobs(stage, terminal, whole)
    total = _launches(sum(len(stage.jobs) for stage in stages))
    waiting = sum(stage.deferred for stage in stages)
    if waiting:
        total += f" known; {waiting} section(s) wait for a build"
    terminal.print(total, "bold")


def _print_jobs(stage: PlannedStage, terminal: Terminal, whole: bool) -> None:
    """Of a script, only the first is shown whole; the others show the lines in which they differ from it."""
    if stage.deferred:
        terminal.print(
            "   its build is not there yet: it may hold more tests, and paths in {} will be known then", "yellow"
        )
    if stage.phase == "test_run" and (stage.jobs or not stage.deferred):
        terminal.print(f"   {_launches(len(stage.jobs))}")
    for axis, values in stage.axes().items():
        shown = " | ".join(value or "(none)" for value in values[:_VALUES_SHOWN])
        if len(values) > _VALUES_SHOWN:
            shown += f" | ... ({len(values)} values)"
        terminal.print(f"   axis {axis}: {shown}", "cyan")
    first: set[str] = set()
    for planned in stage.jobs:
        if "\n" not in planned.command:
            terminal.print(f"   {planned.job.id}  {planned.command}")
            continue
        lines = planned.command.split("\n")
        heading = f"   {planned.job.id}  {_label(planned)}"
        if first:
            differing = "\n".join(line for line in lines if line not in first)
            terminal.print(f"{heading}, differs in:{_indented(differing)}")
        else:
            terminal.print(f"{heading}:{_indented(planned.command)}")
            if not whole:
                first = set(lines)


def _launches(count: int) -> str:
    return "1 launch" if count == 1 else f"{count} launches"


def _label(planned: PlannedJob) -> str:
    job = planned.job
    result = Result(
        id=job.id,
        phase="test_run",
        section=job.section,
        name=job.name,
        status="skip",
        np=job.np,
        argv=job.argv,
        params=job.params,
    )
    return result.label


def _indented(text: str) -> str:
    """The text as a block that starts on the next line."""
    return ("\n" + text).replace("\n", "\n      | ")
