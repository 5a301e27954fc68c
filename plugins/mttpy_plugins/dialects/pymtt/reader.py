"""pymtt's INI syntax, which is that of Python's configparser, read with the line of every key."""

from __future__ import annotations

import re
from typing import NamedTuple

from mttpy.api import ConfigError, OnMistake, Origin


class Raw(NamedTuple):
    key: str  # as written
    text: str
    origin: Origin


class RawSection(NamedTuple):
    title: str
    origin: Origin
    options: dict[str, Raw]  # by key as written


def read(text: str, file: str, report: OnMistake) -> list[RawSection]:
    """A line that is indented further than its key continues the value."""
    sections: dict[str, RawSection] = {}
    section: RawSection | None = None
    values: list[tuple[RawSection, Raw, list[str]]] = []
    lines: list[str] = []  # of the value that is open
    indent = 0
    for number, line in enumerate(re.split(r"\r\n?|\n", text), 1):
        content = line.strip()
        origin = Origin(file, number)
        depth = len(line) - len(line.lstrip())
        if content.startswith(("#", ";")) or not (content or lines):
            continue
        if lines and (depth > indent or not content):
            lines.append(content)
            continue
        lines = []
        indent = depth
        if header := re.match(r"\[(.+)\]", content):
            title = header[1]
            if title in sections and title != "DEFAULT":
                report(ConfigError(f"[{title}] appears twice; the first is at {sections[title].origin}", origin))
                sections[title].options.clear()
            section = sections.setdefault(title, RawSection(title, origin, {}))
        elif (option := re.fullmatch(r"([^=:]+)[=:](.*)", content, re.DOTALL)) and section:
            raw = Raw(key=option[1].strip(), text="", origin=origin)
            lines = [option[2].strip()]
            if raw.key in section.options:
                report(ConfigError(f"[{section.title}] sets '{raw.key}' twice", origin))
            section.options[raw.key] = raw
            values.append((section, raw, lines))
        else:
            wanted = "[section], key = value or a comment" if section else "a [section] first"
            report(ConfigError(f"expected {wanted}, not {content.partition('=')[0][:60]!r}", origin))
    for owner, raw, parts in values:
        owner.options[raw.key] = raw._replace(text="\n".join(parts).strip())
    return list(sections.values())
