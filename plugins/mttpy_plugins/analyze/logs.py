"""Reading a log of any size, and what all analyzers do with it."""

from __future__ import annotations

import re
from collections.abc import Iterator
from pathlib import Path

from mttpy.api import Findings, Step, one_line

_LONGEST_LINE = 2**18
_OVERLAP = 1024
# mttpy's `timestamp`, then the tag of `mpirun --tag-output`.
_PREFIX = re.compile(r"(?:\d{4}-\d\d-\d\dT[\d:.]+Z ?)?(?:\[\d+,\d+\](?:\[[^]]*\])?<std(?:out|err)>:)?")
_COLOUR = re.compile(r"\x1b\[[0-9;?]*[A-Za-z]")
_GAP = re.compile(r"\[mttpy: [\d,]+ bytes are left out here")

CUT = Findings("error", "the log outgrew its size limit and lost its middle, so it cannot be judged")


def read_lines(path: str | Path | None) -> Iterator[str]:
    """Each line as the program wrote it, less colours and trailing blanks. An endless line comes in pieces that
    overlap, so that a pattern is found wherever it lies."""
    if not path:
        return
    with open(path, encoding="utf-8-sig", errors="replace") as log:
        carried = ""
        while piece := log.readline(_LONGEST_LINE):
            line = carried + piece if carried else _PREFIX.sub("", piece, count=1)
            carried = "" if piece.endswith("\n") else piece[-_OVERLAP:]
            if not _GAP.match(line):
                yield _COLOUR.sub("", line).rstrip()


def was_cut(step: Step) -> bool:
    ended = step.context.exit
    return ended is not None and ended.dropped > 0


def quoted(line: str) -> str:
    """A line of a log, short enough for a reason."""
    return one_line(line, 200)
