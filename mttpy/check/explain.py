"""Where a value comes from, and each step of its expansion."""

from __future__ import annotations

import contextlib
from collections.abc import Iterator
from typing import Any

from mttpy.api import ConfigError, Entry, Value, Variants, as_text, did_you_mean, heading
from mttpy.api.values import LIST, reveal
from mttpy.config.language.evaluation import SectionScope, ValueEvaluation
from mttpy.config.language.expansion import Expansion
from mttpy.config.language.library import Library, Paster
from mttpy.config.language.scope import IniScope
from mttpy.process.secrets import MASK, is_secret_name

_MOST_STEPS = 400
_MOST_VARIANTS = 50
_MOST_ITEMS = 5
_WIDTH = 100


class _Tracer(ValueEvaluation):
    def __init__(self, library: Library, scope: SectionScope) -> None:
        super().__init__(library, scope)
        self.steps: list[str] = []
        self._depth = 1

    @contextlib.contextmanager
    def _step(self, what: str, note: str = "") -> Iterator[list[Value]]:
        """One line, which comes before those of the steps within it. The block appends the result."""
        place, result = len(self.steps), list[Value]()
        self.steps.append("")
        self._depth += 1
        try:
            yield result
        finally:
            self._depth -= 1
            if place <= _MOST_STEPS:
                answer = self._show(result[0]) if result else "fails"
                self.steps[place] = f"{'  ' * self._depth}{what}{note} -> {answer}"
            else:
                del self.steps[place:]

    def _show(self, value: Value) -> str:
        if isinstance(value, Variants):
            more = f", ... {len(value):,} in all" if len(value) > _MOST_ITEMS else ""
            return f"[{', '.join(map(self._show, value[:_MOST_ITEMS]))}{more}]"
        if not isinstance(value, str):
            return "undefined" if value is None else as_text(value)
        text = self.scope.context.runner.redact(reveal(value).replace(LIST, "list"))
        return repr(text if len(text) <= _WIDTH else f"{text[: _WIDTH - 3]}...")

    def value_of(self, key: str, entry: Entry) -> Value:
        name = f"@{key}@" if self.scope.section == self.chain[-1][0] else f"[{self.scope.section}] {key}"
        with self._step(name, f" ({_place(entry, short=True)})") as result:
            before = len(self.steps)
            try:
                result.append(super().value_of(key, entry))
            finally:
                if is_secret_name(key):  # its parts would give it away
                    del self.steps[before:]
            if is_secret_name(key) and isinstance(result[0], str):
                self.scope.context.runner.add_secret(as_text(result[0]))
        return result[0]

    def variable(self, name: str, raw: bool, pasting: tuple[str, ...]) -> str:
        entry = self.scope.raw.entries.get(name.lower())
        if entry and not raw:
            return super().variable(name, raw, pasting)
        note = _place(entry, short=True) if entry else f"no such key in [{self.scope.section}]"
        with self._step(f"@{'!' * raw}{name}@", f" ({note})") as result:
            result.append(text := super().variable(name, raw, pasting))
        return text

    def call(self, name: str, arguments: list[Value]) -> Value:
        if name[0] == LIST:
            return super().call(name, arguments)
        shown = ", ".join(map(self._show, arguments[:_MOST_ITEMS])) + ", ..." * (len(arguments) > _MOST_ITEMS)
        with self._step(f"&{name}({shown})") as result:
            result.append(super().call(name, arguments))
        return result[0]

    def invoke(self, signature: Any, arguments: list[Any]) -> Any:
        answer = super().invoke(signature, arguments)
        known_later = answer in (None, "") and signature.funclet.needs != "config"
        return f"<{signature.funclet.name}>" if known_later else answer


def explain(root: IniScope, section: str, key: str) -> Iterator[str]:
    """The lines of the explanation. A value that fails is explained up to the failure, which is then raised."""
    document = root.evaluator.document
    if section not in document:
        raise ConfigError(f"there is no section [{section}]{did_you_mean(section, document)}")
    found = heading(document[section].name)
    scope, key = root.at(section).replace(section=found.section, phase=found.kind), key.lower()
    if key not in scope.raw:
        raise ConfigError(f"[{scope.section}] has no key '{key}'{did_you_mean(key, scope.raw)}", scope.origin())
    entry = scope.raw.entries[key]
    yield f"[{scope.section}] {key}"
    yield from _provenance(entry, is_secret_name(key))
    if is_secret_name(key):
        return
    text = entry.text
    if found.kind == "mpi_details" and key.partition(":")[0] == "exec":
        paster = Paster(scope.raw, set())
        text = paster.paste(key, ())
        pasted = {name: scope.raw.entries.get(name) for name in paster.done if name != key}
        yield from ["pasted in as raw text:"] if pasted else []
        yield from (
            f"  @{name}@  ({_place(each, short=True) if each else 'no such key'})" for name, each in pasted.items()
        )
    tracer = _Tracer(scope.evaluator, scope)
    try:
        texts, rows = tracer.run(key, text, entry.origin)
    except ConfigError:
        yield from _steps(tracer)
        raise
    yield from _steps(tracer)
    yield from _result(
        Expansion([reveal(text) for text in texts[:_MOST_VARIANTS]], (rows or [()])[:_MOST_VARIANTS], False), len(texts)
    )
    if tracer.volatile_calls:
        yield "It can change from one test to the next. A $(command) was not run here."


def _place(entry: Entry, short: bool = False) -> str:
    return str(entry.origin).rpartition("/")[2] if short and entry.origin.line else str(entry.origin)


def _provenance(entry: Entry | None, secret: bool) -> Iterator[str]:
    verb = "set by"
    while entry:
        origins = dict.fromkeys(origin.file for _, origin in entry.lines)
        through = " <- ".join(f"[{name}]" for name in entry.via)
        yield f"{verb} {_place(entry)}" + (f", through include_section: {through}" if through else "")
        lines = [MASK] if secret else entry.text.split("\n")
        joined = len(origins) > 1 or (len(entry.lines) > 1 and len(lines) == len(entry.lines))
        offset = 0
        for line in lines:
            where = entry.origin_at(offset)
            yield f"  {f'{where if len(origins) > 1 else where.line}: ' if joined and not secret else ''}{line}"
            offset += len(line) + 1
        entry, verb = entry.replaced, "which replaced"


def _steps(tracer: _Tracer) -> Iterator[str]:
    if tracer.steps:
        yield "steps:"
        yield from tracer.steps[:_MOST_STEPS]
        yield from ["  ... and more"] if len(tracer.steps) > _MOST_STEPS else []


def _result(variants: Expansion, count: int) -> Iterator[str]:
    yield "value:" if count == 1 else f"{count:,} variants:"
    for number, variant in enumerate(variants):
        axes = "  ".join(f"{axis}={item!r}" for axis, item in variant.choices)
        if "\n" not in variant.text:
            yield f"  {variant.text}" + (f"    # {axes}" if axes else "")
            continue
        yield from [f"  # {axes}"] if axes else []
        yield from (f"    {line}" for line in variant.text.split("\n") if number == 0)  # scripts differ only in those
    if count > len(variants):
        yield "  ... and more; --get-value prints them all"
