"""Judge by `skipped` and `pass` alone, as mttpy does without any analyzer."""

from __future__ import annotations

from mttpy.api import hookimpl


@hookimpl
def mtt_test_analyze() -> None:
    return None
