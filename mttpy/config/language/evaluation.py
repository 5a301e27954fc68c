"""One evaluation of one value: variables, then calls from left to right, with lists multiplying what follows."""

from __future__ import annotations

import contextlib
import re
from collections.abc import Iterator, Mapping
from typing import Any, Protocol

from mttpy.api import EMPTY, Choices, ConfigError, Entry, Exit, MttError, Origin, Scope, Section, Value, Variants
from mttpy.api.values import LIST, MAX_TEXT, check_length, protect, raw_text

from ..ini.document import PREDEFINED
from .expressions import MAX_NESTING
from .invocation import Signature, to_value
from .library import Library
from .multiplication import Partial, finish, multiply
from .template import SPACE, VARIABLE, Segment, is_active, is_final, tag_calls

MAX_WORK = 32 * MAX_TEXT  # characters scanned; each variant that comes of it earns more
_STEP = 4000  # what a scan costs besides its characters
_CALL = 500  # and each call in it
_LIST_CALL = rf"&{LIST}(\d+)\(\)"


class SectionScope(Scope, Protocol):
    @property
    def raw(self) -> Section: ...

    def at(self, section: str) -> SectionScope: ...

    def cell_value(self, key: str) -> str | None: ...


class ValueEvaluation:
    """Implements `mttpy.api.Evaluation`. It lives for one request and belongs to one thread."""

    loops: Mapping[str, Value] = EMPTY
    volatile_calls = 0
    _work = 0
    _last_command: Exit | None = None

    def __init__(self, library: Library, scope: SectionScope) -> None:
        self.library = library
        self.scope = scope
        self.chain: list[tuple[str, str, Origin]] = []  # the keys being evaluated, with their sections
        self._stable: dict[tuple[str, str], Value] = {}  # values that would come out the same again
        self._lists: list[Variants] = []  # of variables, for the calls that stand for them in the text

    def run(self, key: str, text: str, origin: Origin, pins: Choices = (), named: bool = False) -> Partial:
        """Evaluate the text of a key. An error gets the place of the innermost key."""
        section, chain = self.scope.section, self.chain
        if chain:
            self._check_chain(section, key)
        chain.append((section, key, origin))
        try:
            return finish(self.scan(text, key.rpartition(":")[2], named, pins, 1))
        except RecursionError:
            raise ConfigError(f"[{section}] {key}: it nests too deeply", origin) from None
        except ConfigError as error:
            if error.origin is None:
                raise ConfigError(f"[{section}] {key}: {error.message}", origin) from None
            raise
        finally:
            chain.pop()

    def _check_chain(self, section: str, key: str) -> None:
        links = [link[:2] for link in self.chain]
        if (section, key) in links:
            circle = [*links[links.index((section, key)) :], (section, key)]
            shown = " -> ".join(name if place == section else f"[{place}] {name}" for place, name in circle)
            raise ConfigError(f"it is defined in a circle: {shown}")
        if len(links) > MAX_NESTING:
            raise ConfigError(f"keys nest deeper than the limit of {MAX_NESTING}")

    def scan(self, text: str, axis: str, named: bool, pins: Choices, fan: int) -> Partial:
        """Expand text. Its lists are named `axis`, and `fan` variants will be made of each result."""
        done = ""
        while True:
            self._spend(len(text) + _CALL * text.count("&"))
            if "@" in text:
                text = self.substitute(text, ())
            position, trim = 0, False
            for segment in self.library.segments[text] if "&" in text else ():
                done += segment.text
                value = self.run_call(segment)
                position, trim = segment.end, trim or segment.trims
                if isinstance(value, Variants) and value:
                    rest = text[position:].rstrip(SPACE) if trim else text[position:]
                    return multiply(self, done, value, rest, axis, named, pins, fan)
                result = raw_text(value)
                if not is_final(result) and is_active(result):
                    text = result + (text[position:].rstrip(SPACE) if trim else text[position:])
                    break
                done += result
                if len(done) > MAX_TEXT:
                    check_length(len(done))
            else:
                return [done + (text[position:].rstrip(SPACE) if trim else text[position:])], None

    def run_call(self, segment: Segment) -> Value:
        if segment.call is None:
            segment.call = self.library.calls[segment.source]
        return segment.call.evaluate(self)

    def _spend(self, characters: int) -> None:
        self._work += characters + _STEP
        if self._work > MAX_WORK:
            raise ConfigError("it takes more steps than the limit; does it expand without end?")

    def earn(self, variants: int) -> None:
        """Work that yields variants is bounded by their limit instead."""
        self._work -= 8 * _STEP * variants

    def substitute(self, text: str, pasting: tuple[str, ...]) -> str:
        """Replace variables until none is left: one may complete another's name."""
        while len(parts := VARIABLE.split(text)) > 1:
            self._spend(len(text))
            length = len(text)
            for index in range(1, len(parts), 3):
                raw, name = parts[index : index + 2]
                parts[index], parts[index + 1] = "", self.variable(name, bool(raw), pasting)
                length += len(parts[index + 1])
                check_length(length)
            text = "".join(parts)
        return text

    def variable(self, name: str, raw: bool, pasting: tuple[str, ...]) -> str:
        key = name.lower()
        for given, text in self.scope.context.variables.items():
            if given.lower() == key:
                return protect(text)
        entry = self.scope.raw.entries.get(key)
        if entry is None:
            return ""
        if raw:
            if key in pasting or len(pasting) > MAX_NESTING:
                raise ConfigError(f"it is defined in a circle: {' -> '.join((*pasting, key))}")
            return self.substitute(tag_calls(entry.text, key), (*pasting, key))
        value = self.value_of(key, entry)
        if not isinstance(value, Variants):
            return raw_text(value)
        self._lists.append(value)
        return f"&{LIST}{len(self._lists) - 1}()"

    def value_of(self, key: str, entry: Entry) -> Value:
        text = entry.text
        if is_final(text):
            return text
        if entry.origin is PREDEFINED:  # a path with such characters
            return protect(text)
        identity = (self.scope.section, key)
        if identity in self._stable:
            return self._stable[identity]
        before = self.volatile_calls
        value = _as_value(self.run(key, text, entry.origin, named=True))
        if self.volatile_calls == before:
            self._stable[identity] = value
        return value

    def call(self, name: str, arguments: list[Value]) -> Value:
        signature = self.library.signatures.get(name)
        if signature is None:
            if name[0] == LIST:
                return self._lists[int(name[1:])]
            signature = self.library.signature(name, self.scope)
        funclet, outside = signature.funclet, False
        if arguments or signature.least:
            signature.check_count(len(arguments))
        self.volatile_calls += funclet.volatile
        try:
            if arguments:
                arguments, outside = signature.convert(arguments, self._inline)
            return to_value(self.invoke(signature, arguments), outside or funclet.outside)
        except ConfigError as error:
            raise error if error.origin else ConfigError(f"&{name}(): {error.message}") from None
        except (MttError, RecursionError):
            raise
        except (Exception, SystemExit) as error:
            raise ConfigError(f"&{name}(): {_describe(error)}") from error

    def invoke(self, signature: Signature, arguments: list[Any]) -> Any:
        if signature.receiver:
            return signature.funclet.function(self.scope if signature.receiver == "scope" else self, *arguments)
        return signature.funclet.function(*arguments)

    def _inline(self, value: Value) -> Value:
        """One text for a funclet that reads it: a list in it, or a variable that stands for one, must have one item."""
        text = raw_text(value)
        return re.sub(_LIST_CALL, lambda match: raw_text(self._lists[int(match[1])]), text) if LIST in text else text

    def getenv(self, name: str) -> str | None:
        return self.scope.context.env.get(name)

    def lookup(self, section: str, key: str) -> Value:
        outer, self.scope = self.scope, self.scope.at(section)
        try:
            if (chosen := self.scope.cell_value(key.lower())) is not None:
                return protect(chosen)
            entry = self.scope.raw.entries.get(key.lower())
            return None if entry is None else self.value_of(key.lower(), entry)
        finally:
            self.scope = outer

    def expand(self, text: str) -> Value:
        texts, rows = finish(self.scan(text, "", False, (), 1))
        self.earn(bool(self.loops))
        return texts[0] if rows is None else Variants(texts)

    @contextlib.contextmanager
    def looping(self, name: str, item: Value) -> Iterator[None]:
        outer, self.loops, self._stable = self.loops, {**self.loops, name: item}, {}
        try:
            yield
        finally:
            self.loops, self._stable = outer, {}

    @property
    def last_command(self) -> Exit | None:
        return self._last_command

    @last_command.setter
    def last_command(self, ended: Exit | None) -> None:
        self._last_command, self._stable = ended, {}

    def mark_volatile(self) -> None:
        self.volatile_calls += 1

    def warn_once(self, message: str) -> None:
        if message not in self.library.warned:
            self.library.warned.add(message)
            self.scope.context.warn(f"{self.chain[-1][2]}: {message}")


def _as_value(result: Partial) -> Value:
    texts, rows = result
    if rows is None:
        return texts[0]
    value = Variants(texts)
    value.choices = rows
    return value


def _describe(error: BaseException) -> str:
    if isinstance(error, re.error):
        return f"{error.pattern!r} is not a regular expression: {error}"
    return str(error) if isinstance(error, (ValueError, OSError, ArithmeticError)) else repr(error)
