"""Write the native INI file that a file of another dialect stands for."""

from __future__ import annotations

import argparse
import os
import sys
from collections.abc import Iterable
from pathlib import Path

from mttpy.api import ConfigError, IniFile, Section, read_ini_text, write_atomically
from mttpy.config.ini.document import refuse
from mttpy.config.ini.overrides import parse_overrides
from mttpy.extensions.plugin_hooks import PluginHooks

from .terminal import Terminal


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("-f", "--file", required=True, type=Path, help="the file to convert")
    parser.add_argument("-o", "--output", type=Path, help="the file to write; by default stdout")
    parser.add_argument("overrides", nargs="*", metavar="KEY=VALUE", help="keys of that dialect to change")


def main(args: argparse.Namespace, terminal: Terminal) -> int:
    overrides = parse_overrides(args.overrides, {})
    file = IniFile(
        path=args.file, text=read_ini_text(args.file), overrides=overrides, env=os.environ, on_mistake=refuse
    )
    translated = PluginHooks(args.registry).dialect(file)
    if translated is None:
        raise ConfigError(f"{args.file} is not in another dialect; mttpy reads it as it is")
    if args.output and args.output.exists() and args.output.samefile(args.file):
        raise ConfigError(f"{args.output} is the file itself; write to another")
    sections, unused, warnings = translated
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
