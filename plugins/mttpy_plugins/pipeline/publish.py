"""After a step has passed, put a tree under its version and repoint links to it, each in one rename."""

from __future__ import annotations

import os
import shutil
from collections.abc import Callable
from pathlib import Path
from typing import Annotated

from mttpy.api import PASSES, Cancelled, Failed, Job, Keys, Result, Step, hookimpl, key, parse_lines

from .common import draft_of, failed, run_here

_MARK = ".mttpy-published"


def _parse_place(text: str) -> Path:
    """A version or tag that came out empty or odd must not make this the folder of all versions."""
    place = text.strip()
    if place.rpartition("/")[2] in ("", ".") or ".." in Path(place).parts:
        raise ValueError(f"'{place}' must end with a name and hold no '..'; is a version or tag empty?")
    return Path(place)


def _parse_places(text: str) -> tuple[Path, ...]:
    return tuple(map(_parse_place, parse_lines(text)))


class PublishKeys(Keys):
    publish: Annotated[Path, _parse_place] | None = key(
        "The folder of this version. The step's command installs there, unless `publish_from` is set.", default=None
    )
    publish_from: Path | None = key("A tree to copy there. Only a copy made in this way is replaced.", default=None)
    publish_links: Annotated[tuple[Path, ...], _parse_places] = key(
        "Symbolic links to point at it, one a line. Relative ones start in the folder above it.", default=()
    )


@hookimpl(tryfirst=True)
def mtt_around_job(step: Step, keys: PublishKeys, job: Job, run: Callable[[Step], Result]) -> Result:
    result = run(step)
    if result.status not in PASSES or keys.publish is None:
        return result
    folder = step.workdir / keys.publish
    links = [folder.parent / link for link in keys.publish_links]
    try:
        for link in links:
            if link == folder or (link.exists() and not link.is_symlink()):
                raise Failed(f"{link} is there already and is not a link")
        if keys.publish_from:
            _copy(step, keys.publish_from, folder)
        if not folder.is_dir():
            raise Failed(f"the step did not make {folder}")
        for link in links:
            _point(link, folder)
    except Cancelled:
        return failed(result, "the run was stopped", "cancelled")
    except (Failed, OSError) as error:
        return failed(result, f"cannot publish: {error}")
    return result._replace(info={**result.info, "published": str(folder)})


def _copy(step: Step, source: Path, folder: Path) -> None:
    if os.path.lexists(folder) and (folder.is_symlink() or not (folder / _MARK).exists()):
        raise Failed(f"{folder} is there already, and mttpy did not put it there")
    draft = draft_of(folder)
    former = draft_of(folder)
    try:
        run_here(step, "cp", "-a", "--", f"{source}/.", draft)
        (draft / _MARK).touch()
        if folder.exists():
            folder.rename(former)
        draft.rename(folder)
    finally:
        shutil.rmtree(draft, ignore_errors=True)
        if former.exists() and not folder.exists():
            former.rename(folder)
        shutil.rmtree(former, ignore_errors=True)


def _point(link: Path, folder: Path) -> None:
    """The link is relative, so that it holds wherever the tree is mounted."""
    draft = draft_of(link)
    draft.symlink_to(os.path.relpath(folder.resolve(), link.parent.resolve()))
    draft.replace(link)
