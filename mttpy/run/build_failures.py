"""Whether a compiler or `make` failed in a build, whatever became of its exit status."""

import os
import re
from collections.abc import Iterator, Sequence
from itertools import islice
from pathlib import Path
from typing import NamedTuple

from mttpy.api import one_line
from mttpy.process.builders import END, FORGIVEN, MAKE, START, compiles_untested, from_builder_on
from mttpy.store.contents import files_in, is_makefile, is_shell_script
from mttpy.store.scratch import MARK

_BROKEN_PIPE = 141
_HARMLESS_TARGET = re.compile(r"[\w-]*clean[\w-]*|clobber|uninstall")
_QUERY = re.compile(r"--version|-[vV]|-dumpversion|--help|--?show.*")
_MAKE_OPTION = re.compile(r" (?:-[Cf] \S+|-j ?\d*|-\S+|\w+=\S*)")
_DIAGNOSTIC = re.compile(
    r"""g?make(?:\[\d+\])?:\ \*\*\*\ (?!.*clean[]'])(?:\[.*\]\ Error\ \d+|No\ rule\ to\ make\ target\ .*)
    | (?:\S+:\d+:\d+|\S+\(\d+\)|collect2|cc1\w*|f951):\ (?:[fF]atal\ |catastrophic\ )?[eE]rror(?:\ \#\d+)?:\ .*
    | "\S+",\ line\ \d+:\ (?:catastrophic\ )?error:\ .* | NV\S+-[SF]-\d+-.*  # NVIDIA's""",
    re.VERBOSE,
)
# Such as `cc: error: unrecognized option` and `build.sh: 3: ifort: not found`.
_OF_A_PROGRAM = re.compile(r"([^\s:]+): (?:fatal )?error: .*|\S+: (?:line )?\d+: (\S+): (?:command )?not found")
_GFORTRAN_PLACE = re.compile(r"\S+:\d+:\d+:")  # alone on a line, above the source and the message
_COLOUR = re.compile(r"\x1b\[[\d;]*[mK]")
_TIMESTAMP = re.compile(r"^[\d:.TZ-]+ ")
_OF_CONFIGURE = re.compile(r"config|cmake|meson", re.IGNORECASE)  # whose logs are full of probes
_IGNORES_ERRORS = re.compile(r"-[kjs]*i[kjs\d]*|--ignore-errors")
_COMPILE = r".*\b(?:make|g?cc|cxx|g\+\+|fc|f77|f90|gfortran|mpi\w+|compile)\b"
_ALLOWS_A_FAILURE = re.compile(
    rf"(?:^\t@?-|\$\(shell|!=|(?:\bif|!) +(?![\[ ]|test)){_COMPILE}|^{_COMPILE}.*\|\| *(?!exit)|^\.IGNORE", re.I | re.M
)
_LOOP = re.compile(r"^\t(?!@?-)(?!.*(?:\|\||\bif\b|set -e|clean)).*\bdo\b.*(?:make|cc|cxx|fc)\b.*\bdone\b", re.I | re.M)
_LONGEST = 200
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
                seen.append(f"`{one_line(command, _LONGEST)}`")
            continue
        seen.append(f"`{one_line(command, _LONGEST)}`: exit status {status}")
        words = from_builder_on(command.split())
        if use == "skipped" or (words and int(status) != _BROKEN_PIPE and not _is_harmless(words)):
            any_failed = True
            if use in ("lost", "skipped"):
                lost.append(seen[-1])
    if log and tree:
        messages = [*_printed(log), *_written(tree, periods)]
        any_failed = any_failed or bool(messages)
        seen += [message for _, message in messages]
        careless = {command for command in dict(messages) if _loses_failures(command, tree)}
        unexcused = (
            message
            for command, message in messages
            if command in careless and not _is_of_a_probe(message, command, tree)
        )
        lost = lost or list(islice(unexcused, 1))
    return BuilderFailures(lost=lost, any_failed=any_failed, seen=seen)


