"""The options of pymtt sections: overrides, `${...}`, and how a value is written in the native language."""

from __future__ import annotations

import os
import re
import shlex
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import NamedTuple

from mttpy.api import ConfigError, Origin, Override, did_you_mean

from .dialect import STAGES, title
from .reader import Raw, RawSection

MAX_DEPTH = 10  # of `${...}`, as in configparser
MAX_LENGTH = 2**20
TRUE = ("true", "1", "t", "y", "yes")
FALSE = ("false", "0", "f", "n", "no")


# What only a run can tell is carried through a value as one word between these. No file or variable can hold them.
_CALL = re.compile("\udb00([0-9a-f]*)\udb01")


def called(call: str) -> str:
    """Text that stands for the answer of a native call."""
    return f"\udb00{call.encode(errors='surrogateescape').hex()}\udb01"


def _call_in(digits: str) -> str:
    return bytes.fromhex(digits).decode(errors="surrogateescape")


def literal(text: str) -> str:
    """Native text that evaluates to exactly this."""
    if _CALL.search(text):
        parts = _CALL.split(text)
        return "".join(_call_in(part) if index % 2 else literal(part) for index, part in enumerate(parts))
    if not re.search(r"\\|@[!\w:.-]*(@|$)|&\s*[\w:]*\s*(\(|$)|^<<", text):
        return text
    return f"&verbatim({hidden(text)})"


def hidden(text: str) -> str:
    """The same as an argument of a native call."""
    if _CALL.search(text):
        parts = _CALL.split(text)
        return " . ".join(_call_in(part) if index % 2 else hidden(part) for index, part in enumerate(parts))
    escaped = re.sub(r"""[\\"'$@&\n]""", lambda match: f"\\x{ord(match[0]):02x}", text)
    return f'"{escaped}"'


class Value(NamedTuple):
    text: str
    native: str  # reads variables of the environment anew, so that none is copied into a journal or a converted file
    origin: Origin

    def changed(self, change: Callable[[str], str]) -> Value:
        try:
            return self.replaced(change(self.text))
        except ValueError as error:
            raise ConfigError(str(error).lower(), self.origin) from None

    def replaced(self, text: str) -> Value:
        if text == self.text:
            return self
        return Value(text, literal(text), self.origin)

    def path(self) -> Value:
        """pymtt's relative paths start where it was called."""
        if self.text.startswith("~") or _CALL.match(self.text):
            return self
        return self.changed(lambda text: os.path.join(os.getcwd(), text))

    def script(self) -> Value:
        """A script that runs the words as they are, as pymtt does without a shell."""
        return self.changed(lambda text: shlex.join(shlex.split(text))).for_shell()

    def for_shell(self) -> Value:
        """Of words that `shlex` has quoted. What a call answers stays inside its quotes."""
        return self.replaced(_CALL.sub(lambda match: called(f"&within_single_quotes({_call_in(match[1])})"), self.text))

    def unquoted(self) -> Value:
        """pymtt drops every double quote from the words of a command."""
        return self.replaced(self.text.replace('"', ""))

    def words(self) -> Value:
        """As native arguments. pymtt parts them at every space, also between quotes."""
        if not re.search("[\"']", self.text):
            return self
        return self.replaced(shlex.join(self.unquoted().text.split()))

    def names(self) -> list[str]:
        return re.findall(r'[^\s,"]+', self.text)

    def number(self) -> int:
        if not re.fullmatch(r"-?[0-9]{1,9}", self.text):
            raise ConfigError(f"expected a whole number, not {self.text[:60]!r}", self.origin)
        return int(self.text)


class Book:
    """All sections of the files, with what their values can refer to."""

    def __init__(self, raw: Sequence[RawSection], overrides: Sequence[Override], environ: Mapping[str, str]) -> None:
        self.environ = dict(environ)
        self.overrides = overrides
        self.used: set[Override] = set()
        self.inherited: dict[str, Raw] = {}
        for section in raw:
            if section.title == "DEFAULT":
                self.inherited |= {key.lower(): option for key, option in section.options.items()}
        self.sections = {each.title: Options(each, self) for each in raw}
        self.exported: dict[str, Value] = {}  # by the Environ sections so far
        self.changing: set[str] = set()  # the variables that any Environ section sets
        for section in raw:
            if "plugin" in section.options and section.options["plugin"].text.lower() == "environ":
                self.changing.update(section.options)
        self.logged: Callable[[str, Origin], str] = lambda reference, origin: ""  # answers `${LOG:...}`


