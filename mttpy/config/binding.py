"""Filling a key class from a section: one conversion for each annotation."""

from __future__ import annotations

import functools
import itertools
import math
import re
import types
import typing
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Annotated, Any, Literal, NamedTuple, TypeVar

from mttpy.api import Choices, ConfigError, Keys, Scope, check_count, did_you_mean, parse_switch
from mttpy.api.keys import REQUIRED

K = TypeVar("K", bound=Keys)

# Perl MTT read only the leading number of such keys, so real files have one `)` too many, or a comment, after it.
NUMERIC_TYPES = ("duration", "integer", "number", "switch")
_SLIP = re.compile(r"(?<=[^\s)])\s*+(\)++|\)*+\s*+[#;].*+)\s*+\Z")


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

    @property
    def required(self) -> bool:
        return self.default is REQUIRED

    def find(self, scope: Scope, prefix: str = "") -> str | None:
        """The name under which the section sets it."""
        for start in (prefix, "") if prefix else ("",):
            for name in (self.name, *self.aliases):
                if scope.has(start + name):
                    return start + name
        return None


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
        return name if name[:1].isalpha() else "text", arguments[1], several
    if origin is Literal:
        return f"one of {', '.join(map(str, arguments))}", functools.partial(_parse_choice, arguments), False
    if annotation not in _PLAIN:
        raise TypeError(f"a key cannot have the type {annotation}; use Annotated[T, parser]")
    return *_PLAIN[annotation], False


def describe(keys: type[Keys]) -> tuple[KeyInfo, ...]:
    """The keys that a class declares."""
    return _describe(typing.cast(Any, keys))


@functools.cache
def _describe(keys: type[Keys]) -> tuple[KeyInfo, ...]:
    hints = typing.get_type_hints(keys, include_extras=True)
    described = []
    for attribute, spec in keys.declared().items():
        label, parse, several = _conversion(hints[attribute])
        name = attribute.removesuffix("_").lower()
        described.append(
            KeyInfo(name, spec.aliases, label, spec.default, spec.help, spec.secret, attribute, parse, several)
        )
    return tuple(described)


def convert(scope: Scope, info: KeyInfo, name: str | None, text: str) -> Any:
    """The value for the text of the key `name`, which is None if the section lacks it."""
    if not text.strip():
        if info.required:
            raise missing(scope, info, name)
        return info.default
    if info.secret:
        scope.context.runner.add_secret(text.strip())
    try:
        value = info.parse(without_slip(text) if info.type in NUMERIC_TYPES else text)
    except (ValueError, OverflowError) as error:
        shown = "" if info.secret else f" = {text.strip()[:80]!r}"
        raise ConfigError(f"[{scope.section}] {name}{shown}: {error}", scope.origin(name)) from None
    if isinstance(value, Path):
        home = scope.context.env.get("HOME")
        return Path(home, *value.parts[1:]) if home and value.parts[:1] == ("~",) else scope.context.cwd / value
    return value


def without_slip(text: str) -> str:
    return _SLIP.sub("", text)


def missing(scope: Scope, info: KeyInfo, name: str | None) -> ConfigError:
    if name is not None:
        return ConfigError(f"[{scope.section}] {name} is empty, and needs a value. {info.help}", scope.origin(name))
    for key in scope.keys():  # noqa: SIM118 (not a dict)
        if hint := did_you_mean(key, [info.name], cutoff=0.85):
            return ConfigError(
                f"[{scope.section}] needs the key '{info.name}', and has '{key}'{hint}", scope.origin(key)
            )
    return ConfigError(f"[{scope.section}] needs the key '{info.name}'. {info.help}", scope.origin())


def _read(scope: Scope, info: KeyInfo, name: str | None) -> Any:
    if name is None or not info.several:
        return convert(scope, info, name, "" if name is None else scope.get(name))
    texts = [variant.text for variant in scope.variants(name) if variant.text.strip()] or [""]
    values = [convert(scope, info, name, text) for text in texts]
    return values[0] if len(values) == 1 else tuple(itertools.chain.from_iterable(values))


def _record(keys: type[K], values: dict[str, Any]) -> K:
    record = keys.__new__(keys)  # every field is given, so the search for defaults in __init__ is not needed
    record.__dict__.update(values)
    return record


def bind(scope: Scope, keys: type[K], prefix: str = "") -> K:
    return _record(keys, {info.attribute: _read(scope, info, info.find(scope, prefix)) for info in describe(keys)})


def bind_variants(scope: Scope, keys: type[K], pinned: Choices = ()) -> Sequence[tuple[K, Choices]]:
    columns: list[list[tuple[str, Any, Choices]]] = []
    taken: set[str] = set()
    for info in describe(keys):
        name = info.find(scope)
        if name is None:
            columns.append([(info.attribute, convert(scope, info, None, ""), ())])
            continue
        # Two keys that use the same list each get an axis, the later one under its own name.
        own = f"{info.name}."
        pins = tuple(
            (axis.removeprefix(own), item) for axis, item in pinned if axis not in taken and _is_for(axis, own)
        )
        pins += tuple(pin for pin in pinned if pin[0] not in taken and not _is_for(pin[0], own))
        column = [
            (
                info.attribute,
                convert(scope, info, name, variant.text),
                tuple((own + axis if axis in taken else axis, item) for axis, item in variant.choices),
            )
            for variant in scope.variants(name, pinned=pins)
        ]
        if not column:
            raise ConfigError(
                f"[{scope.section}] {name}: its list has changed since the tests were listed", scope.origin(name)
            )
        taken.update(axis for _, _, choices in column for axis, _ in choices)
        columns.append(column)
    try:
        check_count(math.prod(map(len, columns)))
    except ConfigError as error:
        raise ConfigError(f"[{scope.section}]: its keys together give {error.message}", scope.origin()) from None
    return [
        (_record(keys, {cell[0]: cell[1] for cell in cells}), tuple(choice for cell in cells for choice in cell[2]))
        for cells in itertools.product(*columns)
    ]


def _is_for(axis: str, own: str) -> bool:
    return axis.startswith(own) and not axis.removeprefix(own).isdigit()
