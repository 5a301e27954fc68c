"""Finding, naming, comparing and replacing source trees."""

from __future__ import annotations

import hashlib
import os
import re
import stat
import time
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path

from mttpy.api import Step, digest, remove_tree, write_atomically

_CLOCK_TICK = 2.0  # a file changed this recently could change again and keep its times


def version_in(name: str) -> str:
    """`4.1.6rc1` for `openmpi-4.1.6rc1.tar.gz`; a name without a version stands for itself."""
    stem = re.sub(r"\.(tar(\.\w+)?|tgz|tbz2?|txz)$", "", name)
    found = re.search(r"(?:^|[-_])(v?\d.*)", stem) or re.search(r"(\d+\.\d.*)", stem)
    return found[1] if found else stem


def entries(root: Path, leaves_out: Callable[[Path], bool] = lambda _: False) -> Iterator[Path]:
    """Every file, link and folder below `root`, sorted, a folder before its content. Links are not followed."""
    for entry in sorted(os.scandir(root), key=lambda entry: entry.name):
        path = Path(entry.path)
        if entry.is_symlink() or entry.is_file():
            yield path
        elif entry.is_dir() and not leaves_out(path):
            yield path
            yield from entries(path, leaves_out)


def file_digest(path: Path, algorithm: str = "sha256") -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, lambda: hashlib.new(algorithm, usedforsecurity=False)).hexdigest()


def content_digest(step: Step, files: Mapping[Path, Path]) -> str:
    """A digest of names, content and execute bits. Files are read only if one's size or times differ from last run."""
    states = {name: path.lstat() for name, path in files.items()}
    marks = [(str(name), s.st_ino, s.st_size, s.st_mtime_ns, s.st_ctime_ns) for name, s in states.items()]
    signature = digest(marks)
    memo = step.workdir / ".digest"
    known_signature, _, known_digest = read_mark(memo).partition(" ")
    if known_signature == signature:
        return known_digest
    settled = all(state.st_ctime < time.time() - _CLOCK_TICK for state in states.values())
    whole = hashlib.sha256()
    for name, state in states.items():
        path = files[name]
        step.context.runner.sleep(0)
        if stat.S_ISREG(state.st_mode):
            content = f"{state.st_mode & stat.S_IXUSR} {file_digest(path)}"
        elif stat.S_ISLNK(state.st_mode):
            content = f"-> {os.readlink(path)}"
        else:
            content = "/"
        whole.update(ascii((str(name), content)).encode())
    if settled:
        write_atomically(memo, f"{signature} {whole.hexdigest()}")
    return whole.hexdigest()


def read_mark(path: Path) -> str:
    """The text of a small file of ours; nothing if it is not there."""
    try:
        return path.read_text(encoding="utf-8")
    except FileNotFoundError:
        return ""


def refreshed(step: Step, identity: str, fill: Callable[[Path], None]) -> Path:
    """The get's folder of sources, emptied and filled again unless it already holds the whole of `identity`."""
    folder = step.workdir / "tree"
    mark = step.workdir / ".identity"
    if read_mark(mark) != identity or not folder.is_dir():
        mark.unlink(missing_ok=True)
        remove_tree(folder)
        folder.mkdir()
        fill(folder)
        write_atomically(mark, identity)
    return folder


def level_times(root: Path, moment: float) -> None:
    """Give a checkout's files one time, so that make does not rerun autotools for the order they were written in."""
    moment = min(moment, time.time())
    bookkeeping = {root / ".git", root / ".hg", root / ".svn"}
    for path in entries(root, lambda folder: folder in bookkeeping):
        os.utime(path, (moment, moment), follow_symlinks=False)
