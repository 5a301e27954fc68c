"""Run the command under bubblewrap: a read-only root, a private /tmp and process table, and the whole environment."""

from __future__ import annotations

import os
from collections.abc import Collection, Iterator
from pathlib import Path, PurePosixPath

from mttpy.api import Command, Step, Words, hookimpl, key

from .elsewhere import ContainerKeys

# Tests need the host's devices: GPUs, RDMA adapters and shared memory.
_SYSTEM = ("--dev-bind", "/dev", "/dev", "--proc", "/proc", "--ro-bind", "/sys", "/sys", "--tmpfs", "/tmp")


class BubblewrapKeys(ContainerKeys):
    image: Path = key("A folder with a root file system. By default the host's own.", default=Path("/"))
    bwrap_command: Words = key("The bwrap program.", default=("bwrap",))


@hookimpl
def mtt_wrap(step: Step, keys: BubblewrapKeys, command: Command) -> Command:
    binds = keys.binds(step.context)
    points = [PurePosixPath(path) for path in ("/dev", "/proc", "/sys", "/tmp", *(bind.inside for bind in binds))]
    missing = [point for point in points if not (keys.image / point.relative_to("/")).exists()]
    argv = [*keys.bwrap_command, *_tree(keys.image, PurePosixPath("/"), missing), *_SYSTEM]
    for bind in binds:
        argv += ("--ro-bind" if bind.read_only else "--bind", bind.outside, bind.inside)
    argv += ("--unshare-pid", "--chdir", str(command.cwd), *keys.options, "--", *command.argv)
    return command._replace(argv=tuple(argv), cwd=step.context.scratch)


def _tree(source: Path, inside: PurePosixPath, missing: Collection[PurePosixPath]) -> Iterator[str]:
    """Options that show `source` at `inside`. No mount point can be made in a read-only folder, so one that lacks
    some is shown entry by entry."""
    if source.is_symlink() and inside.name:
        yield from ("--symlink", os.readlink(source), str(inside))
    elif source.is_dir() and any(inside in point.parents for point in missing):
        for entry in sorted(source.iterdir()):
            if str(inside / entry.name) not in _SYSTEM:
                yield from _tree(entry, inside / entry.name, missing)
    else:
        yield from ("--ro-bind", str(source), str(inside))
