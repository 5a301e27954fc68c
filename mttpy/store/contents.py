"""Digests of files and folders, and lists of a product's files."""

import contextlib
import hashlib
import itertools
import json
import os
import re
import stat
from collections.abc import Iterator
from pathlib import Path

from mttpy.api import digest, write_atomically

_BOOKKEEPING = (".git", ".hg", ".svn", "__pycache__")
_MANIFEST = "files.json"
_LOG = re.compile(r".*[./](?:log|err)")
_CODE = re.compile(
    r".*(?:\.(?:[ch](?:c|h|pp|xx)?|cuh?|f(?:77|90|95|03|08|or)?|inc|mod|[aos]|so[.\d]*|la|pc|cmake|mk|in|a[cm]|sh|p[lym]"
    r"|patch|diff)|/(?:gnu)?make[^/]*|/cmakelists.txt|/(?:bin|include)/.*)",
    re.IGNORECASE,
)
_MOST_FILES = 2000
_MOST_BYTES = 1 << 20


def files_in(folder: str | Path) -> Iterator[str]:
    """In a fixed order. A link to a folder counts as a file."""
    with contextlib.suppress(OSError):
        for entry in sorted(os.scandir(folder), key=lambda entry: entry.name):
            if entry.name in _BOOKKEEPING:
                continue
            if entry.is_dir(follow_symlinks=False):
                yield from files_in(entry.path)
            else:
                yield entry.path


def file_digest(path: str) -> str:
    """Of its content and execute bit; empty if it cannot be read. Only regular files are opened."""
    try:
        if not os.path.isfile(path):
            return os.readlink(path)
        with open(path, "rb") as file:
            is_executable = bool(os.fstat(file.fileno()).st_mode & stat.S_IXUSR)
            return digest(is_executable, hashlib.file_digest(file, "sha256").digest())
    except OSError:
        return ""


def quick_digest(path: str) -> str:
    """A large file is known by its size and time."""
    marks = _marks(path)
    if marks and marks[0] > _MOST_BYTES:
        return digest(marks)
    return file_digest(path)


def folder_digest(folder: Path) -> str:
    """Empty if it holds no file."""
    files = [(os.path.relpath(path, folder), file_digest(path)) for path in files_in(folder)]
    if not files:
        return ""
    return digest(files)


def path_digest(path: str, only_code: bool = False) -> str:
    """Of a file, or of a folder that is not as large as `/usr`, without its logs."""
    if not os.path.isdir(path):
        return file_digest(path)
    files = list(itertools.islice(files_in(path), _MOST_FILES + 1))
    if len(files) > _MOST_FILES:
        return "large"
    files = [each for each in files if not _is_log(each)]
    if only_code:
        files = [each for each in files if _CODE.fullmatch(each, len(os.path.dirname(path)))]
    return digest([(each, quick_digest(each)) for each in files])


def write_manifest(folder: Path, root: Path, since: int = 0) -> None:
    """Note in `folder` the files below `root` that were written from the time `since` on, in nanoseconds."""
    written = [path for path in files_in(root) if os.lstat(path).st_ctime_ns >= since and not _is_log(path)]
    write_atomically(folder / _MANIFEST, json.dumps({path: (_marks(path), file_digest(path)) for path in written}))


def altered_file(folder: Path) -> str:
    """A file of the folder's manifest that is gone or has other content; nothing if all are as they were."""
    try:
        files: dict[str, tuple[list[int], str]] = json.loads((folder / _MANIFEST).read_text())
    except FileNotFoundError:  # it made no files of its own
        return ""
    except ValueError:
        return str(folder / _MANIFEST)
    for path, (marks, content) in files.items():
        if _marks(path) != marks and file_digest(path) != content:
            return path
    return ""


def _is_log(path: str) -> bool:
    """Tests add to those, and nothing is built from them."""
    return bool(_LOG.fullmatch(path)) and not os.access(path, os.X_OK)


def _marks(path: str) -> list[int]:
    try:
        status = os.lstat(path)
    except OSError:
        return []
    return [status.st_size, status.st_mtime_ns, status.st_mode]