class Options:
    """One section. It remembers which keys were asked for: any other is not supported."""

    def __init__(self, raw: RawSection, book: Book) -> None:
        self.raw = raw
        self.title = title(raw.title)
        self.origin = raw.origin
        self.fallback: Options | None = None  # its LauncherDefaults
        self._book = book
        self._own = {key.lower(): option for key, option in raw.options.items()}
        self._asked: set[str] = set()
        self._known: dict[str, Value] = {}

    def __str__(self) -> str:
        return f"[{self.raw.title}]"

    def get(self, key: str) -> Value | None:
        """Nothing if it is missing or empty."""
        self._asked.add(key)
        value = self._value(key, 0)
        if value is None and self.fallback:
            return self.fallback.get(key)
        if value is None or not value.text:
            return None
        return value

    def require(self, key: str) -> Value:
        if value := self.get(key):
            return value
        if option := self._own.get(key):
            raise ConfigError(f"{self} {key} is empty, and needs a value", option.origin)
        for own in self._own:
            if did_you_mean(own, [key]):
                raise ConfigError(f"{self} needs the key '{key}', and has '{own}'", self.origin)
        raise ConfigError(f"{self} needs the key '{key}'", self.origin)

    def switch(self, key: str, default: bool = False) -> bool:
        value = self.get(key)
        if value is None:
            return default
        if value.text.lower() not in TRUE + FALSE:
            raise ConfigError(f"{self} {key}: expected true or false, not {value.text[:60]!r}", value.origin)
        return value.text.lower() in TRUE

    def has(self, key: str) -> bool:
        """Also if it is empty."""
        self._asked.add(key)
        return self._value(key, 0) is not None

    def export(self, variables: Mapping[str, Value]) -> None:
        """`${ENV:...}` gives these from now on."""
        self._book.exported.update(variables)

    def accept(self, *keys: str) -> None:
        """These are allowed, and have no effect or are read later."""
        self._asked.update(keys)

    def exactly(self, option: Raw) -> Value:
        """The value of an option whose name has a letter case of its own."""
        self._asked.add(option.key.lower())
        return self._interpolated(option, 0)

    def unasked(self, keys: Sequence[str]) -> list[Raw]:
        return [self._own[key] for key in keys if key in self._own and key not in self._asked]

    def unsupported(self) -> list[ConfigError]:
        return [
            ConfigError(f"{self}: '{option.key}' is not supported here{did_you_mean(key, self._asked)}", option.origin)
            for key, option in self._own.items()
            if key not in self._asked
        ]

    def _value(self, key: str, depth: int) -> Value | None:
        names = [self.raw.title]
        if STAGES.get(self.title.stage):
            names.append(self.title.native)
        for override in reversed(self._book.overrides):
            if override.key == key and any(map(override.matches, names)):
                self._book.used.add(override)
                return Value(override.value, literal(override.value), override.origin)
        option = self._own.get(key) or self._book.inherited.get(key)
        if option and key not in self._known:
            self._known[key] = self._interpolated(option, depth)
        return self._known.get(key)

    def _interpolated(self, option: Raw, depth: int) -> Value:
        if depth > MAX_DEPTH:
            raise ConfigError(f"${{{option.key}}} is defined in a circle, or over {MAX_DEPTH} deep", option.origin)
        pieces = []
        length = 0
        for piece in self._pieces(option, depth):
            pieces.append(piece)
            length += len(piece.text) + len(piece.native)
            if length > 2 * MAX_LENGTH:
                raise ConfigError(f"{option.key} is longer than the limit of {MAX_LENGTH:,} characters", option.origin)
        text = "".join(piece.text for piece in pieces)
        if any("&getenv(" in piece.native for piece in pieces):
            return Value(text, "".join(piece.native for piece in pieces), option.origin)
        return Value(text, literal(text), option.origin)

    def _pieces(self, option: Raw, depth: int) -> Iterator[Value]:
        """The plain text and the values of the references in it, in order."""
        for index, part in enumerate(re.split(r"(\$\$|\$\{[^${}]*\})", option.text)):
            if index % 2 == 0:  # between two matches
                yield Value(part, literal(part), option.origin)
            elif part == "$$":
                yield Value("$", "$", option.origin)
            else:
                yield self._reference(part[2:-1], option.origin, depth)

    def _reference(self, reference: str, origin: Origin, depth: int) -> Value:
        place, _, key = reference.rpartition(":")
        book = self._book
        if place == "ENV":
            if key in book.exported:
                return book.exported[key]._replace(origin=origin)
            if key not in book.environ or not re.fullmatch(r"[\w.-]+", key):
                raise ConfigError(f"the environment variable {key} is not set", origin)
            if key in book.changing:  # a run could not read the value that it had before
                return Value(book.environ[key], literal(book.environ[key]), origin)
            return Value(book.environ[key], f'&getenv("{key}")', origin)
        if place == "LOG":
            text = book.logged(key, origin)
            return Value(text, literal(text), origin)
        section = book.sections.get(place) if place else self
        if section is None:
            raise ConfigError(f"there is no section [{place}]{did_you_mean(place, [*book.sections, 'ENV'])}", origin)
        value = section._value(key.lower(), depth + 1)
        if value is None:
            raise ConfigError(f"{section} has no key '{key}'{did_you_mean(key, section._own)}", origin)
        return value
