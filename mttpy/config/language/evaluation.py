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
        section = self.scope.section
        if self.chain:
            self._check_chain(section, key)
        self.chain.append((section, key, origin))
        axis = key.rpartition(":")[2]
        try:
            return finish(self.scan(text, axis, named, pins, 1))
        except RecursionError:
            raise ConfigError(f"[{section}] {key}: it nests too deeply", origin) from None
        except ConfigError as error:
            if error.origin is None:
                raise ConfigError(f"[{section}] {key}: {error.message}", origin) from None
            raise
        finally:
            self.chain.pop()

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
            if "&" not in text:
                return [done + text], None
            position = 0
            trim = False
            for segment in self.library.segments[text]:
                done += segment.text
                value = self.run_call(segment)
                position = segment.end
                if segment.trims:
                    trim = True
                if isinstance(value, Variants) and value:
                    return multiply(self, done, value, _rest(text, position, trim), axis, named, pins, fan)
                result = raw_text(value)
                if not is_final(result) and is_active(result):
                    text = result + _rest(text, position, trim)  # to be scanned again
                    break
                done += result
                if len(done) > MAX_TEXT:
                    check_length(len(done))
            else:
                return [done + _rest(text, position, trim)], None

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
                replacement = self.variable(name, bool(raw), pasting)
                parts[index] = ""
                parts[index + 1] = replacement
                length += len(replacement)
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
            if self.scope.context.strict:
                raise ConfigError(f"it reads @{name}@, which is not set")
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
        funclet = signature.funclet
        outside = False
        if arguments or signature.least:
            signature.check_count(len(arguments))
        if funclet.volatile:
            self.volatile_calls += 1
        try:
            if arguments:
                arguments, outside = signature.convert(arguments, self._inline)
            return to_value(self.invoke(signature, arguments), outside or funclet.outside)
        except ConfigError as error:
            if error.origin:
                raise
            raise ConfigError(f"&{name}(): {error.message}") from None
        except (MttError, RecursionError):
            raise
        except (Exception, SystemExit) as error:
            raise ConfigError(f"&{name}(): {_describe(error)}") from error

    def invoke(self, signature: Signature, arguments: list[Any]) -> Any:
        function = signature.funclet.function
        if signature.receiver == "scope":
            return function(self.scope, *arguments)
        if signature.receiver == "evaluation":
            return function(self, *arguments)
        return function(*arguments)

    def _inline(self, value: Value) -> Value:
        """One text for a funclet that reads it: a list in it, or a variable that stands for one, must have one item."""
        text = raw_text(value)
        if LIST not in text:
            return text
        return re.sub(_LIST_CALL, lambda match: raw_text(self._lists[int(match[1])]), text)

    def getenv(self, name: str) -> str | None:
        return self.scope.context.env.get(name)

    def lookup(self, section: str, key: str) -> Value:
        key = key.lower()
        outer = self.scope
        self.scope = outer.at(section)
        try:
            chosen = self.scope.cell_value(key)
            if chosen is not None:
                return protect(chosen)
            entry = self.scope.raw.entries.get(key)
            if entry is None:
                return None
            return self.value_of(key, entry)
        finally:
            self.scope = outer

    def expand(self, text: str) -> Value:
        texts, rows = finish(self.scan(text, "", False, (), 1))
        if self.loops:
            self.earn(1)
        if rows is None:
            return texts[0]
        return Variants(texts)

    @contextlib.contextmanager
    def looping(self, name: str, item: Value) -> Iterator[None]:
        outer = self.loops
        self.loops = {**outer, name: item}
        self._stable = {}
        try:
            yield
        finally:
            self.loops = outer
            self._stable = {}

    @property
    def last_command(self) -> Exit | None:
        return self._last_command

    @last_command.setter
    def last_command(self, ended: Exit | None) -> None:
        self._last_command = ended
        self._stable = {}

    def mark_volatile(self) -> None:
        self.volatile_calls += 1

    def warn_once(self, message: str) -> None:
        if message not in self.library.warned:
            self.library.warned.add(message)
            _, _, origin = self.chain[-1]
            self.scope.context.warn(f"{origin}: {message}")


def _rest(text: str, position: int, trim: bool) -> str:
    if trim:
        return text[position:].rstrip(SPACE)
    return text[position:]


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
    if isinstance(error, (ValueError, OSError, ArithmeticError)):
        return str(error)
    return repr(error)
