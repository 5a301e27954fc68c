"""What tells a test's processes from all others, on any node."""

from __future__ import annotations

import contextlib
from collections.abc import Sequence


def mark_of(pids: Sequence[int]) -> str:
    """The `NAME=value` that the supervisor gave the test, and that its ranks inherit on every node."""
    import psutil

    for pid in pids:
        with contextlib.suppress(psutil.Error):
            for name, value in psutil.Process(pid).environ().items():
                if name.endswith("MTTPY_TAG"):
                    return f"{name}={value}"
    return ""
