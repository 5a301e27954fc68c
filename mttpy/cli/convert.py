"""Write the native INI file that a pymtt file stands for."""

from __future__ import annotations

import argparse
import os
import sys
from collections.abc import Iterable
from pathlib import Path

from mttpy.api import ConfigError, Section, read_ini_text, write_atomically
from mttpy.config.ini.overrides import parse_overrides
from mttpy_plugins.dialects.pymtt.dialect import is_pymtt
from mttpy_plugins.dialects.pymtt.translate import translate

from .terminal import Terminal


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("-f", "--file", required=True, type=Path, help="the pymtt file")
    parser.add_argument("-o", "--output", type=Path, help="the file to write; by default stdout")
    parser.add_argument("overrides", nargs="*", metavar="KEY=VALUE", help="pymtt keys to change")


def main(args: argparse.Namespace, terminal: Terminal) -> int:
    text = read_ini_text(args.file)
    if not is_pymtt(text):
        raise ConfigError(f"{args.file} is not a pymtt file; mttpy reads it as it is")
    if args.output and args.output.exists() and args.output.samefile(args.file):
        raise ConfigError(f"{args.output} is the pymtt file itself; write to another")
    sections, unused, warnings = translate(text, args.file, parse_overrides(args.overrides, {}), os.environ)
    for section in sections:
        if section.errors:
            raise section.errors[0]
    for warning in [*warnings, *(f"{each.origin}: no section has such a key" for each in unused)]:
        terminal.warning(warning)
    native = as_ini(sections).encode(errors="surrogateescape")
    if args.output:
        # It holds whatever passwords the original does.
        write_atomically(args.output, native, mode=args.file.stat().st_mode & 0o666)
    else:
        sys.stdout.buffer.write(native)
    return 0


def as_ini(sections: Iterable[Section]) -> str:
    return "\n".join(f"[{each.name}]\n" + "".join(_line(*item) for item in each.items()) for each in sections)


def _line(key: str, text: str) -> str:
    if "\n" not in text:
        return f"{key} = {text}\n"
    mark = "END"
    while mark in text.split("\n"):
        mark += "_"
    return f"{key} = <<{mark}\n{text}\n{mark}\n"
