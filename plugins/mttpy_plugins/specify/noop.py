"""One test that has no executable: the launcher's `exec` is all there is to run."""

from __future__ import annotations

from collections.abc import Sequence

from mttpy.api import Case, Scope, hookimpl


@hookimpl
def mtt_test_specify(scope: Scope) -> Sequence[Case]:
    return [Case("", name=scope.section.rpartition(":")[2].strip())]
