"""The launchers in a test's command, and whether they started its ranks."""

import os
import re
import shutil
from collections.abc import Sequence
from pathlib import Path

from mttpy.api import Command, Launcher, Result, Step, excerpt, one_line
from mttpy.plan.environment import ABSENT

_WORD = re.compile(r"""[^\s'"`;|&()<>=]+""")
_NOT_EXECUTABLE = 126
_NOT_FOUND = 127
_LOG_LIMIT = 65536
_PROBE_TIME_LIMIT = 20.0


class Launchers:
    """All that the plugins declare."""

    def __init__(self, known: Sequence[Launcher]) -> None:
        self.known = known
        self.libraries = sorted({start for each in known for start in each.libraries})
        self._programs = {name for each in known for name in each.programs}
        self._any_program = re.compile("|".join(map(re.escape, self._programs)))
        self._refusals = [text for each in known for text in each.refusals]

    def named_in(self, command: str) -> list[str]:
        """Their words, as written. `mpirun.openmpi` counts as `mpirun`."""
        if not self._any_program.search(command):
            return []
        return [word for word in _WORD.findall(command) if self._is_launcher(word.rpartition("/")[2])]

    def refusal(self, step: Step, result: Result) -> str:
        """Why the ranks did not start; empty if nothing says so."""
        program = step.workdir / result.executable
        if result.exit_code == _NOT_EXECUTABLE and program.is_file() and not os.access(program, os.X_OK):
            return f"{result.executable} is not executable"
        if result.exit_code == _NOT_FOUND:
            for word in self.named_in(result.command)[:1] or _tools(result):
                found = find_program(word, step)
                if found is None or found.parent.name == ABSENT:
                    return f"there is no {word}"
        if not program.exists() and not find_program(result.executable, step) and _was_not_found(step, result):
            return f"there is no {result.executable} where the command looked for it"
        return _line_with(self._refusals, step, result)

    def init_failure(self, step: Step, result: Result) -> str:
        """The line in which the MPI says that it could not start, if any."""
        return _line_with([text for each in self.known for text in each.init_failures], step, result)

    def exhaustion(self, step: Step) -> str:
        """The line which says that the allocation will start nothing more, if any. mpirun does not pass it on."""
        allocation = step.context.allocation
        if allocation is None or not allocation.probe:
            return ""
        ended = step.context.runner.run(Command(allocation.probe, Path("/"), step.env, timeout=_PROBE_TIME_LIMIT))
        return _first_line_with([text for each in self.known for text in each.exhausted], ended.output)

    def _is_launcher(self, name: str) -> bool:
        return name in self._programs or name.partition(".")[0] in self._programs


def _tools(result: Result) -> list[str]:
    """What a script starts the test through, such as `valgrind`."""
    from mttpy.process.launch_lines import launches, started_by
    from mttpy.process.shell_syntax import simple_commands

    program = os.path.basename(result.executable)
    started = map(started_by, launches(simple_commands(result.command), program, ()))
    return [word for word in started if program and "$" not in word and os.path.basename(word) != program]


def _was_not_found(step: Step, result: Result) -> bool:
    """Of a program that mttpy cannot see. Shells and most container tools tell by their status; the rest say so."""
    if result.exit_code in (_NOT_EXECUTABLE, _NOT_FOUND):
        return True
    output = excerpt(step.context.runner.as_printed(result.files.get("stderr") or result.log or os.devnull), _LOG_LIMIT)
    return bool(re.search(rf"(?i){re.escape(result.executable)}['\"`]?: (no such file|[\w ]*not found)", output))


def _line_with(texts: Sequence[str], step: Step, result: Result) -> str:
    for log in filter(None, (result.log, result.files.get("stderr"))):
        if line := _first_line_with(texts, excerpt(step.context.runner.as_printed(log), _LOG_LIMIT)):
            return line
    return ""


def _first_line_with(texts: Sequence[str], output: str) -> str:
    places = [output.index(text) for text in texts if text in output]
    if not places:
        return ""
    start = output.rfind("\n", 0, min(places)) + 1
    return one_line(output[start:].partition("\n")[0], 200)


def find_test_program(name: str, step: Step) -> Path | None:
    return find_program(f"./{name}", step) or find_program(name, step)


def find_program(word: str, step: Step) -> Path | None:
    if "/" in word:
        word = os.path.join(step.workdir, word)
    if found := shutil.which(word, path=step.env.get("PATH", "")):
        return Path(found)
    return None
