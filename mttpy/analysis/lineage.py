"""Whether two runs were of the same INI file, and on the same machine."""

from __future__ import annotations

import os
import re

from mttpy.api import RunInfo, heading
from mttpy.store.history import History

from .masked import is_same_text
from .serials import are_sizes

# What differs from night to night in a path: a job number, a date or a commit. Versions live side by side.
_SERIAL = r"(?<![a-z0-9])(?:(\d{4,})(?:[._-]\d+)*|(?=[a-f]*\d)[0-9a-f]{7,40})(?![a-z0-9])"
_NEAR = 1.2  # a job number of four digits grows by less than this from one run to the next


def first_path(history: History, now: RunInfo) -> str:
    """Where the file was when its history began. Of several files that it may have been, the likeliest counts."""
    last_runs: dict[str, RunInfo] = {}
    for run in history.newest_first(now.ini):
        origin = run.info.first_ini or run.info.ini
        if run.info.ini == now.ini:
            return origin
        last_runs.setdefault(origin, run.info)
    candidates = {origin: then for origin, then in last_runs.items() if _has_become(then, now)}
    return max(candidates, key=lambda origin: _likeness(candidates[origin], now), default=now.ini)


def is_same_file(then: RunInfo, now: RunInfo) -> bool:
    if then.first_ini and now.first_ini:
        return then.first_ini == now.first_ini
    # Release 1.0 recorded no `first_ini`.
    if now.first_ini:
        return any(_is_checkout(then, now, path) for path in (now.ini, now.first_ini))
    return _has_become(then, now)


def is_same_machine(then: RunInfo, now: RunInfo) -> bool:
    """Any nodes of a partition are one machine. Elsewhere, the runs must have a host in common."""
    if then.partition and now.partition:
        return then.partition == now.partition
    has_no_lasting_name = now.partition and not now.job_id
    if not then.first_ini and (then.history != now.history or has_no_lasting_name):
        return True  # release 1.0 told no machines apart, and its history has been brought here
    if then.job_id and now.job_id:  # with no partition on record, n01 and n07 are taken to be of one
        return not _node_families(then).isdisjoint(_node_families(now))
    return bool(then.job_id) == bool(now.job_id) and not _hosts(then).isdisjoint(_hosts(now))


def _has_become(then: RunInfo, now: RunInfo) -> bool:
    """Is `now`'s file the one that `then` ran, in a renamed folder or in tonight's checkout?"""
    if _is_checkout(then, now, now.ini):
        return True
    if then.history and now.history and _from_history(then) == _from_history(now):
        return True  # the two have moved together
    return not os.path.exists(then.ini) and any(_likeness(then, now)[:2])


def _likeness(then: RunInfo, now: RunInfo) -> tuple[bool, bool, int]:
    same_folder_name = then.ini.split("/")[-2:] == now.ini.split("/")[-2:]
    shared_folder_names = set(then.ini.split("/")) & set(now.ini.split("/"))
    return _has_the_text(then, now), same_folder_name, len(shared_folder_names)


def _is_checkout(then: RunInfo, now: RunInfo, path: str) -> bool:
    """Is `path` the place of `then`'s file, but for a date, a commit or a job number?"""
    old, new = (re.sub(r"@\d+/", "/", each) for each in (then.ini, path))  # Jenkins' workspaces for concurrent builds
    if os.path.realpath(old) == os.path.realpath(new):
        return True
    if re.sub(_SERIAL, "0", old) == re.sub(_SERIAL, "0", new):
        leaps = any(high > _NEAR * low for low, high in _changed_numbers(_SERIAL, old, new))
        if not leaps or not os.path.exists(then.ini):
            return True
    if re.split(r"\d+", old) != re.split(r"\d+", new) or any(map(are_sizes, _changed_numbers(r"\d+", old, new))):
        return False
    return _has_the_text(then, now)


def _changed_numbers(pattern: str, one: str, other: str) -> list[list[int]]:
    """In pairs, the lower first."""
    pairs = zip(re.findall(pattern, one), re.findall(pattern, other), strict=False)
    return [sorted(map(int, pair)) for pair in pairs if all(pair) and pair[0] != pair[1]]


def _from_history(info: RunInfo) -> str:
    return os.path.relpath(info.ini, info.history)


def _has_the_text(then: RunInfo, now: RunInfo) -> bool:
    """Added sections, reporters, overrides and the folder's own name aside."""
    overridden = {*overridden_keys(then), *overridden_keys(now)}

    def text(info: RunInfo, section: str) -> dict[str, str]:
        folder = os.path.dirname(info.ini)
        keys = info.config.get(section, {})
        return {key: value.replace(folder, "") for key, value in keys.items() if key not in overridden}

    def is_same(section: str) -> bool:
        old, new = text(then, section), text(now, section)
        return all(is_same_text(then, now, old.get(key), new.get(key)) for key in {*old, *new})

    return all(is_same(each) for each in then.config if heading(each).kind != "reporter")


def overridden_keys(info: RunInfo) -> list[str]:
    """Release 1.0 recorded only the arguments."""
    return list(info.overridden) or re.findall(r"([\w.-]+)=", " ".join(info.overrides).lower())


def _hosts(info: RunInfo) -> set[str]:
    return {info.host if name in ("localhost", "127.0.0.1") else name for name in info.hosts or [info.host]}


def _node_families(info: RunInfo) -> set[str]:
    return {re.sub(r"\d+", "", name) for name in _hosts(info)}
