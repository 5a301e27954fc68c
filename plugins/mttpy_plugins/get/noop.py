"""Fetch nothing."""

from __future__ import annotations

from mttpy.api import Source, hookimpl


@hookimpl
def mtt_mpi_get() -> Source:
    return Source(None, "noop", "noop")


mtt_test_get = mtt_mpi_get
