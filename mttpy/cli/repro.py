"""Print a stand-alone script that repeats one test: its folder, environment, command and batch header."""

from __future__ import annotations

import argparse
import os
import re
import shlex
import sys
from collections.abc import Iterator, Sequence
from pathlib import Path

from mttpy.api import TEST_PHASES, ConfigError, MttError, Result, RunView, Scheduler, digest, plain, write_atomically
from mttpy.extensions.plugin_hooks import PluginHooks
from mttpy.process.secrets import MASK
from mttpy.process.steering import STEERING
from mttpy.store.lookup import find_result

from .arguments import add_scratch
from .terminal import Terminal

_NOT_JUDGED = 125


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("id", metavar="ID", help="a test's id, or its start")
    add_scratch(parser)
    parser.add_argument("-o", "--output", type=Path, metavar="FILE", help="write the script to this file")
    parser.add_argument("--run", action="store_true", help="run the test, and exit with 0 only if it passes")
    parser.add_argument("--from", dest="run_id", metavar="RUN", help="as it was in an earlier run")


def main(args: argparse.Namespace, terminal: Terminal) -> int:
    run, result = find_result(args.scratch, args.id, args.run_id)
    result = next((each for each in run.results if each.id == result.parent), result)
    is_test = result.phase in TEST_PHASES and result.id != result.node
    if not result.command and not (is_test and args.run and not args.output):
        where = f"; its commands are in {result.log}" if result.log else ""
        raise ConfigError(f"{result.id} is not a test that was launched ({result.reason or result.status}){where}")
    text = script(run, result, PluginHooks(args.registry).schedulers()).encode(errors="surrogateescape")
    if args.output:
        write_atomically(args.output, text, mode=0o777)
    if args.run:
        return _run(run, result, text, terminal)
    if not args.output:
        sys.stdout.buffer.write(text)
    return 0


def _run(run: RunView, result: Result, text: bytes, terminal: Terminal) -> int:
    """Only the INI can judge a test. Without it, the script can show a failure, but not a pass."""
    from .repro_run import run_again

    try:
        return run_again(run, result, terminal)
    except MttError as error:
        if not result.command:
            raise
        terminal.warning(f"{error}; running the test's recorded command, without its rules and time limit")
    path = write_atomically(run.folder / f"repro-{result.id}.sh", text, mode=0o777)
    terminal.flush()
    unjudged = 'echo "mttpy: the command exited with 0, but the test was not judged" >&2'
    os.execv("/bin/sh", ["sh", "-c", f'sh "$0" || exit; {unjudged}; exit {_NOT_JUDGED}', str(path)])


def script(run: RunView, result: Result, schedulers: Sequence[Scheduler]) -> str:
    stage = run.stages[result.node]
    env = {**(run.info.environment or {}), **stage.env, **result.env}
    folder = env.pop("PWD", None) or stage.cwd
    about = f"[{result.section}] {result.label}: {result.status} in run {run.info.id}. {result.reason}"
    lines = ["#!/bin/sh", *_batch_headers(run, result, schedulers), "# " + " ".join(plain(about).split())]
    if MASK in result.command:
        lines.append(f"# A secret in the command is masked as {MASK}: put it back before you run this.")
    if "services" in run.info.config.get(result.section, {}):
        lines.append("# The section's services are not started here: use `mttpy -f FILE -k ID` for that.")
    env = {name: value for name, value in env.items() if re.fullmatch(r"[A-Za-z_]\w*", name)}
    if run.info.environment is not None:
        lines.append(_unset_inherited(secrets=[name for name, value in env.items() if MASK in (value or "")]))
    lines += [_assignment(name, value) for name, value in env.items()]
    lines.append(f"cd {shlex.quote(folder)} || exit")
    invocation = result.info.get("invocation", result.command)
    if '"$script"' in invocation:
        end = f"END_{digest(result.command)}"
        lines += [
            'script=$(mktemp "$PWD/.repro.XXXXXX" 2>/dev/null || mktemp) || exit',
            "trap 'rm -f \"$script\"' EXIT",
        ]
        lines += [f"cat >\"$script\" <<'{end}'", result.info.get("script", result.command), end]
    return "\n".join([*lines, invocation, ""])


def _unset_inherited(secrets: Sequence[str]) -> str:
    """The caller's own settings must not steer the test. Secrets stay: only the caller knows them."""
    names = f"env | cut -d= -f1 | grep -xE '{STEERING}'"
    if secrets:
        names += f" | grep -vxE '{'|'.join(secrets)}'"
    return f'for name in $({names}); do unset "$name"; done'


def _assignment(name: str, value: str | None) -> str:
    if value is None:
        return f"unset {name}"
    if MASK in value:
        return f'export {name}="${{{name}:?is a secret: set it}}"'
    return f"export {name}={shlex.quote(value)}"


def _batch_headers(run: RunView, result: Result, schedulers: Sequence[Scheduler]) -> Iterator[str]:
    """Each scheduler's directives are comments to the shell and to the other schedulers."""
    for scheduler in schedulers:
        if scheduler.repro_header:
            yield from scheduler.repro_header(run, result)
