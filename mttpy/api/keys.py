"""Declaring the INI keys that a module reads.

A key class lists them as annotated attributes. The annotation gives the conversion, and `key()` the help and default:

    class MesonKeys(Keys):
        meson_buildtype: str = key("Value for --buildtype.", default="release")

Types: `str` (stripped), `int`, `float`, `bool`, `Path` (relative to the working folder), `Literal[...]` (any case),
the aliases below, `Annotated[T, parser]` for your own, and any of them `| None`. An empty value means the default.
"""

import re
import shlex
from collections.abc import Sequence
from typing import Annotated, Any, ClassVar, Literal, NamedTuple, Self, dataclass_transform

REQUIRED: Any = object()

_SECONDS = {"": 1, "s": 1, "m": 60, "h": 3600, "d": 86400}
_BYTES = {"": 1, "k": 2**10, "m": 2**20, "g": 2**30, "t": 2**40}
_NUMBER = r"(?:\d+\.?\d*|\.\d+)"


# What is known when a value is read: only the INI, also the installs and builds, also the test, or also how it ended.
Needs = Literal["config", "build", "job", "exit"]


class Key(NamedTuple):
    """What `key()` records."""

    help: str
    default: Any
    aliases: tuple[str, ...]
    secret: bool
    needs: Needs | None
    lists: bool
    paste: bool
    may_be_variable: bool
    never_variable: bool
    strict: bool


class Where(NamedTuple):
    """What a key class says of itself; see `Keys`."""

    sections: tuple[str, ...]
    needs: Needs | None
    grouped: bool


def key(
    help: str,
    *,
    default: Any = REQUIRED,
    aliases: Sequence[str] = (),
    secret: bool = False,
    needs: Needs | None = None,
    lists: bool = False,
    paste: bool = False,
    may_be_variable: bool = False,
    never_variable: bool = False,
    strict: bool = False,
) -> Any:
    """Declare a key. The first of its name and `aliases` that the section sets is used.

    A name that is a Python keyword is written with a final underscore (`pass_`). A `secret` never shows in any output.
    For `mttpy check`, `needs` says when the key is read, if that differs from the rest of its class, and `lists` that
    its reader takes a list. With `paste`, a launcher's key has each `@name@` replaced by raw text first. A value that a
    `may_be_variable` key cannot take is only a warning if the file reads the key as a variable. A
    `never_variable` key could hide failures, so in a section that Perl MTT had it is an error to read it so. It is an
    error for a `strict` key to read one that is absent, which would otherwise give empty text.
    """
    return Key(
        help=help,
        default=default,
        aliases=tuple(aliases),
        secret=secret,
        needs=needs,
        lists=lists,
        paste=paste,
        may_be_variable=may_be_variable,
        never_variable=never_variable,
        strict=strict,
    )


@dataclass_transform(kw_only_default=True, frozen_default=True)
class Keys:
    """Base of key classes: a read-only record whose fields come from `key()`.

    A class that annotates a hook's `keys` needs nothing more. One that a plugin binds by itself names the kinds of
    section that it is read from, as in `class HostKeys(Keys, sections=["mtt"])`, so that `check` and `help` know it.
    `needs` says when it is read, and `grouped` that its keys are written only after a group's prefix.
    """

    __where__: ClassVar[Where] = Where((), None, False)

    def __init_subclass__(cls, sections: Sequence[str] = (), needs: Needs | None = None, grouped: bool = False) -> None:
        cls.__where__ = Where(tuple(sections), needs, grouped)

    def __init__(self, **values: Any) -> None:
        defaults = {name: spec.default for name, spec in self.declared().items() if spec.default is not REQUIRED}
        self.__dict__.update(defaults, **values)

    @classmethod
    def declared(cls) -> dict[str, Key]:
        """Every key of the class and its bases, by attribute name."""
        return {name: spec for base in cls.__mro__[::-1] for name, spec in vars(base).items() if isinstance(spec, Key)}

    def replace(self, **changes: Any) -> Self:
        """A copy with these values."""
        return type(self)(**vars(self) | changes)

    def __setattr__(self, name: str, value: object) -> None:
        raise AttributeError("keys are read-only")

    def __repr__(self) -> str:
        declared = self.declared()
        shown = (f"{name}={value!r}" for name, value in sorted(vars(self).items()) if not declared[name].secret)
        return f"{type(self).__name__}({', '.join(shown)})"


def parse_duration(text: str) -> float:
    """Seconds in `90`, `25m`, `1h30m`, `1:30` or `2:00:00`."""
    compact = text.replace(" ", "").lower()
    if re.fullmatch(rf"-?{_NUMBER}", compact):
        return float(compact)
    if re.fullmatch(rf"\d+:(\d+:)?{_NUMBER}", compact):
        return sum(float(part) * 60.0**place for place, part in enumerate(reversed(compact.split(":"))))
    if re.fullmatch(rf"({_NUMBER}[smhd])+", compact):
        return sum(float(count) * _SECONDS[unit] for count, unit in re.findall(rf"({_NUMBER})([smhd])", compact))
    raise ValueError("expected a duration such as 90, 25m, 1h or 2:00:00")


def parse_switch(text: str) -> bool:
    """Yes for `yes`, `true`, `on` and any number but 0; no for `no`, `false`, `off`, 0 and nothing."""
    word = text.strip().lower()
    if word in ("1", "yes", "true", "on"):
        return True
    if word in ("0", "", "no", "false", "off"):
        return False
    try:
        return float(word) != 0
    except ValueError:
        raise ValueError("expected yes or no (or true, false, on, off, 1, 0)") from None


def parse_size(text: str) -> int:
    """Bytes in `4096`, `64k`, `10M` or `1.5GB`."""
    match = re.fullmatch(rf"({_NUMBER})\s*([kmgt]?)i?b?", text.strip().lower())
    if not match:
        raise ValueError("expected a size such as 4096, 64k, 10M or 2G")
    return int(float(match[1]) * _BYTES[match[2]])


def parse_words(text: str) -> tuple[str, ...]:
    """Words as a shell splits them."""
    return tuple(shlex.split(text))


def parse_names(text: str) -> tuple[str, ...]:
    """Names between commas or line ends."""
    return tuple(name.strip() for name in re.split(r"[,\n]", text) if name.strip())


def parse_lines(text: str) -> tuple[str, ...]:
    """The lines that are not blank."""
    return tuple(line.strip() for line in text.split("\n") if line.strip())


def parse_script(text: str) -> str:
    """Shell text as it is. `mttpy check` checks its syntax."""
    return text


Duration = Annotated[float, parse_duration]
Size = Annotated[int, parse_size]
Words = Annotated[tuple[str, ...], parse_words]
Names = Annotated[tuple[str, ...], parse_names]
Lines = Annotated[tuple[str, ...], parse_lines]
Script = Annotated[str, parse_script]
