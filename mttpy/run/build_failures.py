"""Whether a compiler or `make` failed in a build, whatever became of its exit status."""

import re
from pathlib import Path
from typing import NamedTuple

from mttpy.process.builders import BUILDER, STARTER

_BROKEN_PIPE = 141
_HARMLESS_TARGET = re.compile(r"[\w-]*clean|clobber|uninstall")
_QUERIES = {"--version", "-v", "-V", "-dumpversion", "--help", "--showme", "-show"}
_MAKE_OPTION = re.compile(r" (?:-[Cf] \S+|-j ?\d*|-\S+|\w+=\S*)")
_DIAGNOSTIC = re.compile(
    r"(?:[\d:.TZ-]+ )?"  # with `timestamp`
    r"(g?make(?:\[\d+\])?: \*\*\* (?!.*clean[]'])(?:\[.*\] Error \d+|No rule to make target .*)"
    r"|(?:\S+:\d+:\d+|collect2): (?:fatal )?error: .*)$"
)


class BuilderFailures(NamedTuple):
    lost: list[str]  # those that no script decided on
    any_failed: bool


def builder_failures(record: Path, log: Path | None) -> BuilderFailures:
    """`record` is what the build's scripts noted. The `log` shows what failed deeper down, as in a makefile's loop."""
    lost = []
    any_failed = False
    for line in _lines(record):
        use, status, command = line.split(" ", 2)
        words = _from_builder_on(command.split())
        if words and int(status) != _BROKEN_PIPE and not _is_harmless(words):
            any_failed = True
            if use == "lost":
                lost.append(f"`{command[:200]}`: exit status {status}")
    if log and not any_failed:  # or else it holds the messages of those too
        lost = _diagnostics(log)[:1]
    return BuilderFailures(lost, any_failed or bool(lost))


def _from_builder_on(words: list[str]) -> list[str]:
    """Nothing if the command starts no compiler or make."""
    for place, word in enumerate(words):
        if "=" not in word and BUILDER.fullmatch(word):
            return words[place:]
        if not STARTER.fullmatch(words[0]):
            break
    return []


def _is_harmless(words: list[str]) -> bool:
    """Such as `make clean` before there is a makefile."""
    if words[1:] and _QUERIES.issuperset(words[1:]):
        return True
    targets = _MAKE_OPTION.sub("", " ".join(words)).split()[1:]
    return bool(targets) and all(map(_HARMLESS_TARGET.fullmatch, targets))


def _diagnostics(log: Path) -> list[str]:
    """Of a command that a module repeated, only the last try counts."""
    by_command: dict[str, list[str]] = {}
    found = by_command[""] = []
    for line in _lines(log):
        if line.startswith("$ "):
            found = by_command[line] = []
        elif match := _DIAGNOSTIC.match(line):
            found.append(match[1][:200])
    return [line for lines in by_command.values() for line in lines]


def _lines(path: Path) -> list[str]:
    if not path.exists():
        return []
    return path.read_text(errors="replace").split("\n")[:-1]
