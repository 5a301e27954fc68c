"""Bringing a build's tree up to date with its source, where `make` can be trusted to do the rest."""

import os
import re
import shutil
import stat
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path

from mttpy.api import Runner, Source, excerpt
from mttpy.store.contents import file_digest, files_in

# make does not notice new flags, nor remove the product of a rule that is gone.
_SAYS_HOW_TO_BUILD = re.compile(
    r"(?i)(?:.*/)?(?:(?:gnu)?make[^/]*|cmakelists\.txt|meson\.build|configure|autogen\.\w+|.*\.(?:mk|a[cm]|in|m4|cmake))"
)
_COMPILED = re.compile(r"(?i).*\.(?:[ch](?:c|h|pp|xx)?|cuh?|f(?:77|90|95|03|08|or)?|in[cl]|def|s)")
_INCLUDED = re.compile(rb"""(?:include|INCLUDE)[ \t]*["'<](?:[^"'>\n]*/)?([^"'>\n/]+)""")
_CLOCK_TICKS = (0.01, 0.1, 1.0, 1.0)  # seconds; some file systems count no finer


class NeedsCleanBuild(Exception):
    """Its text says why an update could leave something stale."""


def changed_files(tree: Path, source: Source, before: Mapping[str, str], now: Mapping[str, str]) -> list[str]:
    """The source's new and edited files. `before` and `now` have their digests, by relative path."""
    assert source.path
    if not tree.is_dir():
        raise NeedsCleanBuild("the last build's tree is gone")
    if source.pre_copy.strip() or source.post_copy.strip():
        raise NeedsCleanBuild("its get runs a script on each copy")
    if deleted := before.keys() - now.keys():
        raise NeedsCleanBuild(f"{min(deleted)} was deleted")
    changed = [name for name in now if now[name] != before.get(name)]
    for name in changed:
        if _SAYS_HOW_TO_BUILD.fullmatch(name) or "\0" in excerpt(source.path / name, 4096):
            raise NeedsCleanBuild(f"{name} has changed")
        if file_digest(str(tree / name)) != before.get(name, ""):
            raise NeedsCleanBuild(f"{name} has changed, and the build writes it too")
    return changed


def wait_until_later(than: Path, runner: Runner) -> None:
    """So that a file which is written next is newer than all that the last build wrote."""
    probe = than.with_name(".now")
    for seconds in _CLOCK_TICKS:
        probe.touch()
        if probe.stat().st_mtime_ns > than.stat().st_mtime_ns:
            return
        runner.sleep(seconds)
    raise NeedsCleanBuild("the clock has gone back")


def update_tree(tree: Path, source: Path, changed: Sequence[str], names: Iterable[str]) -> set[str]:
    """Copy the changed files, and return those that got a new time. `names` are all of the source's.

    The time is now, because a file that was reverted is often older than its product. Many makefiles leave out
    headers, so the files that include a changed one get it too.
    """
    for name in changed:
        copy = tree / name
        copy.parent.mkdir(parents=True, exist_ok=True)
        copy.unlink(missing_ok=True)
        shutil.copy(source / name, copy, follow_symlinks=False)
        if not copy.is_symlink():
            copy.chmod(copy.stat().st_mode | stat.S_IWUSR)
    touched = _with_includers(source, changed, names)
    for name in touched:
        if (tree / name).exists():
            os.utime(tree / name)
    return touched


def check_compiled(tree: Path, touched: set[str]) -> None:
    """A command such as `test -f ring || mpicc ring.c` does nothing the second time."""
    code = sorted(name for name in touched if _COMPILED.fullmatch(name) and (tree / name).exists())
    if not code:
        return
    updated = (tree / code[0]).stat().st_mtime_ns
    written = (path for path in files_in(tree) if os.lstat(path).st_mtime_ns >= updated)
    if not any("\0" in excerpt(path, 4096) for path in written if os.path.isfile(path)):
        raise NeedsCleanBuild(f"{code[0]} has changed, but its command compiled nothing")


def check_copied(tree: Path, changed: Sequence[str], before: Mapping[str, str]) -> None:
    """A file that the build copies is seldom a prerequisite of the rule that does so."""
    old = {(os.path.basename(name), before[name]) for name in changed if name in before}
    names = {name for name, _ in old}
    for path in files_in(tree):
        name = os.path.basename(path)
        if name in names and os.path.relpath(path, tree) not in before and (name, file_digest(path)) in old:
            raise NeedsCleanBuild(f"{name} has changed, but not the build's copy of it")


def check_linked(tree: Path, since: int) -> None:
    """With `-lNAME`, make does not know that a program holds a static library. `since` is in nanoseconds."""
    times = {path: os.lstat(path).st_mtime_ns for path in files_in(tree)}
    archives = [path for path, time in times.items() if path.endswith(".a") and time >= since]
    if not archives:
        return
    for path, time in times.items():
        if time < since and os.path.isfile(path) and os.access(path, os.X_OK) and excerpt(path, 256)[:4] == "\x7fELF":
            raise NeedsCleanBuild(f"{os.path.basename(archives[0])} was made again, but not {os.path.basename(path)}")


def _with_includers(source: Path, changed: Sequence[str], names: Iterable[str]) -> set[str]:
    includers = defaultdict(list)  # by the included file's base name
    for name in names:
        if _COMPILED.fullmatch(name) and (source / name).is_file():
            for included in _INCLUDED.findall((source / name).read_bytes()):
                includers[os.fsdecode(included)].append(name)
    found = list(changed)
    for name in found:  # grows as it is walked
        found += includers.pop(os.path.basename(name), [])
    return set(found)
