"""Values that answer yes or no, such as `pass` and `when`."""

from __future__ import annotations

import re

from mttpy.api import ConfigError, Section, parse_switch

from .language.library import Paster
from .language.template import VARIABLE, scan

# Perl MTT read only the leading number of a value, so real files have one `)` too many, or a comment, after it.
_TRAILER = re.compile(r"(?<=[^\s)])\s*+(\)++|\)*+\s*+[#;].*+)\s*+\Z", re.DOTALL)
_NO = ("0", "no", "false", "off")
_CALL = "\0"  # stands for one, so that a trailer after it is found


def without_trailer(text: str) -> str:
    return _TRAILER.sub("", text)


def means_yes(answer: str) -> bool:
    """Any text is true but these. Stray spaces, one `)` too many or a comment do not make a false answer true.

    A key that is given twice has two answers, and both must be true.
    """
    answers = without_trailer(answer).lower().split()
    if set(answers) <= {*_NO, "1"}:
        return set(answers) == {"1"}
    return True


def stray_text(section: Section, key: str) -> str:
    """What a condition has beside its calls. One without calls may be a yes or a no, or for `when` one variable.

    Any text that a funclet gives is true, so `&test_wexitstatus() == 0` would pass everything.
    """
    beside = ""
    try:
        # A variable that the section lacks gets its text at run time, and counts as a call.
        text = VARIABLE.sub("&variable()", Paster(section, _foreign_variables(section)).paste(key.lower(), ()))
        end = 0
        for segment in scan(text):
            beside += segment.text + _CALL
            end = segment.end
    except ConfigError:  # its evaluation says what is wrong
        return ""
    beside = without_trailer(beside + text[end:])
    if _CALL in beside:
        return beside.replace(_CALL, "").strip()
    if key == "when" and VARIABLE.fullmatch(section[key].strip()):
        return ""
    try:
        parse_switch(beside)
    except ValueError:
        return beside.strip()
    return ""


def _foreign_variables(section: Section) -> set[str]:
    """Those that the section lacks, and its matrix axes."""
    names = {name.lower() for text in section.values() for _, name in VARIABLE.findall(text)}
    axes = re.findall(r"\w+", section.get("matrix", "").lower())
    return names.difference(section).union(axes)
