"""What a reporter is handed."""

from __future__ import annotations

from pathlib import Path
from typing import Protocol

from .results import RunView

__all__ = ["Report"]


class Report(Protocol):
    """A run with what mttpy concludes from it. Each conclusion is worked out when first asked for."""

    @property
    def run(self) -> RunView: ...

    @property
    def target(self) -> Path | None:
        """The file that `mttpy report` was asked to write, which beats the reporter's keys."""
