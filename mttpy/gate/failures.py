"""Trying the branch's failures, and the tests that skipped themselves, on the base."""

from __future__ import annotations

import contextlib
import itertools
from collections import defaultdict
from collections.abc import Mapping, Sequence

from mttpy.analysis.failure_kinds import failure_kinds
from mttpy.analysis.signature import signatures
from mttpy.api import FAILURES, PASSES, TEST_PHASES, Launcher, Result, RunView

from .evidence import MOST_TRIES, Evidence, Finding, Seen
from .records import Records
from .sides import GETS, Sides

_NOT_THE_TESTS_FAULT = ("launch_refused", "wrong_mpi", "config", "dependency", "not_wanted")
# Failures that the base does not share are tried again on the branch: once, or more often while that is cheap.
_SHARE_FOR_CONFIRMING = 0.03
_MOST_CONFIRMATIONS = 4


class Inquiry:
    """Fills `findings` and `base_logs`, by id. What is in them stays true if the gate is cut short."""

    def __init__(self, branch: RunView, sides: Sides, records: Records, launchers: Sequence[Launcher]) -> None:
        self.findings: dict[str, Finding] = {}
        self.base_logs: dict[str, str] = {}
        self._branch = branch
        self._sides = sides
        self._records = records
        self._launchers = launchers
        self._passes = [result for result in branch.results if result.status == "pass"]
        self._kinds = failure_kinds(branch, signatures(branch, launchers))
        self._tests = {result.id: result for result in branch.results if is_in_question(result)}
        self._repeats: dict[tuple[str, ...], list[Result]] = defaultdict(list)
        for result in branch.results:
            self._repeats[result.repeat_group].append(result)
        self._open = {test.id: _first_evidence(self._repeats[test.repeat_group]) for test in self._tests.values()}
        self._recalled: set[str] = set()

    def run(self) -> None:
        for test in self._tests.values():
            self._recall(test)
        for test in self._tests.values():
            if test.status == "skip" and test.parent and test.parent not in self._open:
                self._open.pop(test.id, None)  # it is not worth a second run of its whole suite
        for turn in range(2 * MOST_TRIES):
            if tests := [self._tests[each] for each, evidence in self._open.items() if evidence.wants_base()]:
                self._try_base(tests)
            if turn == 0:
                self._plan_confirmations()
            if tests := [self._tests[each] for each, evidence in self._open.items() if evidence.wants_branch()]:
                self._try_branch(tests)
            for test_id, evidence in list(self._open.items()):
                if not evidence.wants_base() and not evidence.wants_branch():
                    self._settle(self._tests[test_id], evidence.finding())

    def _recall(self, test: Result) -> None:
        """A failure that looks different on record is tried again, since the passes around it decide how it is read."""
        if test.phase not in TEST_PHASES:
            return
        runs = self._records.of(test.node)
        if test.status == "skip":
            if any(run.status(test.id) in PASSES for run in runs):
                self._recalled.add(test.id)
                self._settle(test, _skip_finding(passes_on_base=True))
            elif any(run.status(test.id) == "skip" and run.reason(test.id) == test.reason for run in runs):
                self._settle(test, _skip_finding(passes_on_base=False))
            return
        seen = self._open[test.id].base
        for run, repeat in itertools.product(runs, self._repeats[test.repeat_group]):
            if run.status(repeat.id) in PASSES:
                seen["passed"] += 1
            elif run.failure_kind(repeat.id) == self._kinds[test.id]:
                seen["alike"] += 1
        if seen:
            self._recalled.add(test.id)

    def _plan_confirmations(self) -> None:
        commands = {result.id: result for result in self._branch.results}
        suspects = {self._tests[each].parent or each for each, found in self._open.items() if not found.base["alike"]}
        cost = sum(commands[each].duration for each in suspects)
        tests = [each for each in commands.values() if each.phase in TEST_PHASES and not each.parent]
        whole = sum(each.duration for each in tests) / self._branch.info.jobs
        affordable = int(_SHARE_FOR_CONFIRMING * whole / max(cost, 1e-6))
        for evidence in self._open.values():
            evidence.enough = 1 + min(max(affordable, 1), _MOST_CONFIRMATIONS)

    def _try_base(self, tests: Sequence[Result]) -> None:
        groups = {test.repeat_group for test in tests}
        repeats = [repeat for group in groups for repeat in self._repeats[group]]
        company = self._company([test for test in tests if self._open[test.id].branch["passed"]])
        base = self._sides.on_base([*repeats, *company], alone=bool(company))  # `-j` would split their launch
        kinds = self._kinds_in(base)
        with contextlib.suppress(OSError):  # closing the run will say that the history cannot be written
            self._records.add(base, kinds)
        results = {result.id: result for result in base.results}
        for test in tests:
            there = results.get(test.id)
            self._recalled.discard(test.id)
            if there and there.log and not self._open[test.id].base["otherwise"]:
                self.base_logs[test.id] = there.log
            if finding := _at_first_sight(test, there, base):
                self._settle(test, finding)
                continue
            for repeat in self._repeats[test.repeat_group]:
                if repeat.id in results and results[repeat.id].status != "cancelled":
                    self._open[test.id].base[self._seen(test, results[repeat.id], kinds)] += 1

    def _company(self, tests: Sequence[Result]) -> list[Result]:
        """The cases that shared a launch with these. One that passes alone may fail only after them."""
        launches = {test.files["batch"] for test in tests if "batch" in test.files}
        return [result for result in self._branch.results if result.files.get("batch") in launches]

    def _try_branch(self, tests: Sequence[Result]) -> None:
        branch = self._sides.on_branch(tests)
        passed = {result.id for result in branch.results if result.status in PASSES}
        kinds = self._kinds_in(branch)
        for test in tests:
            evidence = self._open[test.id]
            evidence.branch["passed" if test.id in passed else "alike"] += 1
            evidence.varies |= kinds.get(test.id, self._kinds[test.id]) != self._kinds[test.id]

    def _seen(self, test: Result, there: Result, kinds: Mapping[str, str]) -> Seen:
        if there.status in PASSES:
            return "passed"
        if kinds.get(there.id) == self._kinds[test.id]:
            return "alike"
        return "otherwise"

    def _kinds_in(self, run: RunView) -> Mapping[str, str]:
        """With the branch's passes, so that both sides' logs are read past the same harmless warnings."""
        failures = [result for result in run.results if result.status in FAILURES]
        if not failures:
            return {}
        run = run._replace(results=[*self._passes, *failures])
        return failure_kinds(run, signatures(run, self._launchers))

    def _settle(self, test: Result, finding: Finding) -> None:
        if finding.blame == "base" and test.status == "error":
            finding = Finding("undecided", "it cannot run on the base either, so nothing was tested")
        if test.id in self._recalled:
            finding = finding._replace(why=f"{finding.why} (from the history)")
        del self._open[test.id]
        self.findings[test.id] = finding


