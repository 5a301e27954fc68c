"""A report of a sanitizer or valgrind in one line: what went wrong, and its first frame."""

import os
import re

from mttpy.api import one_line, plain
from mttpy.process.lookout import HEADLINE

# As in `#0 0x4011 in main /src/a.c:9`, `#0 main a.c:9 (a.out+0x11)` and `#1 0x7f11 in MPI_Init (/lib/libmpi.so+0x11)`.
_SANITIZER_FRAME = re.compile(
    r"#\d+ +(?:0x[\da-f]+ +(?:in )?)?(?P<function>.*?) ?(?:<null> )?"
    r"(?:(?P<file>\S+?:\d+)(?::\d+)?(?: \(.*\))?|\((?P<module>\S+)\+0x[\da-f]+\)(?: \(BuildId.*)?)$"
)
# As in `at 0x4011: main (a.c:9)` and `by 0x7F11: MPI_Init (in /lib/libmpi.so)`.
_VALGRIND_FRAME = re.compile(r"(?:at|by) 0x\w+: (?P<function>.*) \((?:in (?P<module>.*)|(?P<file>.*))\)$")
_OF_THE_TOOL = re.compile(
    r"libsanitizer|compiler-rt|lib[a-z]+san\.so|__interceptor_|__[a-z]+san_|vg_replace_|vgpreload_"
)
_PARTICULARS = re.compile(r" (?:on (?:unknown )?address|at 0x|on 0x|\(pc |in loss record).*|:? \(?\[?0x.*")
_LONGEST = 200


def summary(report: str) -> str:
    """Such as `AddressSanitizer: heap-buffer-overflow in fill (ring.c:9)`. `report` is from a `Lookout`."""
    lines = plain(report).splitlines()
    headline = re.match(HEADLINE, lines[0])
    if headline is None:  # it holds characters that a terminal would not show
        return one_line(lines[0], _LONGEST)
    if headline["undefined"]:
        what = one_line(headline["undefined"], _LONGEST)
        return f"UndefinedBehaviorSanitizer: {what} at {os.path.basename(headline['place'])}"
    if headline["valgrind"]:
        what = f"valgrind: {headline['valgrind']}"
        frame = _first_frame(_VALGRIND_FRAME, [line for line in lines if headline["process"] in line])
    else:
        what = headline["sanitizer"] or headline["threads"]
        frame = _first_frame(_SANITIZER_FRAME, lines)
    what = one_line(_PARTICULARS.sub("", what), _LONGEST)
    if not frame:
        return what
    return f"{what} in {frame}"


def _first_frame(pattern: re.Pattern[str], lines: list[str]) -> str:
    """The tool's own `malloc` or `memcpy` says nothing of the fault, so its caller counts."""
    for line in lines:
        frame = pattern.search(line.rstrip())
        if frame and not _OF_THE_TOOL.search(frame[0]):
            place = os.path.basename(frame["file"] or frame["module"])
            return f"{one_line(frame['function'], _LONGEST) or '???'} ({place})"
    return ""
