"""Where a value comes from, and each step of its expansion."""

from __future__ import annotations

import contextlib
from collections.abc import Iterator, Sequence
from typing import Any

from mttpy.api import ConfigError, Entry, Section, Value, Variants, as_text, did_you_mean, heading
from mttpy.api.values import LIST, reveal
from mttpy.config.language.evaluation import SectionScope, ValueEvaluation
from mttpy.config.language.expansion import Expansion
from mttpy.config.language.library import Library, Paster
from mttpy.config.language.scope import IniScope
from mttpy.extensions.registry import Registry
from mttpy.process.secrets import MASK, is_secret_name

from .declarations import Declarations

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
        place = len(self.steps)
        result: list[Value] = []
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
        if value is None:
            return "undefined"
        if not isinstance(value, str):
            return as_text(value)
        # Masked here, because the terminal would not know a secret that is cut or quoted.
        text = self.scope.context.runner.redact(reveal(value).replace(LIST, "list"))
        if len(text) > _WIDTH:
            text = f"{text[: _WIDTH - 3]}..."
        return repr(text)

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
        shown = ", ".join(map(self._show, arguments[:_MOST_ITEMS]))
        if len(arguments) > _MOST_ITEMS:
            shown += ", ..."
        with self._step(f"&{name}({shown})") as result:
            result.append(super().call(name, arguments))
        return result[0]

    def invoke(self, signature: Any, arguments: list[Any]) -> Any:
        answer = super().invoke(signature, arguments)
        if answer in (None, "") and signature.funclet.needs != "config":  # only a run will know
            return f"<{signature.funclet.name}>"
        return answer


def explain(root: IniScope, section: str, key: str, registry: Registry) -> Iterator[str]:
    """The lines of the explanation. A value that fails is explained up to the failure, which is then raised."""
    document = root.evaluator.document
    if section not in document:
        raise ConfigError(f"there is no section [{section}]{did_you_mean(section, document)}")
    found = heading(document[section].name)
    scope = root.at(section).replace(section=found.section, phase=found.kind)
    key = key.lower()
    if key not in scope.raw:
        raise ConfigError(f"[{scope.section}] has no key '{key}'{did_you_mean(key, scope.raw)}", scope.origin())
    entry = scope.raw.entries[key]
    yield f"[{scope.section}] {key}"
    yield from _provenance(entry, is_secret_name(key))
    if is_secret_name(key):
        return
    text = entry.text
    declared = found.kind == "mpi_details" and Declarations(found, scope, registry).of(key)
    if declared and declared.info.paste:
        paster = Paster(scope.raw, set())
        text = paster.paste(key, ())
        yield from _pasted(scope.raw, [name for name in paster.done if name != key])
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


def _pasted(section: Section, names: Sequence[str]) -> Iterator[str]:
    if names:
        yield "pasted in as raw text:"
    for name in names:
        if name in section:
            yield f"  @{name}@  ({_place(section.entries[name], short=True)})"
        else:
            yield f"  @{name}@  (no such key)"


def _place(entry: Entry, short: bool = False) -> str:
    if short and entry.origin.line:
        return str(entry.origin).rpartition("/")[2]
    return str(entry.origin)


def _provenance(entry: Entry | None, secret: bool) -> Iterator[str]:
    verb = "set by"
    while entry:
        line = f"{verb} {_place(entry)}"
        if entry.via:
            line += ", through include_section: " + " <- ".join(f"[{name}]" for name in entry.via)
        yield line
        if secret:
            yield f"  {MASK}"
        else:
            yield from _written_lines(entry)
        entry = entry.replaced
        verb = "which replaced"


def _written_lines(entry: Entry) -> Iterator[str]:
    """Lines that were written apart say where."""
    lines = entry.text.split("\n")
    files = {origin.file for _, origin in entry.lines}
    offset = 0
    for line in lines:
        where = entry.origin_at(offset)
        if len(files) > 1:
            yield f"  {where}: {line}"
        elif len(lines) == len(entry.lines) > 1:
            yield f"  {where.line}: {line}"
        else:
            yield f"  {line}"
        offset += len(line) + 1


def _steps(tracer: _Tracer) -> Iterator[str]:
    if tracer.steps:
        yield "steps:"
    yield from tracer.steps[:_MOST_STEPS]
    if len(tracer.steps) > _MOST_STEPS:
        yield "  ... and more"


def _result(variants: Expansion, count: int) -> Iterator[str]:
    yield "value:" if count == 1 else f"{count:,} variants:"
    for number, variant in enumerate(variants):
        axes = "  ".join(f"{axis}={item!r}" for axis, item in variant.choices)
        if "\n" not in variant.text:
            yield f"  {variant.text}    # {axes}" if axes else f"  {variant.text}"
            continue
        if axes:
            yield f"  # {axes}"
        if number == 0:  # scripts differ only in their axes
            yield from (f"    {line}" for line in variant.text.split("\n"))
    if count > len(variants):
        yield "  ... and more; --get-value prints them all"
