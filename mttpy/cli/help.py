"""Describe a module, funclet, key or kind of section; or list the `modules`, `funclets`, `keys` or `flags`."""

from __future__ import annotations

import argparse
import shutil
import textwrap
from collections.abc import Iterator, Mapping
from pathlib import Path

from mttpy.api import ConfigError, Funclet, Subcommand, did_you_mean, write_atomically
from mttpy.check import reference, retired
from mttpy.check.catalog import Catalog
from mttpy.config.binding import KeyInfo
from mttpy.config.language.invocation import Signature
from mttpy.extensions.entry_points import FUNCLETS
from mttpy.extensions.registry import Registry

from .main import overview, subcommands
from .run import all_flags
from .terminal import Terminal


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("topic", nargs="*", help="such as OMPI, '&shell', timeout or 'Test run'")
    parser.add_argument(
        "--write", type=Path, metavar="DIR", help="write mttpy's own reference pages there, as Markdown"
    )


def main(args: argparse.Namespace, terminal: Terminal) -> int:
    topic = " ".join(args.topic).strip()
    registry: Registry = args.registry
    commands = subcommands(registry, terminal)
    if topic == "flags":
        terminal.print(all_flags())
    elif args.write:
        catalog = Catalog(Registry([entry for entry in registry.entries if entry.distribution == "mttpy"]))
        for name in reference.PAGES:
            terminal.print(str(write_atomically(args.write / f"{name}.md", reference.page(name, catalog))))
    elif topic:
        terminal.print("\n".join(_Help(Catalog(registry), commands).lines(topic)).rstrip())
    else:
        terminal.print(f"{overview(commands)}\n\nmttpy help TOPIC: {__doc__}")
    return 0


class _Help:
    def __init__(self, catalog: Catalog, commands: Mapping[str, Subcommand]) -> None:
        self._commands = commands
        self._catalog = catalog
        self._modules = list(reference.module_topics(catalog))
        self._sections = list(reference.core_topics(catalog))
        self._topics = [*self._sections, *reference.feature_topics(catalog), *self._modules]
        self._funclets: dict[str, Funclet] = {}
        for funclet in (funclet for plugin in catalog.group(FUNCLETS) for funclet in plugin.funclets):
            for name in (funclet.name, *funclet.aliases):
                self._funclets.setdefault(name, funclet)

    def lines(self, topic: str) -> list[str]:
        """Everything of that name: `shell` is a module, a funclet and a key."""
        if topic in reference.PAGES:
            return list(self._listing(topic))
        name = topic.removeprefix("&").removesuffix("()").strip("[] ")
        found = list(self._funclet(name))
        if not topic.startswith("&"):
            found = [*self._module_or_section(name.lower()), *found, *self._key(name.lower())]
        if not found and topic in self._commands:
            found = [f"mttpy {topic}: {self._commands[topic].summary}. See `mttpy {topic} --help`."]
        if not found:
            raise ConfigError(self._why_not(name))
        return found

    def _why_not(self, name: str) -> str:
        for entry, problem in self._catalog.broken:
            if entry.word == name.lower():
                return problem
        names = [word for topic in self._topics for word in (*topic.words, *(info.name for info in topic.keys))]
        return f"there is no module, funclet or key '{name}'{did_you_mean(name, [*names, *self._funclets])}"

    def _listing(self, what: str) -> Iterator[str]:
        if what == "funclets":
            yield from _wrapped(
                " ".join(f"&{name}" for name, each in sorted(self._funclets.items()) if not each.retired)
            )
        elif what == "modules":
            for topic in self._modules:
                yield from (topic.title, *_wrapped(topic.text.partition("\n")[0], 4))
        else:
            for topic in self._topics:
                yield from (topic.title, *_wrapped(" ".join(info.name for info in topic.keys), 4))

    def _module_or_section(self, name: str) -> Iterator[str]:
        topics = [topic for topic in self._modules if name in topic.words]
        if not topics and name in retired.MODULES:
            yield f"The module {name} is retired; {retired.MODULES[name]}."
        if not topics:
            topics = [topic for topic in self._sections if f"[{name}]" in topic.title.lower()]
        for topic in topics:
            yield f"module {topic.title}" if topic.words else topic.title
            for paragraph in topic.text.split("\n\n"):
                yield from paragraph.split("\n") if paragraph.startswith(" ") else _wrapped(paragraph, 2)
            for info in topic.keys:
                yield from _describe_key(info)
            yield ""

    def _funclet(self, name: str) -> Iterator[str]:
        if funclet := self._funclets.get(name):
            yield f"&{name}()" if funclet.retired else str(Signature(funclet))
            yield from (*_wrapped(reference.funclet_help(funclet), 2), "")

    def _key(self, name: str) -> Iterator[str]:
        places: dict[tuple[str, ...], list[str]] = {}
        for topic in self._topics:
            for info in topic.keys:
                if name in (info.name, *info.aliases):
                    places.setdefault(tuple(_describe_key(info)), []).append(topic.title)
        for lines, titles in places.items():
            yield from (*_wrapped(f"key of {'; '.join(titles)}"), *lines, "")
        if not places and (advice := retired.advice(retired.KEYS, name)):
            yield f"The key {name} is retired; {advice}."
        if not places and (reason := retired.advice(retired.WITHOUT_EFFECT, name)):
            yield f"The key {name} is accepted and does nothing: {reason}."


def _describe_key(info: KeyInfo) -> Iterator[str]:
    default = reference.default_of(info)
    facts = [info.type]
    if info.required:
        facts.append(default)
    elif default:
        facts.append(f"default {default}")
    yield f"  {' or '.join((info.name, *info.aliases))} ({'; '.join(facts)})"
    yield from _wrapped(info.help, 6)


def _wrapped(text: str, indent: int = 0) -> list[str]:
    width = min(shutil.get_terminal_size().columns, 100)
    return textwrap.wrap(
        text, width, initial_indent=" " * indent, subsequent_indent=" " * indent, break_on_hyphens=False
    )
