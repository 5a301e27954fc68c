"""What each `resultTest=` of a testlist asks of a test's output."""

from __future__ import annotations

import re
from typing import NamedTuple

from mttpy.api import Findings, Result, Step

from ..analyze.logs import CUT, quoted, was_cut
from .own_runner import printed_lines

_WARNING = re.compile(r"MPICH: |WARNING: |(Abort.*)?application called MPI_Abort")
# Not the test's own words, but those of a compiler's runtime, a checkpointer, Slurm and PSM3.
_HARMLESS = re.compile(
    r"(FORTRAN STOP|requesting checkpoint|checkpoint completed)$"
    r"|^srun: error: .*: signal: Communication connection failure"
    r"|First PKT received is not PSM pkt"
)


class Rule(NamedTuple):
    must_fail: bool = False
    needs_no_errors: bool = False  # it must print `No Errors`, once, and nothing else
    may_warn: bool = False

    def judge(self, step: Step, result: Result) -> Findings:
        if result.status != "pass":  # by its exit status
            return Findings()
        said_no_errors = skipped = False
        unexpected = []
        for line in printed_lines(result):
            if line.strip() in ("No Errors", "No errors") and not said_no_errors:
                said_no_errors = True
            elif line.strip() == "Test Skipped":
                skipped = True
            elif not self._allows(line):
                unexpected.append(line)
        if unexpected:
            return Findings("fail", f"unexpected output: {quoted(' '.join(unexpected[:3])) or 'a blank line'}")
        if self.needs_no_errors and was_cut(step):
            return CUT
        if self.needs_no_errors and not said_no_errors and (self.must_fail or not skipped):
            return Findings("fail", "it did not print 'No Errors'")
        if skipped:
            return Findings("skip", "it printed 'Test Skipped'")
        return Findings()

    def _allows(self, line: str) -> bool:
        if not self.needs_no_errors:
            return True
        if _WARNING.match(line):
            return self.may_warn
        return bool(_HARMLESS.search(line))


RULES = {
    "TestNormal": Rule(needs_no_errors=True),
    "TestAllowWarnings": Rule(needs_no_errors=True, may_warn=True),
    "TestStatus": Rule(must_fail=True),
    "TestErrFatal": Rule(must_fail=True),
    "TestStatusNoErrors": Rule(must_fail=True, needs_no_errors=True, may_warn=True),
    "TestBench": Rule(),
}
