"""Arithmetic, and lists of numbers."""

from __future__ import annotations

import math
import re

from mttpy.api import ConfigError, Number, Value, Variants, as_number, check_count, check_length, flatten, funclet


@funclet("sum")
def sum_(*numbers: Number) -> Number:
    """The sum; 0 for none."""
    return sum(numbers)


@funclet()
def multiply(*numbers: float) -> Number:
    """The product; 1 for none."""
    return math.prod(numbers)


@funclet()
def divide(a: Number, b: Number) -> int:
    """The quotient, cut toward zero."""
    return math.trunc(a / b)


@funclet("min")
def min_(*items: Value) -> Value:
    """The smallest item as a number, as it was written."""
    return min(flatten(items), key=as_number, default=0)


@funclet("max")
def max_(*items: Value) -> Value:
    """The largest item as a number, as it was written."""
    return max(flatten(items), key=as_number, default=0)


@funclet()
def increment(value: str, by: Number = 1) -> str | Number:
    """The number plus `by`; for text that ends in a letter, that letter moves on."""
    return _shift(value, by)


@funclet()
def decrement(value: str, by: Number = 1) -> str | Number:
    """The number minus `by`; for text that ends in a letter, that letter moves back."""
    return _shift(value, -by)


def _shift(value: str, by: Number) -> str | Number:
    if value[-1:].isascii() and value[-1:].isalpha():
        code = int(ord(value[-1]) + by)
        if not 0 < code < 0xD800:
            raise ConfigError(f"there is no character {by} away from '{value[-1]}'")
        return value[:-1] + chr(code)
    if re.search(r"\w", value):
        return as_number(value) + by
    return value


@funclet()
def log(base: Number, value: Number) -> float:
    """The logarithm. An exact power gives a whole number."""
    return _logarithm(base, value)


def _logarithm(base: Number, value: Number) -> float:
    if value <= 0 or base <= 0 or base == 1:
        raise ConfigError(f"{value} has no logarithm to the base {base}")
    exponent = math.log(value) / math.log(base)
    if math.isclose(exponent, round(exponent), rel_tol=1e-15):
        return round(exponent)
    return exponent


@funclet()
def next_pwr(value: Number, base: Number = 2) -> float:
    """The smallest power of the base that is at least the value, and at least 1."""
    return math.pow(base, max(0, math.ceil(_logarithm(base, value))))


def _steps(low: Number, high: Number, by: Number = 1) -> list[Number]:
    if low > high:
        return []
    if by < 0:
        raise ConfigError("the step must be above 0")
    check_count((high - low) / by + 1)
    if isinstance(low, int) and isinstance(by, int):
        return list(range(low, math.floor(high) + 1, by))
    return [low + index * by for index in range(math.floor((high - low) / by + 1e-9) + 1)]


@funclet()
def step(low: Number, high: Number, by: Number = 1) -> Variants:
    """A list: low, low + by, ... up to high."""
    return Variants(_steps(low, high, by or 1))


@funclet("pow")
def pow_(base: Number, low: Number, high: Number) -> Variants:
    """A list: the base to the power of low, low + 1, ... up to high."""
    return Variants(math.pow(base, exponent) for exponent in _steps(low, high))


@funclet()
def squares(low: Number, high: Number) -> Variants:
    """A list: the squares of low, low + 1, ... up to high."""
    return Variants(number * number for number in _steps(low, high))


@funclet()
def prime(low: Number, high: int) -> Variants:
    """A list: the primes from low to high."""
    check_count(high // 10)
    sieve = bytearray([1]) * max(high + 1, 0)
    for number in range(2, math.isqrt(max(high, 0)) + 1):
        if sieve[number]:
            sieve[number * number :: number] = bytes(len(range(number * number, high + 1, number)))
    return Variants(number for number in range(max(2, math.ceil(low)), high + 1) if sieve[number])


@funclet()
def calc_np_from_ppn(*ppn_then_nodes: Number) -> Variants:
    """A list: each later item times the first."""
    return Variants(ppn_then_nodes[0] * nodes for nodes in ppn_then_nodes[1:])


@funclet(volatile=True)
def random_range(low: int, high: int) -> int:
    """A random integer from low to high."""
    import random

    return random.randint(*sorted((low, high)))


@funclet(volatile=True)
def random_array_element(*items: Value) -> Value:
    """One of the items, at random."""
    import random

    return random.choice(flatten(items) or [None])


@funclet(volatile=True)
def random_string(length: int) -> str:
    """Random letters, digits and underscores."""
    import random
    import string

    check_length(length)
    return "".join(random.choices(string.ascii_letters + string.digits + "_", k=length))
