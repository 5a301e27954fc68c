"""A list in a value: each item is followed by every variant of the rest."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from typing import Protocol

from mttpy.api import Choices, ConfigError, Variants, check_count
from mttpy.api.values import raw_text, reveal

from .expansion import follow
from .operators import check_total
from .template import ONE_WORD_THEN_SPACE, OPEN_ENDED, is_active, is_final, scan

# Texts whose escapes are still to be resolved, and for a list the choices behind each.
Partial = tuple[list[str], list[Choices] | None]

# What an item becomes, the text that names that choice, and the named axes inside it.
_Outcome = tuple[str, str, Choices]

MAX_AXES = 100

_KEPT_BACKSLASH = "\ud805"  # one that escapes do not touch
_GUARD = " \ud806"  # stands for the rest while an item is evaluated, so that its final spaces stay


class Scanner(Protocol):
    volatile_calls: int

    def scan(self, text: str, axis: str, named: bool, pins: Choices, fan: int) -> Partial: ...

    def earn(self, variants: int) -> None: ...


def finish(result: Partial) -> Partial:
    texts, rows = result
    finished = []
    for text in texts:
        if "\\" in text or _KEPT_BACKSLASH in text:
            text = _unescape(text)
        finished.append(text)
    return finished, rows


def _unescape(text: str) -> str:
    text = text.replace('\\"', '"').replace("\\'", "'").replace("\\&", "&").replace("\\\\", "\\")
    return text.replace(_KEPT_BACKSLASH, "\\")


def _settle(text: str) -> str:
    """Text to the left of a list: only `\\&` is resolved in it."""
    return text.replace("\\&", "&").replace("\\", _KEPT_BACKSLASH)


def _choice(name: str, item: str) -> Choices:
    """The choice of one item on the axis `name`. A list without a name is no axis."""
    if not name:
        return ()
    return ((name, reveal(_unescape(item))),)


def multiply(
    scanner: Scanner, done: str, items: Variants, rest: str, axis: str, named: bool, pins: Choices, fan: int
) -> Partial:
    """The variants of `done`, one item, and `rest`. A list of one item is an axis only if `named`."""
    if not pins:
        fan *= len(items)
    check_count(fan)
    product = _Product(scanner, _settle(done), rest, axis, named, fan)
    name = items.axis or ""
    if not name and (named or len(items) > 1):
        name = axis
    texts = [raw_text(item) for item in items]
    check_total(sum(map(len, texts)))
    if pins or not is_final("".join(texts)):
        product.add_each(texts, items.choices, name, pins)
    elif items.choices:
        product.add_plain(texts, items.choices)
    elif name:
        product.add_plain(texts, [((name, reveal(text)),) for text in texts])
    else:
        product.add_plain(texts, [()] * len(texts))
    return product.texts, product.rows


class _Product:
    def __init__(self, scanner: Scanner, done: str, rest: str, axis: str, named: bool, fan: int) -> None:
        self._scanner = scanner
        self._done = done
        self._rest = rest
        self._axis = axis
        self._named = named
        self._fan = fan
        self._stable_rest: Partial | None = None
        self._length = 0
        self.texts: list[str] = []
        self.rows: list[Choices] = []

    def add_plain(self, heads: list[str], rows: list[Choices]) -> None:
        """Items with nothing in them to evaluate. Unless the rest is volatile, it is evaluated once for all."""
        for index, head in enumerate(heads):
            tails = self._tails(())
            if self._stable_rest:
                self._add(heads[index:], rows[index:], tails)
                return
            self._add([head], [rows[index]], tails)

    def add_each(self, items: list[str], given: list[Choices] | None, name: str, pins: Choices) -> None:
        for index, item in enumerate(items):
            whole = self._reaches_into_rest(item)
            outcomes: Iterable[_Outcome] = [(item, item, ())]
            if not whole and is_active(item):
                outcomes = self._alone(item)
            for head, shown, inner in outcomes:
                own = given[index] if given else _choice(name, shown)
                row = own + inner
                remaining = follow(pins, row)
                if remaining is None:
                    continue
                if whole:
                    self._add([""], [row], self._scan(item + self._rest, remaining))
                else:
                    self._add([head], [row], self._tails(remaining))
                if remaining != pins:
                    return

    def _reaches_into_rest(self, item: str) -> bool:
        if not self._rest or is_final(item):
            return False
        if "@" not in item:
            calls = list(scan(item))
            if calls and ONE_WORD_THEN_SPACE.fullmatch(self._rest):  # its last call would trim the rest
                return True
            if not all(call.closed for call in calls):
                return True
        return OPEN_ENDED.search(item) is not None

    def _alone(self, item: str) -> Iterator[_Outcome]:
        """Evaluate an item apart from the rest."""
        before = self._scanner.volatile_calls
        guarded = item + _GUARD if self._rest else item
        texts, rows = self._scanner.scan(guarded, "", False, (), 1)
        changing = self._scanner.volatile_calls != before and len(texts) == 1
        for text, row in zip(texts, rows or [()], strict=True):
            head = text.removesuffix(_GUARD)
            if changing:  # its text is no stable name
                yield head, item, row
            else:
                yield head, head, row

    def _scan(self, text: str, pins: Choices) -> Partial:
        return self._scanner.scan(text, self._axis, self._named, pins, self._fan)

    def _tails(self, pins: Choices) -> Partial:
        if self._stable_rest:
            return self._stable_rest
        before = self._scanner.volatile_calls
        tails = self._scan(self._rest, pins)
        if self._scanner.volatile_calls == before and not pins:
            self._stable_rest = tails
        return tails

    def _add(self, heads: list[str], rows: list[Choices], tails: Partial) -> None:
        texts, tail_rows = tails
        check_count(len(self.texts) + len(heads) * len(texts))
        head_length = len(self._done) * len(heads) + sum(map(len, heads))
        self._length += head_length * len(texts) + sum(map(len, texts)) * len(heads)
        axes = len(rows[0])
        if tail_rows:
            axes += len(tail_rows[0])
        if axes > MAX_AXES:
            raise ConfigError(f"more than the limit of {MAX_AXES} lists in one value")
        check_total(self._length)
        self._scanner.earn(len(heads))
        if tail_rows is None:
            self.texts += [f"{self._done}{head}{texts[0]}" for head in heads]
            self.rows += rows
        else:
            starts = [self._done + _settle(head) for head in heads]
            self.texts += [start + text for start in starts for text in texts]
            self.rows += [row + tail for row in rows for tail in tail_rows]
