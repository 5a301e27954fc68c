"""Take the source from a local folder, or from a Python package's data."""

from __future__ import annotations

import shutil
import stat
from pathlib import Path

from mttpy.api import Keys, MttError, Script, Source, Step, hookimpl, key

from .trees import content_digest, entries, local_path, refreshed, version_in

_BOOKKEEPING = {".git", ".hg", ".svn", "__pycache__"}  # copied, but a change there is not a change of source


class CopytreeKeys(Keys):
    copytree_directory: str = key(
        "The folder. A relative path starts beside the INI file; `package:NAME/FOLDER` is inside a Python package."
    )
    copytree_version: str = key("Version to report; by default from the folder's name.", default="")
    copytree_pre_copy: Script = key("Script run before each build's copy is made.", default="")
    copytree_post_copy: Script = key("Script run inside each build's copy.", default="")


@hookimpl
def mtt_mpi_get(step: Step, keys: CopytreeKeys) -> Source:
    folder = local_path(step.scope, "copytree_directory", keys.copytree_directory)
    if not folder.is_dir():
        raise MttError(f"copytree_directory: there is no folder {folder}", step.scope.origin("copytree_directory"))
    return snapshot(step, folder, folder.name or "root")._replace(
        version=keys.copytree_version or version_in(folder.name),
        pre_copy=keys.copytree_pre_copy,
        post_copy=keys.copytree_post_copy,
        info={"path": str(folder)},
    )


mtt_test_get = mtt_mpi_get


def snapshot(step: Step, folder: Path, name: str) -> Source:
    """A copy of the folder with its files' times, so that edits during the run do not reach a build."""
    root, context = folder.resolve(), step.context
    ours = {place.resolve() for place in (context.scratch, context.cache, step.workdir) if place}
    if root == context.scratch.resolve():
        raise MttError(f"{folder} is the scratch folder itself: choose another scratch with -s")
    try:
        paths = list(entries(root, ours))
        content = [path for path in paths if _BOOKKEEPING.isdisjoint(path.parts[len(root.parts) :])]
        identity = content_digest(step, root, content)
        tree = refreshed(step, f"{identity} {name!a}", lambda tree: _copy(step, root, paths, tree / name))
        changed = max((path.lstat().st_mtime for path in content), default=None)
    except OSError as error:
        raise MttError(f"cannot copy {folder}: {error}") from None
    return Source(tree / name, identity, changed=changed)


def _copy(step: Step, root: Path, paths: list[Path], copy: Path) -> None:
    step.write(f"copying {root}")
    copy.mkdir()
    for path in paths:
        step.context.runner.sleep(0)
        target, mode = copy / path.relative_to(root), path.lstat().st_mode
        if stat.S_ISDIR(mode):
            target.mkdir()
        elif stat.S_ISREG(mode):
            shutil.copy2(path, target)
            target.chmod(stat.S_IMODE(mode) | stat.S_IWUSR)
        else:
            # A relative link that leaves the tree would dangle in the copy.
            link = path.readlink()
            stays = not link.is_absolute() and path.resolve().is_relative_to(root)
            target.symlink_to(link if stays or link.is_absolute() else path.resolve())
