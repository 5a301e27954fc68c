"""Telling a pymtt file from a native one, and reading the title of a pymtt section."""

from __future__ import annotations

import re
from typing import NamedTuple

# In the order in which pymtt runs them, each with the native kind of section that it becomes.
STAGES = {
    "MTTDefaults": "",
    "BIOS": "",
    "Firmware": "",
    "Provision": "",
    "Profile": "",
    "MiddlewareGet": "MPI get",
    "MiddlewareBuild": "MPI install",
    "TestGet": "Test get",
    "TestBuild": "Test build",
    "LauncherDefaults": "",
    "TestRun": "Test run",
    "Reporter": "Reporter",
}
AS_FETCHED = " as fetched"  # ends the name of a build that only stands between a get and its users

_START = r"(?im)^\ufeff?[ \t]*\[[ \t]*(?:(?:asis|skip|stop)[ \t]+)*"
_OWN = _START + r"(?:MTTDefaults|Profile|Middleware(?:Get|Build)|Test(?:Get|Build|Run)|LauncherDefaults)[ \t]*[]:]"
_NATIVE = _START + r"(?:MTT[ \t]*]|(?:MPI|Test)[ \t]+\w+[ \t]*:|Step[ \t]*:)"


def is_pymtt(text: str) -> bool:
    text = text.replace("\r", "\n")
    if re.search(_NATIVE, text):
        return False
    return bool(re.search(_OWN, text) or re.search(r"(?im)^[ \t]*plugin[ \t]*[=:]", text))


class Title(NamedTuple):
    stage: str  # a key of STAGES; empty for a section that only holds values
    name: str
    marks: frozenset[str] = frozenset()  # ASIS, SKIP and STOP

    @property
    def key(self) -> tuple[str, str]:
        return self.stage, self.name.lower()

    @property
    def native(self) -> str:
        return f"{STAGES[self.stage]}: {self.name}"


def title(text: str) -> Title:
    head, _, name = text.partition(":")
    *marks, word = head.split() or [""]
    stage = next((stage for stage in STAGES if stage.lower() == word.lower()), "")
    name = re.sub(r"[,&@\\]", "_", " ".join(name.split())) or word  # it must survive in a native list of names
    if name.lower() in ("all", "none"):
        name += "_"
    return Title(stage, name, frozenset(map(str.upper, marks)))
