"""Sections that an INI builds on but does not define, taken from the runs that made their products."""

from __future__ import annotations

from mttpy.api import Entry, Origin, Section, heading, parse_names
from mttpy.config.ini.document import Document
from mttpy.store.products import ProductStore

from .sections import PHASES


def borrowed_sections(document: Document, shelf: ProductStore, every_install: bool) -> list[Section]:
    headings = [found for found in map(heading, document) if found.kind in (*PHASES, "step")]
    wanted: set[tuple[str, str]] = set()
    for section in (document[found.section] for found in headings if not found.disabled):
        wanted |= {(str(kind), name.lower()) for kind in PHASES[:4] for name in parse_names(section.get(kind, ""))}
        wanted |= {(need.kind, need.name.lower()) for need in map(heading, parse_names(section.get("needs", "")))}
    defined = {(found.kind, found.name.lower()) for found in map(heading, document)}
    wanted = {(kind, name) for kind, name in wanted - defined if kind and name not in ("all", "none")}
    every_install &= not any(found.kind == "mpi_install" for found in headings)
    sections = {}
    for shelved in shelf if wanted or every_install else ():
        if (shelved.phase, shelved.name.lower()) in wanted or (every_install and shelved.phase == "mpi_install"):
            for name, texts in shelved.sections.items():
                if (heading(name).kind, heading(name).name.lower()) not in defined:
                    origin = Origin(f"[{name}] of an earlier run")
                    sections[name.lower()] = Section(
                        name, origin, {k: Entry(text, origin) for k, text in texts.items()}
                    )
    return list(sections.values())
