"""Puts a tool such as valgrind between the launcher and the test's program, whatever made the command."""

import os
import re
import shlex
from collections.abc import Sequence

from mttpy.api import Command, Job, MttError, Step
from mttpy.process.launch_lines import launches
from mttpy.process.shell_syntax import simple_commands

from .launchers import Launchers, find_test_program

TOOL = "MTTPY_RUN_UNDER"  # the `run_under` feature hands on the tool's whole command in this variable
_PROGRAM_VARIABLE = re.compile(r"\$(?:MTT_TEST_EXECUTABLE\b|\{MTT_TEST_EXECUTABLE\})")


def under_tool(command: Command, step: Step, job: Job, launchers: Launchers) -> Command:
    """A test must never seem checked when it was not, so a command that gives no place for the tool is an error."""
    tool = command.env[TOOL]
    if command.script and TOOL in command.script[1]:  # it places the tool itself
        return command
    program = find_test_program(job.executable, step) or find_test_program(os.path.basename(job.executable), step)
    if launchers.named_in(job.executable) or (program is None and (step.workdir / job.executable).exists()):
        raise _no_place(step, job)  # a launcher, or a file for an interpreter
    if not command.script:
        argv = list(command.argv)
        for place in reversed(_places(argv, step, job)):
            argv[place : place + 1] = [*shlex.split(tool), _start(argv[place], step, job) + argv[place]]
        return command._replace(argv=tuple(argv))
    path, text = command.script
    names = [name for each in launchers.known for name in each.programs]
    return command._replace(
        script=(path, _in_script(text, tool, step, job, names)),
        as_written=_in_script(command.as_written or text, tool, step, job, names),
    )


def _in_script(text: str, tool: str, step: Step, job: Job, launchers: Sequence[str]) -> str:
    found = launches(simple_commands(text), os.path.basename(job.executable), launchers)
    if not found:
        raise _no_place(step, job)
    insertions = {}
    for launch in found:
        for place in _places(launch.texts, step, job):
            insertions[launch.words[place].start()] = f"{tool} {_start(launch.texts[place], step, job)}"
    for start in sorted(insertions, reverse=True):
        text = text[:start] + insertions[start] + text[start:]
    return text


def _places(words: Sequence[str], step: Step, job: Job) -> list[int]:
    """Where the program stands: once in each part of `mpirun A : B`. A path beats a bare name, such as the job's."""
    parts: list[dict[int, str]] = [{}]
    for place, word in enumerate(words):
        path = _expanded(word, job)
        if word == ":":
            parts.append({})
        elif _is_the_program(path, step, job):
            parts[-1][place] = path
    places = [min((("/" not in path, place) for place, path in part.items()))[1] for part in parts if part]
    if not places:
        raise _no_place(step, job)
    return places


def _is_the_program(path: str, step: Step, job: Job) -> bool:
    if re.match(r"-|\w+=", path) or os.path.isdir(step.workdir / path):
        return False
    return bool(path) and os.path.basename(path) == os.path.basename(job.executable)


def _start(word: str, step: Step, job: Job) -> str:
    """What goes before the program: a launcher looks for it in the working folder too, but a tool does not."""
    path = _expanded(word, job)
    if "/" not in path and (step.workdir / path).is_file():
        return "./"
    return ""


def _expanded(word: str, job: Job) -> str:
    return _PROGRAM_VARIABLE.sub(lambda _: job.executable, word)


def _no_place(step: Step, job: Job) -> MttError:
    message = f"run_under: cannot tell where the ranks of {job.name} start; put ${TOOL} there in a script for `exec`"
    return MttError(message, step.scope.origin("run_under"))
