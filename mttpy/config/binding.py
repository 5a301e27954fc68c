"""Filling a key class from a section: one conversion for each annotation."""

import functools
import itertools
import math
import types
import typing
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Annotated, Any, Literal, NamedTuple, TypeVar

from mttpy.api import Choices, ConfigError, Keys, Scope, Variant, check_count, did_you_mean, parse_switch
from mttpy.api.keys import REQUIRED, Needs

from .conditions import without_trailer

K = TypeVar("K", bound=Keys)

NUMERIC_TYPES = ("duration", "integer", "number", "switch")


class MissingKey(ConfigError):
    """A section lacks a key that it needs."""


class EmptyKey(ConfigError):
    """A key that needs a value has none."""


class KeyInfo(NamedTuple):
    """One declared key."""

    name: str  # as written in an INI
    aliases: tuple[str, ...]
    type: str  # such as `duration` or `one of a, b`
    default: Any  # REQUIRED if there is none
    help: str
    secret: bool
    attribute: str
    parse: Callable[[str], Any]
    several: bool  # a tuple, to which each item of a list adds
    needs: Needs | None
    lists: bool
    paste: bool
    may_be_variable: bool
    never_variable: bool
    strict: bool

    @property
    def required(self) -> bool:
        return self.default is REQUIRED

    def find(self, scope: Scope, prefix: str = "") -> str | None:
        """The name under which the section sets it."""
        if prefix:
            for name in (self.name, *self.aliases):
                if scope.has(prefix + name):
                    return prefix + name
        for name in (self.name, *self.aliases):
            if scope.has(name):
                return name
        return None


class KeyTexts(NamedTuple):
    """One combination of a key class's values, evaluated but not yet converted."""

    texts: tuple[str, ...]  # in the order of `describe`
    choices: Choices


def _parse_number(text: str) -> float:
    try:
        number = float(text)
    except ValueError:
        raise ValueError("expected a number") from None
    if not math.isfinite(number):
        raise ValueError("expected a finite number")
    return number


def _parse_integer(text: str) -> int:
    try:
        return int(text)
    except ValueError:
        if not text.strip().replace(".", "", 1).isdecimal() or not float(text).is_integer():
            raise ValueError("expected a whole number") from None
        return int(float(text))


def _parse_choice(choices: Sequence[Any], text: str) -> Any:
    for choice in choices:
        if str(choice).lower() == text.strip().lower():
            return choice
    names = [str(choice) for choice in choices]
    raise ValueError(f"expected one of {', '.join(names)}{did_you_mean(text.strip(), names)}")


_PLAIN: dict[Any, tuple[str, Callable[[str], Any]]] = {
    str: ("text", str.strip),
    int: ("integer", _parse_integer),
    float: ("number", _parse_number),
    bool: ("switch", parse_switch),
    Path: ("path", lambda text: Path(text.strip())),
}


def _conversion(annotation: Any) -> tuple[str, Callable[[str], Any], bool]:
    """A name for the type, its parser, and whether it is a tuple."""
    origin, arguments = typing.get_origin(annotation), typing.get_args(annotation)
    if origin in (typing.Union, types.UnionType):
        (only,) = (argument for argument in arguments if argument is not type(None))
        return _conversion(only)
    if origin is Annotated:
        name = getattr(arguments[1], "__name__", "").lstrip("_").removeprefix("parse_").replace("_", " ")
        several = typing.get_origin(arguments[0]) is tuple and typing.get_args(arguments[0])[-1] is ...
        if not name[:1].isalpha():  # a lambda
            name = "text"
        return name, arguments[1], several
    if origin is Literal:
        return f"one of {', '.join(map(str, arguments))}", functools.partial(_parse_choice, arguments), False
    if annotation not in _PLAIN:
        raise TypeError(f"a key cannot have the type {annotation}; use Annotated[T, parser]")
    return *_PLAIN[annotation], False


def describe(keys: type[Keys]) -> tuple[KeyInfo, ...]:
    """The keys that a class declares."""
    return _describe(keys)  # type: ignore[arg-type]  # mypy takes a frozen dataclass's class for unhashable


@functools.cache
def _describe(keys: type[Keys]) -> tuple[KeyInfo, ...]:
    hints = typing.get_type_hints(keys, include_extras=True)
    described = []
    for attribute, spec in keys.declared().items():
        label, parse, several = _conversion(hints[attribute])
        name = attribute.removesuffix("_").lower()
        info = KeyInfo(name=name, type=label, attribute=attribute, parse=parse, several=several, **spec._asdict())
        described.append(info)
    return tuple(described)


def convert(scope: Scope, info: KeyInfo, name: str | None, text: str) -> Any:
    """The value for the text of the key `name`, which is None if the section lacks it."""
    if not text.strip():
        if info.required:
            raise missing(scope, info, name)
        return info.default
    if info.secret:
        scope.context.runner.add_secret(text.strip())
    if info.type in NUMERIC_TYPES:
        text = without_trailer(text)
    try:
        value = info.parse(text)
    except (ValueError, OverflowError) as error:
        shown = "" if info.secret else f" = {text.strip()[:80]!r}"
        raise ConfigError(f"[{scope.section}] {name}{shown}: {error}", scope.origin(name)) from None
    if isinstance(value, Path):
        home = scope.context.env.get("HOME")
        if home and value.parts[:1] == ("~",):
            return Path(home, *value.parts[1:])
        return scope.context.cwd / value
    return value


