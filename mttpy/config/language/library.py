"""What all evaluations of one document share: its funclets and the text that is parsed already."""

from __future__ import annotations

import re
import threading
from collections.abc import Callable, Iterable, Mapping
from typing import Generic, Protocol, TypeVar

from mttpy.api import ConfigError, Funclet, Scope, Section, did_you_mean
from mttpy.api.values import check_length

from ..ini.document import Document
from .expressions import MAX_NESTING, Call, parse_call
from .invocation import Signature
from .template import Segment, scan, tag_calls

T = TypeVar("T")

SITE_KEYS = ("funclet_files", "funclet_inline")

_MEMO_SIZE = 2**22  # characters


class Funclets(Protocol):
    problems: list[str]  # sources of funclets that could not be loaded

    def find(self, name: str) -> Funclet | None: ...

    def names(self) -> Iterable[str]: ...


class _Memo(dict[str, T], Generic[T]):
    """Results by text. It starts afresh when full, so text that differs for each test cannot pile up."""

    def __init__(self, make: Callable[[str], T]) -> None:
        self._make = make
        self._size = 0

    def __missing__(self, text: str) -> T:
        self._size += len(text) + 100
        if self._size > _MEMO_SIZE:
            self.clear()
            self._size = len(text)
        made = self._make(text)
        self[text] = made
        return made


class Library:
    """Safe to share between threads: at worst, two of them parse the same text."""

    def __init__(self, document: Document, funclets: Funclets) -> None:
        self.document = document
        self.segments: Mapping[str, tuple[Segment, ...]] = _Memo(lambda text: tuple(scan(text)))
        self.calls: Mapping[str, Call] = _Memo(parse_call)
        self.signatures: dict[str, Signature] = {}
        self.warned: set[str] = set()
        self._funclets = funclets
        self._site: dict[str, Funclet] | None = None
        self._lock = threading.RLock()
        self._loading = False
        self._pasted: dict[tuple[str, str, tuple[str, ...]], str] = {}

    def share(self, other: Library) -> None:
        """Parse nothing that another library of the same document has parsed, and repeat none of its warnings."""
        self.segments = other.segments
        self.calls = other.calls
        self.warned = other.warned

    def signature(self, name: str, scope: Scope) -> Signature:
        """Find a funclet for the first time. The site's own come first."""
        with self._lock:
            site = self.site_funclets(scope)
            funclet = site.get(name) or self._funclets.find(name)
            if funclet is None:
                hint = did_you_mean(name, [*site, *self._funclets.names()])
                causes = "".join(f"; {problem}" for problem in self._funclets.problems)
                raise ConfigError(f"there is no funclet &{name}(){causes}{hint}")
            if funclet.retired:
                raise ConfigError(f"&{name}() is retired; {funclet.retired}")
            signature = Signature(funclet)
            if not self._loading:
                self.signatures[name] = signature
            return signature

    def load_site_funclets(self, scope: Scope) -> dict[str, Funclet]:
        from .site import load_funclets

        return load_funclets(scope, self.document)

    def site_funclets(self, scope: Scope) -> dict[str, Funclet]:
        if self._site is None and not self._loading and any(self.document["mtt"].get(key) for key in SITE_KEYS):
            self._loading = True  # `funclet_files` may itself use funclets
            try:
                self._site = self.load_site_funclets(scope.at("MTT"))
            finally:
                self._loading = False
        return self._site or {}

    def pasted(self, section: Section, key: str, variables: Iterable[str]) -> str:
        """The key's text with each `@key@` replaced by that key's raw text, as for `exec`."""
        names = tuple(variables)
        identity = (section.name, key, names)
        if identity not in self._pasted:
            self._pasted[identity] = Paster(section, {name.lower() for name in names}).paste(key, ())
        return self._pasted[identity]


class Paster:
    """Replaces each `@key@` by that key's raw text, except for the names in `variables`."""

    def __init__(self, section: Section, variables: set[str]) -> None:
        self._section = section
        self._variables = variables
        self.done: dict[str, str] = {}
        # Not any text between two @: that would eat the middle of `"$@" "${list[@]}"`.
        odd_keys = "".join(f"|{re.escape(key)}" for key in section if not re.fullmatch(r"[\w:.-]+", key))
        self._reference = re.compile(rf"@!?([\w:.-]+{odd_keys})@", re.IGNORECASE)

    def paste(self, key: str, chain: tuple[str, ...]) -> str:
        if key in chain:
            raise ConfigError(f"it is defined in a circle: {' -> '.join((*chain[chain.index(key) :], key))}")
        if len(chain) > MAX_NESTING:
            raise ConfigError(f"its variables nest deeper than the limit of {MAX_NESTING}")
        if key not in self.done:
            text = self._section.get(key, "")
            if chain:
                text = tag_calls(text, key)
            parts = self._reference.split(text)
            for index in range(1, len(parts), 2):
                name = parts[index].lower()
                if name in self._variables:
                    parts[index] = f"@{name}@"
                else:
                    parts[index] = self.paste(name, (*chain, key))
            check_length(sum(map(len, parts)))
            self.done[key] = "".join(parts)
        return self.done[key]
