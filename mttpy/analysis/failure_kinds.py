"""How a test failed, in a form that is the same in another build of other sources if the fault is."""

from __future__ import annotations

import re
from collections.abc import Mapping

from mttpy.api import FAILURES, RunView, digest

from .signature import Signature

# Temporary files, and numbers: an edit moves an assertion to another line.
_BY_CHANCE = re.compile(r"/(?:tmp|dev/shm)/\S*|\d+|#")


def failure_kinds(run: RunView, signatures: Mapping[str, Signature]) -> dict[str, str]:
    """A digest for each failure, by id."""
    failures = [result for result in run.results if result.status in FAILURES]
    explained = {result.parent for result in failures}  # by their sub-results, each of which has its own kind
    kinds = {}
    for result in failures:
        line = ""
        if result.id not in explained and result.cause != "time_limit":
            line = _BY_CHANCE.sub("", signatures[result.id].key)
        kinds[result.id] = digest(result.status, result.cause, result.exit_code, result.signal, line)
    return kinds
