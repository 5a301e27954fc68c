"""Help and reference pages, as Markdown, from what mttpy and its plugins declare."""

import inspect
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import NamedTuple

from mttpy.api import TITLES, Funclet, Keys
from mttpy.config.binding import KeyInfo, describe
from mttpy.config.language.invocation import Signature
from mttpy.extensions.entry_points import FEATURES, FUNCLETS, MODULES

from . import retired
from .catalog import Catalog, Listed

_NEEDS = {"build": "Needs an install or build.", "job": "Needs a test.", "exit": "Needs a finished command."}


class Topic(NamedTuple):
    """Some keys, and what reads them."""

    title: str
    text: str
    keys: list[KeyInfo]
    words: tuple[str, ...] = ()  # what `module =` calls it


def core_topics(catalog: Catalog) -> Iterator[Topic]:
    """One for each set of section kinds that share keys."""
    titles = {"mtt": "MTT", **TITLES}
    groups: dict[str, list[type[Keys]]] = {}
    for keys in catalog.core_classes():
        kinds = [f"[{titles[kind]}]" for kind in keys.__where__.sections]
        groups.setdefault(", ".join(kinds or ["[MTT]"]), []).append(keys)
    for title, classes in groups.items():
        own = (keys for keys in classes if keys.__module__.startswith("mttpy."))
        notes = (inspect.cleandoc(keys.__doc__ or "") for keys in own)
        yield Topic(title, " ".join(filter(None, notes)), _keys(classes))


def feature_topics(catalog: Catalog) -> Iterator[Topic]:
    for same in _by_target(catalog.group(FEATURES)):
        keys = _keys(each.keys for each in same[0].hooks if not each.spec.facts.for_plugins)
        if keys:
            yield Topic(", ".join(plugin.word for plugin in same), same[0].doc, keys)


def module_topics(catalog: Catalog) -> Iterator[Topic]:
    for same in sorted(_by_target(catalog.group(MODULES)), key=lambda same: same[0].word):
        words = tuple(dict.fromkeys(plugin.word for plugin in same))
        uses: dict[type[Keys] | None, list[str]] = {}
        for each in same[0].hooks:
            if each.spec.use:
                uses.setdefault(each.keys, []).append(each.spec.use)
        text = same[0].doc
        for keys, places in uses.items():
            yield Topic(title=f"{', '.join(words)} in {', '.join(places)}", text=text, keys=_keys([keys]), words=words)
            text = ""  # only the first has it


def _by_target(plugins: Iterable[Listed]) -> list[list[Listed]]:
    same: dict[str, list[Listed]] = {}
    for plugin in plugins:
        same.setdefault(plugin.entry.target, []).append(plugin)
    return list(same.values())


def _keys(classes: Iterable[type[Keys] | None]) -> list[KeyInfo]:
    return list({info.name: info for keys in classes if keys for info in describe(keys)}.values())


def default_of(info: KeyInfo) -> str:
    """As one would write it in an INI; empty if there is nothing to show."""
    value = info.default
    if info.required:
        return "required"
    if isinstance(value, bool):
        return "yes" if value else "no"
    if isinstance(value, frozenset):
        return ", ".join(sorted(value))
    if isinstance(value, tuple):
        separator = " " if info.type == "words" else ", "
        return separator.join(map(str, value))
    if info.type in ("duration", "minutes") and value:
        return _duration(value)
    if info.type == "size" and value and value % 2**20 == 0:
        return f"{value >> 20}M"
    if isinstance(value, float):
        return f"{value:g}"
    if isinstance(value, str | int | Path):
        return str(value)
    return ""


def _duration(seconds: float) -> str:
    for length, unit in ((3600, "h"), (60, "m")):
        if seconds % length == 0:
            return f"{seconds / length:g}{unit}"
    return f"{seconds:g}s"


def funclet_help(funclet: Funclet) -> str:
    if funclet.retired:
        return f"Retired; {funclet.retired}."
    notes = [" ".join((inspect.getdoc(funclet.function) or "").split()), _NEEDS.get(funclet.needs, "")]
    if funclet.aliases:
        notes.append("Also " + ", ".join(f"`&{alias}`" for alias in funclet.aliases) + ".")
    return " ".join(filter(None, notes))


def _table(header: Iterable[str], rows: Iterable[Iterable[str]]) -> Iterator[str]:
    columns = list(header)
    for row in (columns, ["---"] * len(columns), *rows):
        yield "| " + " | ".join(" ".join(cell.split()).replace("|", "\\|") for cell in row) + " |"
    yield ""


def _topics(topics: Iterable[Topic], level: str = "##") -> Iterator[str]:
    for topic in topics:
        yield from (f"{level} {topic.title}", "")
        if topic.text:
            yield from (topic.text, "")
        rows = [
            (" or ".join(f"`{name}`" for name in (info.name, *info.aliases)), info.type, default_of(info), info.help)
            for info in topic.keys
        ]
        if rows:
            yield from _table(("Key", "Type", "Default", "Meaning"), rows)


def _keys_page(catalog: Catalog) -> Iterator[str]:
    yield from ("The keys that do not depend on `module`, by the sections that take them.", "")
    yield from _topics(core_topics(catalog))
    yield from ("## Keys that switch a feature on", "")
    yield from _topics(feature_topics(catalog), "###")
    for title, table in (
        ("Retired keys", retired.KEYS),
        ("Keys that are accepted and do nothing", retired.WITHOUT_EFFECT),
    ):
        yield from (f"## {title}", "")
        yield from _table(
            ("Keys, as a regular expression", "Note"), ((f"`{keys}`", note) for keys, note in table.items())
        )


def _modules_page(catalog: Catalog) -> Iterator[str]:
    yield from ("A module's name may be written in any letter case.", "")
    yield from _topics(module_topics(catalog))
    provided = {plugin.word for plugin in catalog.group(MODULES)}
    yield from ("## Retired modules", "")
    yield from _table(("Module", "Instead"), (item for item in retired.MODULES.items() if item[0] not in provided))


def _funclets_page(catalog: Catalog) -> Iterator[str]:
    yield from ("`name?` is optional, and `names...` takes any number of arguments, lists included.", "")
    for plugin in catalog.group(FUNCLETS):
        own = [each for each in plugin.funclets if each.function.__module__ == plugin.entry.target]
        yield from (f"## {plugin.entry.name.replace('_', ' ').capitalize()}", "", plugin.doc, "")
        yield from _table(("Funclet", "Meaning"), ((_call(each), funclet_help(each)) for each in own))


def _call(funclet: Funclet) -> str:
    if funclet.retired:
        return ", ".join(f"`&{name}`" for name in (funclet.name, *funclet.aliases))
    return f"`{Signature(funclet)}`"


PAGES = {"keys": _keys_page, "modules": _modules_page, "funclets": _funclets_page}


def page(name: str, catalog: Catalog) -> str:
    lines = [f"# {name.capitalize()}", "", "Made by `mttpy help --write docs/reference`; do not edit.", ""]
    return "\n".join([*lines, *PAGES[name](catalog)]).rstrip() + "\n"
