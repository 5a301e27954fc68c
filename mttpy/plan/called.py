"""The scripts and makefiles that a build or test runs. What they read counts as read by it."""

import os
import re
from collections.abc import Mapping
from pathlib import Path

from mttpy.store.contents import MAKEFILES, is_makefile, is_shell_script

from .mentions import paths_read

LARGEST_SCRIPT = 1 << 16  # a larger one is generated, as `configure` is, and names every variable that there is
_MOST_FILES = 100
_OF_A_FOLDER = (*MAKEFILES, "CMakeLists.txt")
_INCLUDED = r"(?m)^\s*(?:[-s]?include|source|\.)[ \t]+(\S+)"


def called_texts(text: str, source: Path | None, env: Mapping[str, str]) -> list[str]:
    """Of the source's top makefile, of those that `text` names, and of those that they name in turn."""
    pending = _named_in(text, source, env)
    texts: dict[str, str] = {}
    while pending and len(texts) < _MOST_FILES:
        path = pending.pop()
        if path not in texts and os.path.getsize(path) <= LARGEST_SCRIPT:
            texts[path] = re.sub(r"(?m)^\s*#.*", "", Path(path).read_text(errors="replace"))
            pending += _named_in(texts[path], Path(path).parent, env)
    return list(texts.values())


def _named_in(text: str, folder: Path | None, env: Mapping[str, str]) -> list[str]:
    """A folder stands for its makefile."""
    paths = paths_read(text, env, str(folder or ""))
    if folder:
        paths.append(str(folder))
    paths += [os.path.join(path, name) for path in paths if os.path.isdir(path) for name in _OF_A_FOLDER]
    included = tuple(f"/{os.path.basename(name)}" for name in re.findall(_INCLUDED, text))
    readable = [path for path in paths if os.path.isfile(path) and os.access(path, os.R_OK)]
    endings = (*included, "/CMakeLists.txt", ".cmake")
    return [path for path in readable if path.endswith(endings) or is_makefile(path) or is_shell_script(path)]
