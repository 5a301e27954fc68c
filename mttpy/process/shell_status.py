"""What a script does with a command's exit status. A failure that the script has tested is its own affair."""

from __future__ import annotations

import re
from collections.abc import Sequence

from .shell_syntax import ShellCommand

_STATUS = re.compile(r"\$\{?(?:\?|PIPESTATUS)")
_TESTS = re.compile(r"test\b|\[|\(\(|case\b|(?:exit|return) \"?\$\(")
_DO_NOTHING = ("true", ":")
_SHOW_A_LOG = ("cat", "tail", "head", "grep", "ls", "df", "free", "ps", "dmesg", "date", "uptime", "hostname")
_LOOPS = ("for", "while", "until", "select")


def is_excused(command: ShellCommand) -> bool:
    """Does `|| true` follow it, or what it is a part of?"""
    return any(_fallback_is(part, _DO_NOTHING) for part in surroundings(command))


def is_tested(command: ShellCommand, only_show: Sequence[str] = ()) -> bool:
    """A fallback that only shows a log, or calls one of `only_show`, is no test."""
    return is_excused(command) or _reaches_a_test(command, (*_SHOW_A_LOG, *only_show), callers=())


def sets_a_flag(command: ShellCommand) -> bool:
    """As in `cc probe.c && HAVE_IT=1`."""
    return any(each.name == "export" or (each.assignments and not each.words) for each in command.rest_of_list())


def _reaches_a_test(command: ShellCommand, only_show: Sequence[str], callers: Sequence[ShellCommand]) -> bool:
    for part in command.outwards():
        if part.defines:
            calls = [each for each in _calls_of(part) if each not in callers]
            return any(_reaches_a_test(each, only_show, (*callers, *calls)) for each in calls)
        reader = _status_reader(part)
        if "PIPESTATUS" in reader and _is_decided_on(part):
            return True
        if _is_lost_in_a_pipe(part):
            return False
        if part.is_condition or _is_decided_on(part) or _is_handled(part, only_show) or _must_fail(part):
            return True
        if not (reader or _fallback(part) or _is_last_of_its_parent(part)):
            return False
    return False


def surroundings(command: ShellCommand) -> list[ShellCommand]:
    """The command, what it is a part of, and the calls of each function that it is in."""
    parts = list(command.outwards())
    for part in parts:
        parts += [each for call in _calls_of(part) for each in call.outwards() if each not in parts]
    return parts


def _calls_of(function: ShellCommand) -> list[ShellCommand]:
    if not function.defines:
        return []
    return [each for each in function.script if each.name == function.defines]


def _fallback(command: ShellCommand) -> ShellCommand | None:
    """What follows `||`."""
    return next((each.next for each in (command, *command.rest_of_list()) if each.operator == "||"), None)


def _fallback_is(command: ShellCommand, names: Sequence[str]) -> bool:
    fallback = _fallback(command)
    return fallback is not None and all(each.name in names for each in _own_parts(fallback))


def _own_parts(command: ShellCommand) -> list[ShellCommand]:
    return [each for each in command.parts() if each is command or not each.is_inside("$(")] or [command]


def _is_handled(command: ShellCommand, only_show: Sequence[str]) -> bool:
    fallback = _fallback(command)
    if fallback is None or _fallback_is(command, only_show):
        return False
    return not _ends_in_failure(fallback)


def _must_fail(command: ShellCommand) -> bool:
    """As in `launch && exit 1`."""
    if command.operator != "&&" or command.next is None or not _ends_in_failure(command.next):
        return False
    return "".join(_own_parts(command.next)[-1].texts[1:]).isdecimal()


def _ends_in_failure(command: ShellCommand) -> bool:
    last = _own_parts(command)[-1]
    return last.name in ("exit", "return", "false") and last.texts[1:] != ["0"]


def _is_lost_in_a_pipe(command: ShellCommand) -> bool:
    """A test sees only a pipe's last command. A `grep` there is meant to decide."""
    readers = command.readers()
    if not readers or any(each.name.endswith("grep") and not is_a_filter(each) for each in readers):
        return False
    return not any("pipefail" in each.texts for each in command.script[: command.end])


def is_a_filter(command: ShellCommand) -> bool:
    return command.name == "grep" and any(re.fullmatch(r"-\w*v\w*", word) for word in command.texts)


def _is_last_of_its_parent(command: ShellCommand) -> bool:
    """Of a loop, only the last round's status counts."""
    if command.parent and command.parent.keyword in _LOOPS:
        return False
    return [command, *command.rest_of_list()][-1].next is None


def _following(command: ShellCommand) -> Sequence[ShellCommand]:
    end = max(each.end for each in (command, *command.rest_of_list()))
    return command.script[end:]


def _status_reader(command: ShellCommand) -> str:
    """The text of the next command, if that reads `$?` or `PIPESTATUS`."""
    for each in _following(command)[:1]:
        if _STATUS.search(each.text):
            return each.text
    return ""


def _is_a_test(command: ShellCommand) -> bool:
    """An `if` that only reports that `timeout` has struck decides on no other failure."""
    if not _TESTS.match(command.text):
        return False
    if not re.search(r"(?:-eq|=) 124\b", command.text) or not command.parent or command.parent.keyword != "if":
        return True
    return any(each.assignments or each.texts == ["exit", "0"] for each in command.parent.parts())


def _is_decided_on(command: ShellCommand) -> bool:
    """Does the next command test its status, or keep it for one that does?"""
    reader = _status_reader(command)
    if not reader:
        return False
    if _is_a_test(_following(command)[0]):
        return True
    tests = " ".join(each.text for each in _following(command) if _is_a_test(each))
    kept_in = set(re.findall(r"(\w+)\+?=", reader))
    return not kept_in.isdisjoint(re.findall(r"\w+", tests))
