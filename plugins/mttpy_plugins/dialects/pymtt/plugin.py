"""The INI files and the command line of pymtt, MTT's Python client."""

# Each hook imports its work, because this is loaded for every run.

from __future__ import annotations

import os
from collections.abc import Mapping, Sequence

from mttpy.api import IniFile, Launcher, Translated, hookimpl

from .dialect import is_pymtt

_HEAD = 2**16  # enough of a file to tell its dialect


@hookimpl
def mtt_dialect(file: IniFile) -> Translated | None:
    if not is_pymtt(file.text):
        return None
    from .translate import translate

    return translate(file)


@hookimpl
def mtt_arguments(arguments: Sequence[str], env: Mapping[str, str]) -> Sequence[str] | None:
    names = [word.removeprefix("--file=") for word in arguments]
    files = list(filter(_is_pymtt_file, names))
    if not files:
        return None
    from .flags import native

    return native(arguments, files, env)


@hookimpl
def mtt_launchers() -> list[Launcher]:
    return [Launcher(name="ALPS", programs=("aprun",), refusals=("apsched: ",))]


def _is_pymtt_file(word: str) -> bool:
    if word.startswith("-") or not os.path.isfile(word) or not os.access(word, os.R_OK):
        return False
    with open(word, encoding="utf-8-sig", errors="replace") as file:
        return is_pymtt(file.read(_HEAD))
