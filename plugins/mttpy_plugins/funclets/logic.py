"""Tests and choices. A test gives 1 or 0."""

from __future__ import annotations

from mttpy.api import Evaluation, Number, Value, as_text, flatten, funclet, is_true


@funclet()
def eq(*items: str) -> bool:
    """Does the first item equal all the others, as text?"""
    if len(items) < 2:  # a lone item is compared with empty text
        return not any(items)
    return all(item == items[0] for item in items[1:])


@funclet()
def ne(*items: str) -> bool:
    """Does the first item differ from all the others, as text?"""
    if len(items) < 2:
        return any(items)
    return items[0] not in items[1:]


@funclet()
def gt(a: Number, b: Number) -> bool:
    """Is a greater than b, as numbers?"""
    return a > b


@funclet()
def ge(a: Number, b: Number) -> bool:
    """Is a at least b, as numbers?"""
    return a >= b


@funclet()
def lt(a: Number, b: Number) -> bool:
    """Is a less than b, as numbers?"""
    return a < b


@funclet()
def le(a: Number, b: Number) -> bool:
    """Is a at most b, as numbers?"""
    return a <= b


@funclet("and")
def and_(*items: bool) -> bool:
    """Are all the items true? Only undefined, empty text and 0 are false."""
    return all(items)


@funclet("or")
def or_(*items: Value) -> bool:
    """Is any item true? With no items at all, 1."""
    flat = flatten(items)
    return not flat or any(map(is_true, flat))


@funclet("if")
def if_(test: bool, then: Value, otherwise: Value = None) -> Value:
    """One of two values. Both are evaluated first, unless they are written in quotes."""
    return then if test else otherwise


@funclet()
def mtt_switch(evaluation: Evaluation, value: str, *cases_and_results: Value) -> Value:
    """The result that follows the case equal to the value; else that of the case `default`, if true; else 0."""
    cases = map(as_text, cases_and_results[::2])
    results = dict(zip(cases, cases_and_results[1::2], strict=False))
    if results.get(value) is not None:
        return results[value]
    near = [case for case in results if case != "default" and _is_typo(value, case)]
    if near:
        evaluation.warn_once(f"&mtt_switch() has no case '{value}', so it takes the default; did you mean '{near[0]}'?")
    if is_true(results.get("default")):
        return results["default"]
    return 0


def _is_typo(value: str, case: str) -> bool:
    """One letter added, dropped, changed or swapped. `ompi4` beside `ompi5` is no typo."""
    if value == case or max(len(value), len(case)) < 3 or abs(len(value) - len(case)) > 1:
        return False
    left, right = value.lower(), case.lower()
    while left and left[0] == right[:1]:
        left, right = left[1:], right[1:]
    while left and left[-1] == right[-1:]:
        left, right = left[:-1], right[:-1]
    one_edit = max(len(left), len(right)) <= 1 or (len(left) == 2 and left == right[::-1])
    return one_edit and not any(map(str.isdigit, left + right))


@funclet()
def null() -> None:
    """Undefined, which shows as empty text."""


@funclet(aliases=["debug"], volatile=True)
def verbose(evaluation: Evaluation, *text: str) -> None:
    """Show the text with `-v`, and give nothing."""
    evaluation.scope.context.say("".join(text))


@funclet("print", volatile=True)
def print_(evaluation: Evaluation, *text: str) -> None:
    """Show the text on stderr, and give nothing."""
    if message := "".join(text).rstrip("\n"):
        evaluation.scope.context.warn(message)
