"""Sections that an INI builds on but does not define, taken from the runs that made their products."""

from __future__ import annotations

from mttpy.api import Entry, Heading, Origin, Section, heading, parse_names
from mttpy.config.ini.document import Document
from mttpy.store.products import ProductStore

from .sections import PHASES, PRODUCT_PHASES


def borrowed_sections(document: Document, products: ProductStore, every_install: bool) -> list[Section]:
    """With `every_install`, a file that has no install of its own takes all that are on record."""
    defined = {_identity(found) for found in map(heading, document)}
    wanted = _named_parents(document) - defined
    every_install &= not any(kind == "mpi_install" for kind, _ in defined)
    if not (wanted or every_install):
        return []
    sections = {}
    for product in products:
        if (product.phase, product.name.lower()) in wanted or (every_install and product.phase == "mpi_install"):
            for name, texts in product.sections.items():
                if _identity(heading(name)) not in defined:
                    origin = Origin(f"[{name}] of an earlier run")
                    entries = {key: Entry(text, origin) for key, text in texts.items()}
                    sections[name.lower()] = Section(name, origin, entries)
    return list(sections.values())


def _named_parents(document: Document) -> set[tuple[str, str]]:
    named: set[tuple[str, str]] = set()
    for found in map(heading, document):
        if found.kind not in (*PHASES, "step") or found.disabled:
            continue
        section = document[found.section]
        for kind in PRODUCT_PHASES:
            named.update((kind, name.lower()) for name in parse_names(section.get(kind, "")))
        named.update(_identity(heading(name)) for name in parse_names(section.get("needs", "")))
    return {(kind, name) for kind, name in named if kind and name not in ("all", "none")}


def _identity(found: Heading) -> tuple[str, str]:
    return found.kind, found.name.lower()
