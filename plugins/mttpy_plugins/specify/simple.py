"""List tests in groups.

`simple_GROUP:tests` names a group's executables: a list, or names between commas or spaces.
`simple_GROUP:exclusive = N` takes them out of every group with a lower N, and `simple_GROUP:do_not_run = 1` leaves the
group out. Any other `simple_GROUP:KEY` sets `np`, `argv`, `timeout`, `pass` and the like for that group.
"""

from __future__ import annotations

import os
import re
from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple, TypeVar

from mttpy.api import Case, ConfigError, Keys, MttError, Scope, Test, hookimpl, key, parse_switch

T = TypeVar("T")

_STAND_IN = "the-tests-program"
_CONTAINERS = ("docker", "podman", "podman-hpc", "apptainer", "singularity", "enroot", "ch-run", "shifter", "sarus")
_ELSEWHERE = frozenset((*_CONTAINERS, "bwrap", "chroot", "kubectl", "ssh", "--container-image", "--container"))


class GroupKeys(Keys, sections=["test_run"], needs="build", grouped=True):
    tests: str = key("The group's executables.", default="", lists=True)
    exclusive: bool = key("Takes them out of groups with a lower number.", default=False)
    do_not_run: bool = key("Leaves the group out.", default=False)


class Group(NamedTuple):
    prefix: str
    tests: list[str]
    exclusive: float
    do_not_run: bool


@hookimpl
def mtt_test_specify(scope: Scope) -> Sequence[Case]:
    names = scope.keys()
    prefixes = dict.fromkeys(found[0] for name in names if (found := re.match(r"simple_[^:]+:", name)))
    groups = []
    for prefix in prefixes:
        if scope.has(prefix + "tests"):
            groups.append(_group(scope, prefix))
        else:
            origin = scope.origin(next(name for name in names if name.startswith(prefix)))
            scope.context.warn(f"{origin}: [{scope.section}] has no {prefix}tests, so that group is not used")
    if any(group.tests for group in groups):  # a section with no tests at all is a result
        empty = [group.prefix + "tests" for group in groups if not group.tests and not group.do_not_run]
        for name in empty:
            scope.context.warn(f"{scope.origin(name)}: [{scope.section}] {name} finds no tests")
    # Among equals a group that is not run wins, then the first in the file.
    claims = sorted((group for group in groups if group.exclusive), key=lambda g: (-g.exclusive, not g.do_not_run))
    owners = {os.path.normpath(test): group.prefix for group in reversed(claims) for test in group.tests}
    elsewhere = _launches_elsewhere(scope)
    return [
        Case(test, group.prefix, elsewhere=elsewhere)
        for group in groups
        if not group.do_not_run
        for test in group.tests
        if not owners or owners.get(os.path.normpath(test), group.prefix) == group.prefix
    ]


def in_container_mode(env: Mapping[str, str]) -> bool:
    return env.get("MTT_CONTAINER_MODE", "") not in ("", "0")


def _launches_elsewhere(scope: Scope) -> bool:
    """Does `exec` enter a container or another host? For a script of its own that does, a site sets the variable."""
    details = scope.context.sections.get("mpi_details")
    if details is None:
        return False
    if in_container_mode(scope.context.env):
        return True
    variant = scope.get("mpi_details_exec").strip()
    launcher = scope.at(details).replace(dry=True, test=Test(_STAND_IN, np=1))
    try:
        commands = launcher.variants(f"exec:{variant}".removesuffix(":"), paste=True)
    except MttError:  # it needs a real test
        return False
    return all(not _ELSEWHERE.isdisjoint(_before_program(command.text)) for command in commands)


def _before_program(command: str) -> list[str]:
    """The words of the launch up to its program, without folders and options' values."""
    lines = command.replace("\\\n", " ").partition(_STAND_IN)[0].split("\n")
    return [os.path.basename(word.partition("=")[0]) for word in lines[-1].split()]


def _group(scope: Scope, prefix: str) -> Group:
    variants = scope.variants(prefix + "tests")
    tests = [variant.text.strip() for variant in variants]
    # A list's items are whole names, which may hold spaces; so may the one item of a short list.
    if len(tests) == 1 and not os.path.isfile(os.path.join(scope.context.cwd, tests[0])):
        tests = re.split(r"[\s,]+", tests[0])
    return Group(
        prefix=prefix,
        tests=[test for test in tests if test],
        exclusive=_parsed(scope, prefix + "exclusive", _priority),
        do_not_run=_parsed(scope, prefix + "do_not_run", parse_switch),
    )


def _priority(text: str) -> float:
    try:
        return float(text)
    except ValueError:
        return float(parse_switch(text))


def _parsed(scope: Scope, name: str, parse: Callable[[str], T]) -> T:
    try:
        return parse(scope.get(name))
    except ValueError as error:
        raise ConfigError(f"{name}: {error}", scope.origin(name)) from None
