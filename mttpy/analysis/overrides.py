"""Which sections ran under other overrides in two runs. An override counts only for the sections that it reaches."""

from __future__ import annotations

import os
import re
from collections.abc import Callable, Collection, Mapping, Sequence
from functools import cache, cached_property

from mttpy.api import Heading, RunInfo, heading, parse_names
from mttpy.config.ini.document import CALL_BY_NAME, REFERENCE
from mttpy.store.history import Summary

from .lineage import overridden_keys
from .masked import is_same_text
from .serials import Serials, Use

# These judge or describe a test, or are part of its id or its machine. What they refer to does not count either.
_BESIDE_THE_POINT = (
    "description|hostlist|hostfile|.*_(timeout|pass)"
    "|(.*:)?(timeout|np|tests|pass|skipped|xfail|perf_(regression|reference|tolerance|since))"
)
# These are known on sight. Other job numbers take a few runs to show themselves.
_NEW_EACH_NIGHT = r"""(?ix)
        (?<![a-z])(commit|rev|revision|sha\d*)[ =]\S+
      | (?<![a-z])((job|build|pipeline|run)_?(id|number)|version|tag|date)[ =]\S*\d\S*
      | (?<![a-z])(job|build|pipeline)[ =]\d+\b
      | (?<![\w.])\d+\.\d+\.\d+(?![.]\d)\w* | (?<=[a-z][-v/])\d+(\.\d+)+\w* | \bv\d+(\.\d+)+\w*  # versions
      | \b(?=\d*[a-f])(?=[a-f]*\d)[0-9a-f]{7,40}\b  # commits
      | \b20\d\d-?[01]\d-?[0-3]\d(\b|[T_])[\d:-]*  # dates
"""


class Overrides:
    """Those of one run, to be set against earlier runs."""

    def __init__(self, now: RunInfo, earlier: Callable[[], Sequence[Summary]]) -> None:
        """`earlier` gives the file's last runs on this machine, oldest first. It is asked only if a setting differs."""
        self._now = now
        self._earlier = cache(earlier)
        self._serials = cache(self._find_serials)
        self._headings = [each for each in map(heading, now.config) if each.kind != "reporter"]

    def unlike_sections(self, then: RunInfo) -> set[str]:
        """Values are compared, so an override that is moved into the file changes nothing."""
        now = self._now
        is_read = dict.fromkeys([*overridden_keys(then), *overridden_keys(now)], True)
        is_read |= {**then.overridden, **now.overridden}
        differing = [
            (section, key)
            for section in now.config.keys() & then.config.keys()
            for key in is_read
            if self._differs(then, section, key)
        ]
        if not differing:
            return set()
        return {
            section
            for section, (behind, variables) in self._reach.items()
            if any(where in behind and (is_read[key] or (where, key) in variables) for where, key in differing)
        }

    def _differs(self, then: RunInfo, section: str, key: str) -> bool:
        now = self._now
        if is_same_text(then, now, then.config[section].get(key), now.config[section].get(key)):
            return False
        if re.fullmatch(_BESIDE_THE_POINT, key):
            return False
        if key in parse_names(now.config[section].get("matrix", "").lower()):  # its value is in the ids
            return False
        old, new = _lasting(then, section, key), _lasting(now, section, key)
        if is_same_text(then, now, old, new):
            return False
        serials = self._serials(section, key)
        return serials.without(old) != serials.without(new)

    def _find_serials(self, section: str, key: str) -> Serials:
        runs = [(run.info, run.verdict == "passed") for run in self._earlier() if section in run.info.config]
        uses = [
            Use(text=_lasting(info, section, key), command=(*info.arguments, *info.overrides), passed=passed)
            for info, passed in [*runs, (self._now, False)]
        ]
        return Serials(uses)

    @cached_property
    def _reach(self) -> Mapping[str, tuple[Collection[str], Collection[tuple[str, str]]]]:
        """For each section: itself and those behind it, and the keys that they read as variables, by section."""
        config = self._now.config
        links = {each.section: self._links(each) for each in self._headings}
        variables = {section: _variables(section, config[section], links[section]) for section in links}
        reach = {}
        for section in links:
            behind = {section}
            while more := {linked for each in behind for linked in links[each]} - behind:
                behind |= more
            reach[section] = behind, {variable for each in behind for variable in variables[each]}
        return reach

    def _links(self, own: Heading) -> list[str]:
        keys = self._now.config[own.section]
        text = "\n".join(keys.values()).lower()
        return [other.section for other in self._headings if _uses(own, keys, text, other)]


def _uses(own: Heading, keys: Mapping[str, str], text: str, other: Heading) -> bool:
    if other.kind == "mtt" or other.section.lower() in text:
        return True
    key = {"step": "needs", "service": "services", "wrapper": "wrappers"}.get(other.kind, other.kind)
    names = keys.get(key, "").lower()
    if not names:
        return own.kind in ("test_build", "test_run") and other.kind in ("mpi_install", "mpi_details")
    is_computed = "@" in names or "&" in names
    return is_computed or not {"all", other.name.lower()}.isdisjoint(parse_names(names))


def _variables(section: str, keys: Mapping[str, str], links: Collection[str]) -> set[tuple[str, str]]:
    text = "\n".join(value for key, value in keys.items() if not re.fullmatch(_BESIDE_THE_POINT, key)).lower()
    calls = " ".join(re.findall(CALL_BY_NAME, text))
    by_name = {(where, key) for where in (section, *links) for key in re.findall(r"[\w:.-]+", calls)}
    return by_name | {(section, key) for key in re.findall(REFERENCE, text)}


def _lasting(info: RunInfo, section: str, key: str) -> str:
    """The setting without the run's folders, job number and nodes, and without commits, versions and dates."""
    value = info.config[section].get(key)
    if value is None and re.fullmatch(_NEW_EACH_NIGHT, f"{key}=0"):
        value = "0"  # a commit that is pinned for one night
    text = f"{key}={value or ''}"
    own = filter(None, (info.scratch, os.path.dirname(info.ini), info.cwd, info.job_id, *info.hosts))
    for word in sorted(own, key=len, reverse=True):
        text = re.sub(rf"(?<![^\W_]){re.escape(word)}(?![^\W_])", "", text)
    return re.sub(_NEW_EACH_NIGHT, "", text)
