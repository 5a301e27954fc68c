"""Digests of files and folders, and lists of a product's files."""

import contextlib
import itertools
import json
import os
import re
import stat
from collections.abc import Iterator
from pathlib import Path

from mttpy.api import digest, excerpt, write_atomically

_BOOKKEEPING = (".git", ".hg", ".svn", "__pycache__")
MAKEFILES = ("GNUmakefile", "makefile", "Makefile")
_MANIFEST = "files.json"
_CODE = (
    r"(?i).*(?:\.(?:[ch](?:c|h|pp|xx)?|cuh?|f(?:77|90|95|03|08|or)?|inc|mod|[aos]|so[.\d]*|la|pc|cmake|mk|in|a[cm]|sh|p[lym]"
    r"|patch|diff)|/(?:gnu)?make[^/]*|/cmakelists.txt|/(?:bin|include)/.*)"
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
    import hashlib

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
    files = _of_small_folder(path)
    if only_code:
        files = [each for each in files if re.fullmatch(_CODE, each.removeprefix(os.path.dirname(path)))]
    return digest([(each, quick_digest(each)) for each in files])


def path_stamp(path: str) -> str:
    """It changes when any of the files behind `path_digest` is written, and reads none. Empty if there is nothing."""
    if not os.path.exists(path):
        return ""
    files = _of_small_folder(path) if os.path.isdir(path) else [os.path.realpath(path)]
    return digest([(each, _marks(each)[:2]) for each in files])


def _of_small_folder(folder: str) -> list[str]:
    files = list(itertools.islice(files_in(folder), _MOST_FILES + 1))
    if len(files) > _MOST_FILES:
        return []
    return [each for each in files if not _is_log(each)]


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


def remove_new_files(folder: Path, root: Path) -> None:
    """Those below `root` that were written since the folder's manifest, and are not in it."""
    with contextlib.suppress(FileNotFoundError):  # it made no files of its own
        built = os.stat(folder / _MANIFEST).st_mtime_ns
        known = json.loads((folder / _MANIFEST).read_text())
        for path in files_in(root):
            if path not in known and not (_is_log(path) and os.lstat(path).st_mtime_ns <= built):
                with contextlib.suppress(PermissionError):
                    os.unlink(path)


def is_makefile(path: str) -> bool:
    return os.path.basename(path) in MAKEFILES or path.endswith(".mk")


def is_shell_script(path: str) -> bool:
    if not os.path.isfile(path) or not os.access(path, os.R_OK):
        return False
    return path.endswith(".sh") or bool(re.match(r"#!.*\b(?:ba|da|k|z)?sh\b", excerpt(path, 256)))


def _is_log(path: str) -> bool:
    """Tests add to those, and nothing is built from them."""
    return path.endswith((".log", "/log", ".err", "/err")) and not os.access(path, os.X_OK)


def _marks(path: str) -> list[int]:
    try:
        status = os.lstat(path)
    except OSError:
        return []
    return [status.st_size, status.st_mtime_ns, status.st_mode]
