"""Take the source from a local folder, or from a Python package's data."""

from __future__ import annotations

import contextlib
import os
import shutil
import stat
from collections.abc import Iterable, Mapping
from pathlib import Path

from mttpy.api import Keys, Lines, MttError, Script, Source, Step, hookimpl, key, local_path

from .trees import content_digest, entries, refreshed, version_in

_BOOKKEEPING = {".git", ".hg", ".svn", "__pycache__"}  # copied, but a change there is not a change of source


class CopytreeKeys(Keys):
    copytree_directory: Lines = key(
        "The folder; several, one on each line, are merged. A relative path starts beside the INI file, and"
        " `package:NAME/FOLDER` is inside a Python package."
    )
    copytree_nested: bool = key("Put each folder inside the source, under its own name.", default=False)
    copytree_version: str = key("Version to report; by default from the folder's name.", default="")
    copytree_pre_copy: Script = key("Script run before each build's copy is made.", default="")
    copytree_post_copy: Script = key("Script run inside each build's copy.", default="")


@hookimpl
def mtt_mpi_get(step: Step, keys: CopytreeKeys) -> Source:
    folders = [local_path(step.scope, "copytree_directory", text) for text in keys.copytree_directory]
    for folder in folders:
        if not folder.is_dir():
            raise MttError(f"copytree_directory: there is no folder {folder}", step.scope.origin("copytree_directory"))
    name = folders[0].name or "root"
    parts = [(folder.name if keys.copytree_nested else "", folder) for folder in folders]
    return snapshot(step, parts, name)._replace(
        version=keys.copytree_version or version_in(name),
        pre_copy=keys.copytree_pre_copy,
        post_copy=keys.copytree_post_copy,
        info={"path": ", ".join(map(str, folders))},
    )


mtt_test_get = mtt_mpi_get


def snapshot(step: Step, parts: Iterable[tuple[str, Path]], name: str) -> Source:
    """A copy of folders, each at its place in the tree, so that edits during the run do not reach a build."""
    try:
        files: dict[Path, Path] = {}
        for place, folder in parts:
            files |= _listing(step, Path(place), folder.resolve(), ())
        content = {inside: path for inside, path in files.items() if _BOOKKEEPING.isdisjoint(inside.parts)}
        identity = content_digest(step, content)
        tree = refreshed(step, f"{identity} {name!a}", lambda tree: _copy(step, files, tree / name))
        changed = max((path.lstat().st_mtime for path in content.values()), default=None)
    except OSError as error:
        raise MttError(f"cannot copy the source: {error}") from None
    return Source(tree / name, identity, changed=changed)


def _listing(step: Step, place: Path, root: Path, above: tuple[Path, ...]) -> dict[Path, Path]:
    """Where each name in the copy comes from. A link that leaves the tree stands for what it leads to."""
    context = step.context
    ours = {folder.resolve() for folder in (context.scratch, context.cache, step.workdir) if folder}
    if root in ours:
        raise MttError(f"cannot copy {root} into itself: choose another scratch folder with -s")
    files = {}
    for path in entries(root, lambda folder: folder in ours or _is_closed_bookkeeping(step, folder)):
        inside = place / path.relative_to(root)
        files[inside] = path
        if path.is_symlink() and (path.is_file() or path.is_dir()):
            real = path.resolve()
            leaves = not real.is_relative_to(root) or path.readlink().is_absolute()
            if leaves and not any(folder.is_relative_to(real) for folder in (*above, path.parent, *ours)):
                files[inside] = real
                if real.is_dir():
                    files |= _listing(step, inside, real, (*above, path.parent))
    return files


def _is_closed_bookkeeping(step: Step, folder: Path) -> bool:
    """Someone else's `.git` may be private. Part of one is of no use, so it is left out whole."""
    if folder.name not in _BOOKKEEPING:
        return False
    with contextlib.suppress(PermissionError):
        if all(path.is_symlink() or os.access(path, os.R_OK) for path in entries(folder)):
            return False
    step.notes.append(f"{folder} cannot be read, and is not copied")
    return True


def _copy(step: Step, files: Mapping[Path, Path], copy: Path) -> None:
    step.write(f"copying {len(files)} files and folders")
    copy.mkdir()
    for inside, path in files.items():
        step.context.runner.sleep(0)
        target = copy / inside
        mode = path.lstat().st_mode
        if stat.S_ISDIR(mode):
            target.mkdir(parents=True, exist_ok=True)
            continue
        target.parent.mkdir(parents=True, exist_ok=True)
        shutil.copy2(path, target, follow_symlinks=False)
        if stat.S_ISREG(mode):
            target.chmod(stat.S_IMODE(mode) | stat.S_IWUSR)
