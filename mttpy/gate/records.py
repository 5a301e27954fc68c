"""What the history knows of the base: results from the same commits, configuration, variables and machine."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from itertools import islice
from pathlib import Path

from mttpy.analysis.lineage import is_same_file, is_same_machine
from mttpy.analysis.masked import is_same_text
from mttpy.api import PASSES, TEST_PHASES, RunInfo, RunView, heading
from mttpy.config.ini.overrides import parse_overrides
from mttpy.plan.project import Project
from mttpy.store.history import History, Summary

from .sides import GETS

_SEARCHED = 300  # of the newest runs


class Records:
    def __init__(self, branch: RunView, fetched: RunView, project: Project, force: bool) -> None:
        self._branch = branch
        self._fetched = fetched
        self._document = project.document
        self._revision_keys = _revision_keys(project, fetched.info)
        self._gets = {result.id: result for result in fetched.results if result.phase in GETS}
        history = History(Path(branch.info.history))
        self._bases = History(history.folder / "bases")  # apart, so that no command takes one for the latest run
        self._runs: list[Summary] = []
        if not force:
            self._runs = [*self._alike(history), *self._alike(self._bases)]

    def of(self, stage_id: str) -> list[Summary]:
        """The runs whose results in this stage are the base's."""
        behind = self._branch.ancestors(stage_id)
        stages = self._branch.stages
        if any(each not in stages or heading(stages[each].section).kind in TEST_PHASES for each in behind):
            return []  # no commit tells what a step fetched or made
        gets = [each for each in behind if heading(stages[each].section).kind in GETS]
        if any(each not in self._gets for each in gets):
            return []
        if not any(self._gets[each].info.keys() & {"commit", "revision"} for each in gets):
            return []
        return [run for run in self._runs if self._has_the_sources(run, gets)]

    def add(self, base: RunView, failure_kinds: Mapping[str, str]) -> None:
        """For the next push."""
        results = {result.id: result for result in base.results} | self._gets
        stages = {**base.stages, **{each: self._fetched.stages[each] for each in self._gets}}
        self._bases.add(base._replace(results=list(results.values()), stages=stages), failure_kinds)

    def removed(self) -> dict[str, str]:
        """The base's passing tests that the branch no longer has, if a whole run of the base is on record."""
        branch = self._branch
        if branch.info.partial or branch.info.sample or not self._gets:
            return {}
        whole = [run for run in self._runs if not run.info.partial and self._has_the_sources(run, list(self._gets))]
        if not whole:
            return {}
        base = whole[0]
        present = {result.id for result in branch.results}
        names = {each: base.label(each) for each in base.index if each not in present and base.status(each) in PASSES}
        # A section that could not list its tests has a result of its own to show for them.
        unlisted = tuple(f"[{each.section}]" for each in branch.results if each.id == each.node)
        return {each: name for each, name in names.items() if not name.startswith(unlisted)}

    def _has_the_sources(self, run: Summary, gets: Sequence[str]) -> bool:
        products = run.products
        stages = self._fetched.stages
        return all(products.get(each, {}).get("fingerprint") == stages[each].fingerprint for each in gets)

    def _alike(self, history: History) -> Iterator[Summary]:
        now = self._fetched.info
        for run in islice(history.newest_first(now.ini), _SEARCHED):
            then = run.info
            is_here = is_same_file(then, now) and is_same_machine(then, now)
            is_clean = not any("incremental" in product["info"] for product in run.products.values())
            if is_here and is_clean and then.variables == now.variables and self._has_the_configuration(then):
                yield run

    def _has_the_configuration(self, then: RunInfo) -> bool:
        now = self._fetched.info
        for section in then.config.keys() | now.config.keys():
            if heading(section).kind == "reporter":
                continue
            old, new = then.config.get(section, {}), now.config.get(section, {})
            for key in old.keys() | new.keys():
                if not is_same_text(then, now, old.get(key), new.get(key)) and not self._is_idle(section, key):
                    return False
        return True

    def _is_idle(self, section: str, key: str) -> bool:
        """Does the key at most name a commit here? A nightly need not have named the base in the same words."""
        if key == "description":
            return True
        if key not in self._revision_keys or section not in self._document:
            return False
        return heading(section).kind in GETS or not self._document.is_variable(section, key)


def _revision_keys(project: Project, base: RunInfo) -> set[str]:
    """Those of `--against` that choose commits: `scm_rev` and its like, and the variables of gets."""
    document = project.document
    gets = [section for section in document if heading(section).kind in GETS]
    keys = set()
    for override in parse_overrides(project.options.against, {}):
        is_variable = any(document.is_variable(get, override.key) for get in gets)
        if override.key.endswith("_rev") or (is_variable and not base.overridden.get(override.key)):
            keys.add(override.key)
    return keys
