"""The keys that all launchers share, so that a section changes launcher by its `module` alone."""

from __future__ import annotations

import re
import shlex
from typing import Annotated

from mttpy.api import Keys, Words, key, parse_lines


def parse_settings(text: str) -> dict[str, str]:
    """`NAME=value` words, or `NAME value` on a line of its own. The last value of a name wins."""
    settings = {}
    for line in parse_lines(text):
        if spaced := re.fullmatch(r"(\w+)\s+(?:=\s*)?(.*)", line):
            settings[spaced[1]] = spaced[2]
            continue
        for word in shlex.split(line):
            if not (setting := re.fullmatch(r"(\w+)=(.*)", word)):
                raise ValueError(f"expected NAME=value, not '{word}'")
            settings[setting[1]] = setting[2]
    return settings


Settings = Annotated[dict[str, str], parse_settings]


class LaunchKeys(Keys):
    mca: Settings = key("Open MPI's MCA parameters, as `name=value` words.", default={})
    env: Settings = key("Variables for the ranks, as `NAME=value` words.", default={})
    options: Words = key("More arguments for the launcher.", default=())
    command: Words = key("The launcher, if it is not the usual one.", default=())
