"""Reading, finding and writing files. Relative paths start at the working folder."""

from __future__ import annotations

import contextlib
import os
import re
from collections.abc import Iterable, Iterator

from mttpy.api import Scope, check_count, check_length, funclet

from .programs import find_program
from .text import perl_regex

_SKIPPED_FOLDERS = (".svn", ".deps", ".libs", "autom4te.cache")


def read_file(scope: Scope, name: str) -> str | None:
    """The text of a file, or None if there is none to read."""
    path = os.path.join(scope.context.cwd, name)
    if not os.path.isfile(path) or not os.access(path, os.R_OK):
        return None
    check_length(os.path.getsize(path))
    with open(path, encoding="utf-8-sig", errors="surrogateescape") as file:
        return file.read()


def write_file(scope: Scope, name: str, text: str) -> None:
    """In place, so that its mode stays. A dry run writes nothing."""
    if not scope.context.dry:
        (scope.context.cwd / name).write_text(text, encoding="utf-8", errors="surrogateescape")


@funclet(outside=True, volatile=True)
def cat(scope: Scope, *files: str) -> list[str]:
    """A list of the files' lines. Missing files are skipped."""
    lines: list[str] = []
    for name in files:
        if text := read_file(scope, name):
            lines += text.removesuffix("\n").split("\n")
            check_count(len(lines))
    return lines


@funclet(outside=True, volatile=True)
def which(scope: Scope, names: str) -> str | None:
    """The path of the first of these space-separated programs that is on PATH, or undefined."""
    for name in names.split():
        if program := find_program(scope.context, name):
            return program
    return None


def _walk(scope: Scope, paths: Iterable[str]) -> Iterator[str]:
    """The plain files under each path in turn, sorted, and named as the path was written."""
    for path in filter(None, paths):
        top = os.path.join(scope.context.cwd, path)
        if os.path.isfile(top) and not os.path.islink(top):
            yield path if "/" in path else f"./{path}"
        for below in sorted(_files_below(top)):
            yield f"{path.rstrip('/')}/{below}"


def _files_below(top: str) -> list[str]:
    """`os.walk` would not say which are plain files, and asking costs two system calls for each."""
    found = []
    folders = [""]
    for folder in folders:
        with contextlib.suppress(OSError), os.scandir(os.path.join(top, folder)) as entries:
            for entry in entries:
                if entry.is_file(follow_symlinks=False):
                    found.append(folder + entry.name)
                elif entry.is_dir(follow_symlinks=False) and not any(word in entry.name for word in _SKIPPED_FOLDERS):
                    folders.append(f"{folder}{entry.name}/")
        check_count(len(found))
    return found


def _executables(scope: Scope, paths: Iterable[str]) -> list[str]:
    return [path for path in _walk(scope, paths) if os.access(os.path.join(scope.context.cwd, path), os.X_OK)]


@funclet(outside=True, volatile=True)
def find_executables(scope: Scope, *paths: str) -> list[str]:
    """A list of the executable files at or under each path. Links and libtool's folders are skipped."""
    return _executables(scope, paths)


@funclet(outside=True, volatile=True)
def find_executables_regexp(scope: Scope, pattern: str, *paths: str) -> list[str]:
    """The same, for those whose file name matches."""
    wanted = perl_regex(pattern)
    return [path for path in _executables(scope, paths) if wanted.search(os.path.basename(path))]


@funclet(outside=True, volatile=True)
def find(scope: Scope, pattern: str, *paths: str) -> list[str]:
    """A list of the files under each path whose whole path matches."""
    return list(filter(perl_regex(pattern).search, _walk(scope, paths)))


def _java_arguments(path: str) -> str:
    folder, name = os.path.split(path)
    if folder in ("", "."):
        return name
    return f"-classpath {folder} {name}"


@funclet(outside=True, volatile=True)
def find_java_executables(scope: Scope, *paths: str) -> list[str]:
    """A list with `-classpath DIR Name` for each class file under the paths."""
    classes = (os.path.split(path.removesuffix(".class")) for path in _walk(scope, paths) if path.endswith(".class"))
    return [f"-classpath {folder} {name}" for folder, name in classes]


@funclet(outside=True, volatile=True)
def java_executable(scope: Scope, *classes: str) -> list[str]:
    """A list with `-classpath DIR Name` for each `DIR/Name` that has a class file."""
    return [_java_arguments(path) for path in classes if (scope.context.cwd / f"{path}.class").is_file()]


@funclet(volatile=True)
def search_and_replace(scope: Scope, pattern: str, new: str, file: str) -> bool:
    """Replace every match in a file, ignoring case; `$1` stands for a group. 1 if there is such a file."""

    def replacement(match: re.Match[str]) -> str:
        return re.sub(r"\$(\d)|\$\{(\d)\}", lambda group: match[int(group[1] or group[2])] or "", new)

    text = read_file(scope, file)
    if text is not None:
        write_file(scope, file, perl_regex(pattern, re.IGNORECASE).sub(replacement, text))
    return text is not None


@funclet(volatile=True)
def create_file(scope: Scope, path: str, text: str = "") -> None:
    """Write a file, and give nothing."""
    write_file(scope, path, text)


@funclet(outside=True, volatile=True)
def temp_filename(scope: Scope) -> str:
    """Make an empty private file in the scratch's `tmp` folder, and give its path."""
    import tempfile

    folder = scope.context.scratch / "tmp"
    if scope.context.dry:
        return str(folder / "XXXXXXXX")
    folder.mkdir(parents=True, exist_ok=True)
    descriptor, path = tempfile.mkstemp(dir=folder, prefix="")
    os.close(descriptor)
    return path
