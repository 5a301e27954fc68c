"""Comparing what two runs recorded, when one of them masked more than the other."""

from __future__ import annotations

import glob
from fnmatch import fnmatchcase

from mttpy.api import RunInfo
from mttpy.process.secrets import MASK


def is_same_text(then: RunInfo, now: RunInfo, one: str | None, other: str | None) -> bool:
    """Runs that knew as many secrets masked alike, so between them a mask does not stand for just anything."""
    if one == other:
        return True
    if one is None or other is None or then.secrets == now.secrets:
        return False
    return _hides(one, other) or _hides(other, one)


def _hides(masked: str, text: str) -> bool:
    return MASK in masked and fnmatchcase(text, "?*".join(map(glob.escape, masked.split(MASK))))
