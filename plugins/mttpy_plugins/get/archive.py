"""Unpacking a tar archive that nobody has vouched for."""

from __future__ import annotations

import lzma
import os
import shutil
import tarfile
import time
import zlib
from pathlib import Path, PurePosixPath

from mttpy.api import Failed, Source, Step

from .trees import refreshed, version_in


def unpacked(step: Step, archive: Path, digest: str, name: str, version: str) -> Source:
    """The tree of an archive with this digest: its only top folder, or else all that it holds."""
    folder = refreshed(step, digest, lambda folder: _unpack(step, archive, name, folder))
    tops = list(folder.iterdir())
    root = folder
    if len(tops) == 1 and tops[0].is_dir() and not tops[0].is_symlink():
        root = tops[0]
    return Source(
        path=root,
        identity=digest,
        version=version or version_in(name),
        changed=archive.stat().st_mtime,
        info={"sha256": digest},
    )


def _unpack(step: Step, archive: Path, name: str, folder: Path) -> None:
    step.write(f"unpacking {name}")
    try:
        if not tarfile.is_tarfile(archive):
            raise Failed(f"{name} is not a tar archive (plain, gz, bz2 or xz)")
        with tarfile.open(archive) as tar:
            _extract(step, tar, folder)
            # The compressor's checksum is at the very end.
            while tar.fileobj and tar.fileobj.read(2**20):
                pass
    except (OSError, EOFError, ValueError, OverflowError, tarfile.TarError, zlib.error, lzma.LZMAError) as error:
        raise Failed(f"cannot unpack {name}: {error}") from None


def _extract(step: Step, tar: tarfile.TarFile, folder: Path) -> None:
    """Symbolic links are made last and never below one another, so nothing is ever written through one."""
    now = time.time()
    links: dict[Path, str] = {}
    for member in tar:
        step.context.runner.sleep(0)
        path = _inside(folder, member.name)
        if member.isdir():
            path.mkdir(parents=True, exist_ok=True)
            continue
        path.parent.mkdir(parents=True, exist_ok=True)
        if member.issym():
            links[path] = member.linkname
        elif member.islnk():
            original = _inside(folder, member.linkname)
            if original in links:
                links[path] = links[original]
            elif original != path:
                shutil.copy2(original, path)
        elif member.isfile() and (content := tar.extractfile(member)):
            with path.open("wb") as file:
                shutil.copyfileobj(content, file)
            path.chmod(member.mode & 0o755 | 0o600)
            # Releases rely on their files' order in time; one from the future would make `configure` give up.
            os.utime(path, (now, min(member.mtime, now)))
    for path, target in links.items():
        if path.is_dir():
            raise ValueError(f"it writes through the link {str(path.relative_to(folder))!r}")
        path.unlink(missing_ok=True)
        path.symlink_to(target)


def _inside(folder: Path, name: str) -> Path:
    relative = PurePosixPath(name)
    if relative.is_absolute() or ".." in relative.parts:
        raise ValueError(f"{name!r} lies outside its folder")
    return folder / relative
