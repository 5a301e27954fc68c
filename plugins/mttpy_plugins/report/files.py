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


def masked(step: Step, text: str) -> str:
    """The text without secrets, fit for a report file. Results arrive masked; a reporter's own keys do not.

    Mask text before it goes into HTML, XML or JSON. Afterwards escaping may hide a secret, and a mask may break syntax.
    """
    return step.context.runner.redact(text)


def save(path: Path, content: str) -> Path:
    if path == STDOUT:
        sys.stdout.write(content)
        sys.stdout.flush()
        return path
    try:
        return write_atomically(path, content)
    except OSError as error:
        raise MttError(f"cannot write {path}: {error.strerror}") from None


def withdraw(step: Step, path: Path) -> None:
    """Remove an earlier run's report, once in a run. Of a link, what it leads to; never what /dev/stdout does."""

    def remove() -> None:
        folder = path.parent.resolve()
        if path.is_file() and folder != Path("/dev") and not folder.is_relative_to("/proc"):
            path.resolve().unlink()

    step.core.once(f"withdraw {path}", remove)


def withdraw_report(step: Step, keys: FileKeys, extension: str) -> None:
    withdraw(step, _path(step, keys, extension))


def save_report(step: Step, keys: FileKeys, report: Report, extension: str, content: str) -> list[Path]:
    return [save(report.target or _path(step, keys, extension), content)]


def _path(step: Step, keys: FileKeys, extension: str) -> Path:
    return keys.file or step.workdir / f"report.{extension}"
