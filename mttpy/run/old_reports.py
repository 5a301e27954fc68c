"""The files that an INI's reporters wrote last time. Each is `NAME.previous` until its reporter's next turn.

They are put back, not deleted, because only the reporter knows whether it replaces a file, adds to it or leaves it.
"""

from __future__ import annotations

import contextlib
import json
from collections.abc import Iterable, Iterator
from pathlib import Path

from mttpy.api import STDOUT, digest, write_atomically


class OldReports:
    def __init__(self, scratch: Path, ini: Path) -> None:
        self._runs = scratch / "runs"
        self._record = scratch / "tmp" / f"reports-{digest(str(ini))}.json"
        self._files: dict[str, list[str]] = {}  # by reporter
        with contextlib.suppress(FileNotFoundError, ValueError):
            self._files = json.loads(self._record.read_bytes())

    def set_aside(self) -> None:
        for names in self._files.values():
            _set_aside(map(Path, names))

    @contextlib.contextmanager
    def put_back(self, reporter: str) -> Iterator[None]:
        """If the reporter then fails, they are set aside again."""
        paths = [path for path in map(Path, self._files.get(reporter, ())) if _aside(path).exists()]
        for path in paths:
            if not path.exists():  # unless another INI's run has written it since
                _aside(path).rename(path)
        try:
            yield
        except Exception:
            _set_aside(paths)
            raise

    def note(self, reporter: str, files: Iterable[Path]) -> None:
        paths = [Path(file).absolute() for file in files if file != STDOUT]
        names = [str(path) for path in paths if not path.is_relative_to(self._runs)]
        if names != self._files.get(reporter, []):
            self._files[reporter] = names
            write_atomically(self._record, json.dumps(self._files))


def _aside(path: Path) -> Path:
    return path.with_name(f"{path.name}.previous")


def _set_aside(paths: Iterable[Path]) -> None:
    for path in paths:
        if path.is_file() and not path.is_symlink():
            with contextlib.suppress(OSError):  # the reporter will say that it cannot write there
                path.replace(_aside(path))
