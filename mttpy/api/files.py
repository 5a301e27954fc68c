"""Files that other processes read or share, on file systems where only rename and mkdir can be relied on."""

from __future__ import annotations

import os
import re
import shutil
import stat
import threading
from _blake2 import blake2b  # it is hashlib's, which would also load OpenSSL: 2 ms and 3 MB
from pathlib import Path


def write_atomically(path: Path, content: str | bytes, mode: int = 0o666) -> Path:
    """Replace the file, so that a reader sees the old content or the new. Missing folders are made."""
    path.parent.mkdir(parents=True, exist_ok=True)
    data = content.encode(errors="backslashreplace") if isinstance(content, str) else content
    if path.is_symlink() or (path.exists() and not path.is_file()):  # such as /dev/stdout, which a rename would destroy
        path.write_bytes(data)
        return path
    draft = path.with_name(f".{path.name}.{os.getpid()}.{threading.get_ident()}")
    try:
        with open(os.open(draft, os.O_WRONLY | os.O_CREAT | os.O_TRUNC, mode), "wb") as file:
            file.write(data)
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)
    return path


def file_name(text: str) -> str:
    """The text as one short, harmless part of a path. Different texts can give the same name."""
    return re.sub(r"[^A-Za-z0-9_.+-]+", "_", text).strip(".")[:80] or "_"


def digest(*parts: object) -> str:
    """Twelve hexadecimal digits that stand for the parts' `repr`."""
    return blake2b(ascii(parts).encode(), digest_size=6).hexdigest()


def remove_tree(path: Path) -> None:
    """Delete a file, link or folder, read-only parts too. It need not exist."""
    if path.is_symlink() or not path.is_dir():
        path.unlink(missing_ok=True)
        return
    shutil.rmtree(path, ignore_errors=True)
    if path.exists():
        path.chmod(stat.S_IRWXU)
        for child in path.iterdir():
            remove_tree(child)
        path.rmdir()
