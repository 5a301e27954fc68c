"""Where a reporter's file goes."""

from __future__ import annotations

import sys
from pathlib import Path

from mttpy.api import STDOUT, Keys, MttError, Report, Step, key, write_atomically


class FileKeys(Keys):
    file: Path | None = key(
        "The file to write; a relative path starts in the scratch. By default `report.EXT` there.",
        default=None,
        aliases=("filename",),
    )


def save(path: Path, content: str) -> Path:
    if path == STDOUT:
        sys.stdout.write(content)
        return path
    try:
        return write_atomically(path, content)
    except OSError as error:
        raise MttError(f"cannot write {path}: {error.strerror}") from None


def save_report(step: Step, keys: FileKeys, report: Report, extension: str, content: str) -> list[Path]:
    return [save(report.target or keys.file or step.workdir / f"report.{extension}", content)]
