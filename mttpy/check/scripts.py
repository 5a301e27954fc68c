"""Shell syntax, judged by the shell itself with `-n`, which runs nothing."""

from __future__ import annotations

import os
import re
import shutil
from pathlib import Path

from mttpy.api import Command, Entry, Origin, Runner
from mttpy.plan.keys import INI_SCRIPTS
from mttpy.process.scripts import default_shell, is_script, prepare_script

from .problem import Problem
from .rehearsal import UNKNOWN

# Without any of these a script is only a list of simple commands.
_SYNTAX = r"[\"'`(){};&|<>]|\b(if|then|el(se|if)|fi|for|while|until|do|done|case|esac|function)\b|\[\["


def is_read_by_a_shell(key: str, text: str) -> bool:
    """Hooks and `exec` on one line are split into words, with no shell; a `..._command` is always a script."""
    return key.endswith("command") or is_script(text.strip())


class ScriptChecker:
    def __init__(self, runner: Runner, shell: tuple[str, ...]) -> None:
        self._runner = runner
        self._shell = shell or default_shell()
        self._complaints: dict[str, tuple[int, str] | None] = {}

    def check(self, key: str, entry: Entry, text: str) -> Problem | None:
        if entry.text.lstrip().startswith("&") and any(key in each.declared() for each in INI_SCRIPTS):
            return None  # a hook that is evaluated, not executed
        if not is_read_by_a_shell(key, text):
            return None
        complaint = self._complaint(text)
        if complaint is None:
            return None
        # What is not known yet may also be nothing, as in `done &if(..., "> log", "")`.
        if UNKNOWN in text and self._complaint(text.replace(UNKNOWN, "")) is None:
            return None
        number, message = complaint
        return Problem(_origin(entry, text, number), f"{key}: {message.replace(UNKNOWN, '...')}")

    def _complaint(self, text: str) -> tuple[int, str] | None:
        if text not in self._complaints:
            self._complaints[text] = self._ask(text)
        return self._complaints[text]

    def _ask(self, text: str) -> tuple[int, str] | None:
        if not re.search(_SYNTAX, text):
            return None
        interpreter, script = prepare_script(text.strip(), self._shell, report_failed_lines=False)
        argv = _syntax_checker(interpreter)
        if argv is None:
            return None
        ended = self._runner.run(Command(argv, Path("/"), {"LC_ALL": "C"}, stdin=script, timeout=30))
        found = re.search(r"^[^:\n]*: (?:line )?(\d+): (?!warning)(.*)", ended.output, re.MULTILINE)
        if not ended.code or found is None:
            return None
        skipped = text.count("\n", 0, len(text) - len(text.lstrip()))
        detail = re.sub(r"(?i)^syntax error:? *", "", found[2])
        return int(found[1]) + skipped, f"shell syntax error: {detail}"


def _syntax_checker(interpreter: tuple[str, ...]) -> tuple[str, ...] | None:
    """The system's own shell of that name: the file's commands are not run, and its interpreter is one of them."""
    words = [os.path.basename(word) for word in " ".join(interpreter).split()]
    name = words[0]
    if name == "env" and len(words) > 1:
        name = words[1]
    if name not in ("sh", "bash", "dash"):
        return None
    program = shutil.which(name, path=os.defpath)
    if program is None:
        return None
    if name != "bash":
        return (program, "-n")
    if "--posix" in words:
        return (program, "--posix", "-O", "extglob", "-n")
    return (program, "-O", "extglob", "-n")


def _origin(entry: Entry, text: str, number: int) -> Origin:
    """Where a line of the evaluated script was written. Pasted values may have moved it."""
    written = entry.text.split("\n")
    lines = text.split("\n")
    index = min(number, len(lines)) - 1
    if len(written) != len(lines):
        alike = [place for place, line in enumerate(written) if line == lines[index]]
        if not alike:
            return entry.origin
        earlier_copies = lines[:index].count(lines[index])
        index = alike[min(earlier_copies, len(alike) - 1)]
    return entry.origin_at(sum(len(line) + 1 for line in written[:index]))