def is_in_question(result: Result) -> bool:
    """A get that fails says nothing of the sources, and nor does what happens outside the sections."""
    if result.section == "MTT" or result.phase in GETS or result.blame:
        return False
    return result.status in FAILURES or result.cause == "not_applicable"


def obstacle(run: RunView, test: Result) -> str:
    """What kept a side from getting to the test; empty if nothing did."""
    behind = {*run.ancestors(test.node), test.node}
    for result in run.results:
        if result.section == "MTT" and result.cause != "no_tests":
            return f"{result.name} failed there: {result.reason}"
        if result.node in behind - {test.node} and result.status in FAILURES:
            return f"[{result.section}] fails there: {result.reason}"
        if result.id in (test.node, test.parent, test.id) and result.cause in _NOT_THE_TESTS_FAULT:
            return f"[{result.section}] {result.reason}"
    return ""


def _first_evidence(repeats: Sequence[Result]) -> Evidence:
    failures = sum(len(each.attempts) + (each.status in FAILURES) for each in repeats)
    return Evidence(failures=failures, passes=sum(each.status in PASSES for each in repeats))


def _at_first_sight(test: Result, there: Result | None, base: RunView) -> Finding | None:
    """What needs no more tries. `there` is the test's result on the base."""
    if test.status == "skip":  # it may stand for a whole section
        return _skip_finding(any(each.status in PASSES and test.id in (each.id, each.node) for each in base.results))
    has_run = there is not None and there.status not in ("skip", "error", "cancelled")
    if not has_run and (why := obstacle(base, test)):
        return Finding("undecided", f"it could not be tried on the base: {why}")
    if any(each.status == "cancelled" and each.id in (test.id, test.parent, test.node) for each in base.results):
        return None  # a limit on failures stopped the base, and the next turn gets further
    if there is None:
        return _absent_finding(test, base)
    if test.phase not in TEST_PHASES:
        if there.status in PASSES:
            return Finding("branch", "it builds on the base")
        return Finding("undecided", "it does not build on the base either, so what needs it was not tested")
    if there.status == "skip":
        return Finding("branch", "the base skips it")
    if there.status == "error" and test.status != "error":
        return Finding("branch", f"the base cannot run it: {there.reason}")
    return None


def _absent_finding(test: Result, base: RunView) -> Finding:
    if test.id == test.node and test.id in base.stages:
        return Finding("branch", "the base can list these tests")
    for result in base.results:
        if result.id == test.parent and result.status in FAILURES and result.cause != "subtests":
            return Finding("undecided", f"the base may not have got to it: {result.reason}")
    return Finding("branch", "the base does not have it")


def _skip_finding(passes_on_base: bool) -> Finding:
    """The branch may have broken the very thing whose absence makes the test skip."""
    if passes_on_base:
        return Finding("undecided", "it skipped itself, but passes on the base")
    return Finding("", "it does not pass on the base either")
