"""Whether a run is worth a message."""

from __future__ import annotations

from typing import Literal

from mttpy.api import Report

When = Literal["always", "failure", "change"]
WHEN_HELP = (
    "`always`; on `failure`, which is any verdict but passed; or on `change`: the first run, another verdict than"
    " the last run's, or a test that newly fails or is fixed."
)


def wanted(when: When, report: Report) -> bool:
    verdict = report.run.verdict
    if when == "failure":
        return verdict != "passed"
    if when == "change" and (news := report.news):
        return verdict != report.earlier[-1].verdict or bool(news.new_failures or news.fixed)
    return True
