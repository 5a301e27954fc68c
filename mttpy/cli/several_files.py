"""The files of one command line, run one after another in one scratch."""

from __future__ import annotations

import contextlib
import itertools
import time
from collections.abc import Iterator, Sequence
from pathlib import Path

from mttpy import engine
from mttpy.engine import Finished, Listener, Options, Stop
from mttpy.loading import STDIN, open_project
from mttpy.run.resume import can_resume
from mttpy.run.run_info import caller_environment, run_info
from mttpy.store.journal import read_run
from mttpy.store.scratch import runs

from .progress import Progress
from .terminal import Terminal


def run_files(
    names: Sequence[str], options: Options, verbosity: int, terminal: Terminal, stop: Stop
) -> Iterator[Finished]:
    several = len(names) > 1
    ended = []
    if several and STDIN not in names:
        ended = _ended_before_a_kill(names, options)
    options = options._replace(began=time.time())
    failed = []
    for number, name in enumerate(names):
        with contextlib.closing(Progress(terminal, verbosity)) as progress:
            finished = ended[number] if number < len(ended) else engine.run(name, options, progress, stop)
            if finished.run.state != "running":
                progress.summarize(finished, name_run=several)
            elif options.sharding.role == "prepare":
                terminal.print(finished.run.info.id)
        if finished.exit_status:
            failed.append(name)
        yield finished
        if stop.reason:
            break
        options = options._replace(scratch=finished.run.info.scratch, inherit_installs=True, clean_start=False)
    if several and failed:
        terminal.print(f"\nNot all went well with {', '.join(failed)}", "red")


def _ended_before_a_kill(names: Sequence[str], options: Options) -> list[Finished]:
    """If the same command was cut short in a later file, the runs of the files before it that are unchanged.

    Reads every file first, so that a mistake in the last costs no night.
    """
    with contextlib.ExitStack() as stack:
        projects = [stack.enter_context(open_project(name, options, Listener(), dry=True)) for name in names]
        scratch = projects[0].scope.context.scratch
        force = projects[0].settings().force
    paths = [project.document.path for project in projects]
    latest = runs(scratch)
    folder, info = next(latest, (scratch, None))
    if force or not info or not can_resume(folder):
        return []
    if info.arguments != tuple(options.arguments) or Path(info.ini) not in paths:
        return []
    earlier_paths = paths[: paths.index(Path(info.ini))]
    before = [read_run(folder) for folder, _ in itertools.islice(latest, len(earlier_paths))]
    before.reverse()
    if [Path(run.info.ini) for run in before] != earlier_paths:
        return []
    unchanged: list[Finished] = []
    for name, run in zip(names, before, strict=False):
        if (
            _fingerprint(name, options._replace(inherit_installs=bool(unchanged), scratch=scratch))
            != run.info.fingerprint
        ):
            break
        unchanged.append(Finished(run, exit_status=int(run.verdict != "passed")))
    return unchanged


def _fingerprint(name: str, options: Options) -> str:
    """Of the file and the caller's variables, as a run would note it now."""
    with open_project(name, options, Listener(), dry=True) as project:
        return run_info(project, project.settings(), caller_environment(project)).fingerprint
