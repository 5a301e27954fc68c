"""What a build's tree was copied from, so that `--incremental` can tell what has changed since."""

import json
import os
from pathlib import Path

from mttpy.api import write_atomically

from .contents import file_digest, files_in
from .scratch import MARK, owned

SOURCES = "sources.json"  # it is absent while the tree changes, since a killed run may leave half an object
_EDITORS_ENDINGS = ("~", "#", ".swp", ".swo", ".swx")


def source_digests(source: Path) -> dict[str, str]:
    """By relative path. An editor's own files come and go, and nothing is built from them."""
    paths = [path for path in files_in(source) if not path.endswith(_EDITORS_ENDINGS) and "/.#" not in path]
    return {os.path.relpath(path, source): file_digest(path) for path in paths}


def note_sources(folder: Path, setting: str, digests: dict[str, str]) -> None:
    """Once the build has ended by itself. `setting` is a digest of all its inputs but the source."""
    write_atomically(folder / SOURCES, json.dumps({"setting": setting, "files": digests}))


def last_build(new: Path, setting: str) -> tuple[Path, dict[str, str]] | None:
    """The last used folder of the same section and setting as the `new` one, and the digests of its source."""
    section = new.name.rpartition("-")[0]
    folders = [folder for folder in owned(new.parent) if folder.name.rpartition("-")[0] == section]
    for folder in sorted(folders, key=lambda folder: (folder / MARK).stat().st_mtime_ns, reverse=True):
        try:
            record = json.loads((folder / SOURCES).read_text())
        except (OSError, ValueError):
            continue
        if record["setting"] == setting:
            return folder, record["files"]
    return None