def _loses_failures(command: str, tree: Path) -> bool:
    """A script may. So may a make, unless its makefiles allow for failures on purpose."""
    words = from_builder_on(command.split())
    if not words:
        return bool(command)
    if not MAKE.fullmatch(words[0]) or _is_harmless(words):
        return False
    if _ignores_errors(words):
        return True
    makefiles = [_text(path).replace("\\\n", " ") for path in files_in(tree) if is_makefile(path)]
    return any(map(_LOOP.search, makefiles)) or not any(map(_ALLOWS_A_FAILURE.search, makefiles))


def _ignores_errors(words: Sequence[str]) -> bool:
    return bool(words and MAKE.fullmatch(words[0])) and any(map(_IGNORES_ERRORS.fullmatch, words))


def _only_probes(command: str, tree: Path) -> bool:
    """Is it a script that tests each compile of its own, or one that cannot be read?"""
    if from_builder_on(command.split()):
        return False
    return not any(any(compiles_untested(text)) for text in _scripts(command, tree))


def _is_of_a_probe(message: str, command: str, tree: Path) -> bool:
    """Does the script test each compile of the file, or each call of the program, that the message is about?"""
    subject = os.path.basename(re.split(r'[:(",]', message.lstrip('"'))[0])
    if missing := _OF_A_PROGRAM.fullmatch(message):
        subject = missing[1] or missing[2]
    untested = [each for text in _scripts(command, tree) for each in compiles_untested(text, subject)]
    return bool(untested) and not any(untested)


def _scripts(command: str, tree: Path) -> list[str]:
    words = command.split()
    if "-c" in words[1:2]:
        return [" ".join(words[2:])]
    names = {os.path.basename(word) for word in words}
    return [_text(path) for path in files_in(tree) if os.path.basename(path) in names and is_shell_script(path)]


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
    began = 0  # where the command's messages start
    for line in _as_one_line_messages(_lines(log)):
        if line.startswith("$ "):
            found = by_try[line] = []
            command = line[2:] if line.startswith("$ make ") else ""
        elif START in line:
            command = line.partition(START)[2].strip()
            began = len(found)
        elif line.endswith(FORGIVEN):
            found[began:] = [("", message) for _, message in found[began:]]
            command = ""
        elif line.endswith(END) or line.startswith("> "):  # the second is a script's own text
            command = ""
        elif _is_an_error(line):
            found.append((command, one_line(line, _LONGEST)))
    return [each for messages in by_try.values() for each in messages]


def _written(tree: Path, periods: list[tuple[str, str]]) -> Iterator[tuple[str, str]]:
    """The same from the files that the build wrote, each put down to the command that ran at the time."""
    began = os.stat(tree.parent / MARK).st_mtime_ns
    for path in files_in(tree):
        status = os.lstat(path)
        if status.st_mtime_ns < began or status.st_mode & 0o111 or _OF_CONFIGURE.search(os.path.relpath(path, tree)):
            continue
        text = _text(path)
        if "\0" in text or not ("rror" in text or ": *** " in text):
            continue
        writer = next((command for period, command in periods if _is_within(status.st_mtime_ns, period)), "")
        may_be_a_probe = _only_probes(writer, tree)
        for line in filter(_is_an_error, _as_one_line_messages(text.split("\n"))):
            if may_be_a_probe and ": *** " not in line:
                yield "", one_line(line, _LONGEST)
            else:
                yield writer, one_line(line, _LONGEST)


def _as_one_line_messages(lines: Sequence[str]) -> Iterator[str]:
    """Without colours and times, and with gfortran's place before its message."""
    place = ""
    for printed in lines:
        line = _TIMESTAMP.sub("", _COLOUR.sub("", printed))
        if _GFORTRAN_PLACE.fullmatch(line):
            place = line
        elif place and line.startswith(("Error: ", "Fatal Error: ", "Warning: ")):
            line = f"{place} {line}"
            place = ""
        yield line


def _is_an_error(line: str) -> bool:
    if _DIAGNOSTIC.fullmatch(line):
        return True
    said = _OF_A_PROGRAM.fullmatch(line)
    return bool(said and from_builder_on([said[1] or said[2]]))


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