def missing(scope: Scope, info: KeyInfo, name: str | None) -> ConfigError:
    if name is not None:
        return EmptyKey(f"[{scope.section}] {name} is empty, and needs a value. {info.help}", scope.origin(name))
    for key in scope.keys():  # noqa: SIM118 (not a dict)
        if hint := did_you_mean(key, [info.name], cutoff=0.85):
            return MissingKey(
                f"[{scope.section}] needs the key '{info.name}', and has '{key}'{hint}", scope.origin(key)
            )
    return MissingKey(f"[{scope.section}] needs the key '{info.name}'. {info.help}", scope.origin())


def _read(scope: Scope, info: KeyInfo, name: str | None) -> Any:
    if name is None:
        return convert(scope, info, None, "")
    if info.strict:
        scope = scope.replace(strict=True)
    if not info.several:
        return convert(scope, info, name, scope.get(name))
    texts = [variant.text for variant in scope.variants(name) if variant.text.strip()] or [""]
    values = [convert(scope, info, name, text) for text in texts]
    if len(values) == 1:
        return values[0]
    return tuple(itertools.chain.from_iterable(values))


def _record(keys: type[K], values: dict[str, Any]) -> K:
    """Every field is given, so the search for defaults in `__init__`, which takes several times as long, is spared."""
    record = keys.__new__(keys)
    record.__dict__.update(values)
    return record


def bind(scope: Scope, keys: type[K], prefix: str, is_variable: Callable[[str], bool]) -> K:
    """`is_variable` says whether the file reads a key of the section as a variable."""
    values = {}
    for info in describe(keys):
        try:
            values[info.attribute] = _read(scope, info, info.find(scope, prefix))
        except ConfigError:
            if not (info.may_be_variable and is_variable(info.name)):
                raise
            scope.context.warn(f"{scope.origin(info.find(scope, prefix))}: {only_a_variable(info.name)}")
            values[info.attribute] = info.default
    return _record(keys, values)


def only_a_variable(name: str) -> str:
    return f"the key '{name}' cannot take this value, so it is only the variable that the file reads"


def from_texts(scope: Scope, keys: type[K], texts: Sequence[str], suffix: str = "") -> K:
    values = {}
    for info, text in zip(describe(keys), texts, strict=True):
        values[info.attribute] = convert(scope, info, _name_in(scope, info, suffix), text)
    return _record(keys, values)


def text_variants(scope: Scope, keys: type[Keys], pinned: Choices = (), suffix: str = "") -> list[KeyTexts]:
    """Every combination of the keys' lists, or those that fit `pinned`. `key:SUFFIX` beats `key`."""
    columns: list[Sequence[Variant]] = []
    taken: set[str] = set()
    for info in describe(keys):
        if columns:
            taken.update(axis for variant in columns[-1] for axis, _ in variant.choices)
        columns.append(_column(scope, info, _name_in(scope, info, suffix), pinned, taken))
    if len(columns) == 1:  # as for `exec`, where the product would cost more than the evaluation
        return [KeyTexts((variant.text,), variant.choices) for variant in columns[0]]
    try:
        check_count(math.prod(map(len, columns)))
    except ConfigError as error:
        raise ConfigError(f"[{scope.section}]: its keys together give {error.message}", scope.origin()) from None
    rows = [KeyTexts((), ())]
    for column in map(list, columns):
        rows = [KeyTexts((*row.texts, each.text), row.choices + each.choices) for row in rows for each in column]
    return rows


def _name_in(scope: Scope, info: KeyInfo, suffix: str) -> str | None:
    if suffix and scope.has(info.name + suffix):
        return info.name + suffix
    return info.find(scope)


def _column(scope: Scope, info: KeyInfo, name: str | None, pinned: Choices, taken: set[str]) -> Sequence[Variant]:
    """One key's values. If it uses a list that an earlier key has `taken`, it gets an axis under its own name."""
    if name is None:
        return [Variant("")]
    if not taken:
        return scope.variants(name, paste=info.paste, pinned=pinned)
    own = f"{info.name}."
    free = [pin for pin in pinned if pin[0] not in taken]
    pins = [(axis.removeprefix(own), item) for axis, item in free if _is_for(axis, own)]
    pins += [(axis, item) for axis, item in free if not _is_for(axis, own)]
    renamed = {axis: own + axis for axis in taken}
    return [
        variant._replace(choices=tuple((renamed.get(axis, axis), item) for axis, item in variant.choices))
        for variant in scope.variants(name, paste=info.paste, pinned=tuple(pins))
    ]


def _is_for(axis: str, own: str) -> bool:
    return axis.startswith(own) and not axis.removeprefix(own).isdigit()
