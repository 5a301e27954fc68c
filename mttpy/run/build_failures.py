"""Whether a compiler or `make` failed in a build, whatever became of its exit status."""

import os
import re
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from mttpy.process.builders import END, MAKE, START, from_builder_on, has_untested_builder
from mttpy.store.contents import files_in, is_makefile, is_shell_script
from mttpy.store.scratch import MARK

_BROKEN_PIPE = 141
_HARMLESS_TARGET = re.compile(r"[\w-]*clean[\w-]*|clobber|uninstall")
_QUERY = re.compile(r"--version|-[vV]|-dumpversion|--help|--?show.*")
_MAKE_OPTION = re.compile(r" (?:-[Cf] \S+|-j ?\d*|-\S+|\w+=\S*)")
_DIAGNOSTIC = re.compile(
    r"g?make(?:\[\d+\])?: \*\*\* (?!.*clean[]'])(?:\[.*\] Error \d+|No rule to make target .*)"
    r"|(?:\S+:\d+:\d+|collect2): (?:fatal )?error: .*"
)
_TIMESTAMP = re.compile(r"^[\d:.TZ-]+ ")
_OF_CONFIGURE = re.compile(r"config|cmake|meson", re.IGNORECASE)  # whose logs are full of probes
_IGNORES_ERRORS = re.compile(r"-[kjs]*i[kjs\d]*|--ignore-errors")
_LOOP = re.compile(r"^\t(?!@?-)(?!.*(?:\|\||\bif\b|set -e)).*\bdo\b.*(?:make|cc|cxx|fc)\b.*\bdone\b", re.I | re.M)
_LARGEST_LOG = 8 << 20


class BuilderFailures(NamedTuple):
    lost: list[str]  # those that no script decided on
    any_failed: bool
    seen: list[str]  # whatever failed, harmless or not


def builder_failures(record: Path, log: Path | None, tree: Path | None = None) -> BuilderFailures:
    """`record` is what the build's scripts noted. The `log` and the files in `tree` show what failed deeper down."""
    lost = []
    any_failed = False
    seen = []
    periods = []
    for line in filter(None, _lines(record)):
        use, status, command = line.split(" ", 2)
        if use == "ran":
            periods.append((status, command))
            if _ignores_errors(from_builder_on(command.split())):  # its output may have gone nowhere
                seen.append(f"`{command[:200]}`")
            continue
        seen.append(f"`{command[:200]}`: exit status {status}")
        words = from_builder_on(command.split())
        if use == "skipped" or (words and int(status) != _BROKEN_PIPE and not _is_harmless(words)):
            any_failed = True
            if use != "tested":
                lost.append(seen[-1])
    if log and tree:
        messages = [*_printed(log), *_written(tree, periods)]
        any_failed = any_failed or bool(messages)
        seen += [message for _, message in messages]
        careless = {command for command in dict(messages) if _loses_failures(command, tree)}
        lost = lost or [message for command, message in messages if command in careless][:1]
    return BuilderFailures(lost=lost, any_failed=any_failed, seen=seen)


def _loses_failures(command: str, tree: Path) -> bool:
    """A script may. A make's exit status tells all, unless it has `-i` or a makefile's loop tests nothing."""
    words = from_builder_on(command.split())
    if not words:
        return bool(command)
    if not MAKE.fullmatch(words[0]) or _is_harmless(words):
        return False
    if _ignores_errors(words):
        return True
    makefiles = [path for path in files_in(tree) if is_makefile(path)]
    return any(_LOOP.search(_text(path).replace("\\\n", " ")) for path in makefiles)


def _ignores_errors(words: Sequence[str]) -> bool:
    return bool(words and MAKE.fullmatch(words[0])) and any(map(_IGNORES_ERRORS.fullmatch, words))


def _only_probes(command: str, tree: Path) -> bool:
    """Is it a script that tests each compile of its own, or one that cannot be read?"""
    words = command.split()
    if from_builder_on(words):
        return False
    if "-c" in words[1:2]:
        return not has_untested_builder(" ".join(words[2:]))
    names = {os.path.basename(word) for word in words}
    scripts = [path for path in files_in(tree) if os.path.basename(path) in names and is_shell_script(path)]
    return not any(has_untested_builder(_text(path)) for path in scripts)


def _is_harmless(words: Sequence[str]) -> bool:
    """Such as `make clean` before there is a makefile."""
    if words[1:] and all(map(_QUERY.fullmatch, words[1:])):
        return True
    if MAKE.fullmatch(words[0]) and {"-q", "--question"}.intersection(words):
        return True
    if {"--dry-run", "--check"}.intersection(words):  # of a patch
        return True
    targets = _MAKE_OPTION.sub("", " ".join(words)).split()[1:]
    return bool(targets) and all(map(_HARMLESS_TARGET.fullmatch, targets))


def _printed(log: Path) -> list[tuple[str, str]]:
    """Each error message, after the untested command that printed it, if any. Of a repeated one, the last try's."""
    by_try: dict[str, list[tuple[str, str]]] = {}
    found = by_try[""] = []
    command = ""
    for stamped in _lines(log):
        line = _TIMESTAMP.sub("", stamped)
        if line.startswith("$ "):
            found = by_try[line] = []
            command = line[2:] if line.startswith("$ make ") else ""
        elif START in line:
            command = line.partition(START)[2].strip()
        elif line.endswith(END) or line.startswith("> "):  # the second is a script's own text
            command = ""
        elif _DIAGNOSTIC.fullmatch(line):
            found.append((command, line[:200]))
    return [each for messages in by_try.values() for each in messages]


def _written(tree: Path, periods: list[tuple[str, str]]) -> Iterator[tuple[str, str]]:
    """The same from the files that the build wrote, each put down to the command that ran at the time."""
    began = os.stat(tree.parent / MARK).st_mtime_ns
    for path in files_in(tree):
        status = os.lstat(path)
        if status.st_mtime_ns < began or status.st_mode & 0o111 or _OF_CONFIGURE.search(os.path.relpath(path, tree)):
            continue
        text = _text(path)
        if "\0" in text or not ("error: " in text or ": *** " in text):
            continue
        writer = next((command for period, command in periods if _is_within(status.st_mtime_ns, period)), "")
        may_be_a_probe = _only_probes(writer, tree)
        for line in filter(_DIAGNOSTIC.fullmatch, text.split("\n")):
            if may_be_a_probe and ": *** " not in line:
                yield "", line[:200]
            else:
                yield writer, line[:200]


def _is_within(time: int, period: str) -> bool:
    start, _, end = period.partition("-")
    return int(start) < time <= int(end or 0)


def _text(path: str) -> str:
    if not os.path.isfile(path) or os.path.getsize(path) > _LARGEST_LOG or not os.access(path, os.R_OK):
        return ""
    return Path(path).read_text(errors="replace")


def _lines(path: Path) -> list[str]:
    if not path.exists():
        return []
    return path.read_text(errors="replace").split("\n")[:-1]
