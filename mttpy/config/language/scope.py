"""Sections as scopes: the way in to evaluation."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, TypeVar

from mttpy.api import Choices, ConfigError, Context, Keys, Origin, Section, parse_names
from mttpy.api.values import reveal

from .. import binding
from ..ini.document import PREDEFINED
from .evaluation import ValueEvaluation
from .expansion import Expansion, unlabel
from .library import Library
from .template import is_final

K = TypeVar("K", bound=Keys)

_NO_CHOICES: Sequence[Choices] = ((),)
_CONTEXT_FIELDS = {field: place for place, field in enumerate(Context._fields)}


class Evaluator(Library):
    """Makes scopes for one document. They may be used from any thread."""

    def scope(self, section: str, context: Context) -> IniScope:
        found = self.document.get(section)
        if found is None:
            found = Section(section, Origin(str(self.document.path)), {})
        return IniScope(self, found, context)

    def evaluation(self, scope: IniScope) -> ValueEvaluation:
        return ValueEvaluation(self, scope)


class IniScope:
    """Implements `mttpy.api.Scope`."""

    __slots__ = ("context", "evaluator", "raw", "section")

    def __init__(self, evaluator: Evaluator, raw: Section, context: Context) -> None:
        self.evaluator = evaluator
        self.raw = raw
        self.section = raw.name
        self.context = context

    def keys(self) -> Sequence[str]:
        return list(self.raw.entries)

    def has(self, key: str) -> bool:
        return key.lower() in self.raw.entries

    def origin(self, key: str | None = None) -> Origin:
        if key and (entry := self.raw.entries.get(key.lower())):
            return entry.origin
        return self.raw.origin

    def get(self, key: str, default: str = "") -> str:
        entry = self.raw.entries.get(key.lower())
        if entry is None:
            return default
        if is_final(entry.text) and not self.context.variables:
            return entry.text
        texts = self.variants(key).texts
        if len(texts) > 1:
            raise ConfigError(f"[{self.section}] {key} takes one value, but is a list of {len(texts)}", entry.origin)
        return texts[0]

    def variants(self, key: str, *, paste: bool = False, pinned: Choices = ()) -> Expansion:
        key = key.lower()
        entry = self.raw.entries.get(key)
        if entry is None:
            return _single("")
        if entry.origin is PREDEFINED:
            return _single(entry.text)
        if self.context.variables and (chosen := self.cell_value(key)) is not None:
            return _single(chosen)
        text = entry.text
        if paste and "@" in text:
            try:
                text = self.evaluator.pasted(self.raw, key, self.context.variables)
            except ConfigError as error:
                raise ConfigError(f"[{self.section}] {key}: {error.message}", entry.origin) from None
        return self._expand(key, text, entry.origin, pinned)

    def cell_value(self, key: str) -> str | None:
        """What this cell has for a key that the section's own `matrix` names."""
        if key in self.context.variables and key != "matrix" and key in parse_names(self.get("matrix").lower()):
            return self.context.variables[key]
        return None

    def evaluate(self, text: str, axis: str = "value") -> Expansion:
        return self._expand(axis, text, self.origin(axis), ())

    def _expand(self, key: str, text: str, origin: Origin, pinned: Choices) -> Expansion:
        if is_final(text):
            return _single(text)
        evaluation = self.evaluator.evaluation(self)
        texts, rows = evaluation.run(key, text, origin, unlabel(pinned))
        return Expansion(list(map(reveal, texts)), rows or _NO_CHOICES, evaluation.volatile_calls > 0)

    def bind(self, keys: type[K], prefix: str = "") -> K:
        return binding.bind(self, keys, prefix, self.is_variable)

    def bind_variants(self, keys: type[K], pinned: Choices = ()) -> Sequence[tuple[K, Choices]]:
        rows = binding.text_variants(self, keys, pinned)
        if not rows:
            raise ConfigError(f"[{self.section}]: its lists have changed since the tests were listed", self.origin())
        return [(binding.from_texts(self, keys, row.texts), row.choices) for row in rows]

    def is_variable(self, name: str) -> bool:
        """Does the file read this key of the section as a variable?"""
        return self.evaluator.document.is_variable(self.raw.name, name)

    def sections(self) -> Sequence[str]:
        return list(self.evaluator.document)

    def at(self, section: str) -> IniScope:
        return self.evaluator.scope(section, self.context)

    def replace(self, **changes: Any) -> IniScope:
        values = list(self.context)  # twice as fast as `_replace`, and each test needs six
        for field, value in changes.items():
            values[_CONTEXT_FIELDS[field]] = value
        return IniScope(self.evaluator, self.raw, Context._make(values))


def _single(text: str) -> Expansion:
    return Expansion([text], _NO_CHOICES, False)
