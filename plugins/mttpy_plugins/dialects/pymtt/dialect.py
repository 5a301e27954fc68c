"""Telling a pymtt file from a native one, and reading the title of a pymtt section."""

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
# They end the names of sections that only stand between a folder and its users.
AS_FETCHED = " as fetched"
AS_INSTALLED = " as installed"
AS_BUILT = " as built"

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
        """In a stage without a kind of its own, only a command becomes a section."""
        if STAGES[self.stage]:
            return f"{STAGES[self.stage]}: {self.name}"
        if self.name == self.stage:
            return f"Step: {self.stage}"
        return f"Step: {self.stage} {self.name}"


def title(text: str) -> Title:
    head, _, name = text.partition(":")
    *marks, word = head.split() or [""]
    stage = next((stage for stage in STAGES if stage.lower() == word.lower()), "")
    marks += re.findall(r"(?<![A-Za-z])(?:SKIP|STOP)(?![A-Za-z])", name)  # pymtt finds these two anywhere
    name = re.sub(r'[,&@\\"$]', "_", " ".join(name.split())) or word  # it must survive in native lists and calls
    if name.lower() in ("all", "none"):
        name += "_"
    return Title(stage, name, frozenset(map(str.upper, marks)))
