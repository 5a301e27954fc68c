"""The tests that a CMake project declares with `add_test`, each judged by its properties as `ctest` would.

The INI's launcher takes the place of `mpiexec -n N`. Any other command runs once, as it is written.
"""

from __future__ import annotations

import itertools
import json
import os
import re
import shlex
from collections.abc import Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

from mttpy.api import Built, Case, Keys, MttError, Names, Restart, Scope, Words, excerpt, hookimpl, key, one_line

from .ctest_rules import Rules, environment, python_pattern

_DEFAULT_TIMEOUT = "1500"  # that `include(CTest)` sets
_LAUNCHER = re.compile(r"(mpiexec|mpirun|oshrun|srun)(\..*)?")
_COUNT_FLAGS = ("-n", "-np", "--np", "--n", "--ntasks")
_LAUNCHERS_BUSINESS = ("--oversubscribe", "-oversubscribe", "--allow-run-as-root")
_BARE_WORD = re.compile(r"[\w@%+=:,./-]+", re.ASCII)
_QUOTABLE_WORD = re.compile(r'[^"$`\\\n]+')  # within double quotes, a shell and `exec` read it alike

Properties = Mapping[str, Any]


class CTestKeys(Keys):
    ctest_labels: Names = key("Only tests with one of these labels.", default=())
    ctest_options: Words = key("Arguments with which ctest chooses tests, such as `-E slow -C Debug`.", default=())


class _Start(NamedTuple):
    """How a test is started."""

    executable: str
    arguments: str
    np: int
    direct: bool


@hookimpl
def mtt_test_specify(scope: Scope, keys: CTestKeys, built: Built) -> Sequence[Case]:
    tests = _listing(scope, keys, built.root)
    properties = [{each["name"]: each["value"] for each in test.get("properties", ())} for test in tests]
    names = [test["name"] for test in tests]
    setups = _by_fixture(names, properties, "FIXTURES_SETUP")
    cleanups = _by_fixture(names, properties, "FIXTURES_CLEANUP")
    default_timeout = "" if scope.has("timeout") else _project_timeout(built.root)
    cases = []
    for test, own in zip(tests, properties, strict=True):
        case = _case(scope, test["name"], test.get("command", ()), own, default_timeout)
        fixtures = own.get("FIXTURES_REQUIRED", ())
        case = case._replace(
            after=tuple(own.get("DEPENDS", ())),  # ctest has added the order that fixtures imply
            setups=tuple(name for fixture in fixtures for name in setups.get(fixture, ())),
            cleanups=tuple(name for fixture in fixtures for name in cleanups.get(fixture, ())),
        )
        cases.append(case)
    return cases


def _listing(scope: Scope, keys: CTestKeys, root: Path) -> list[dict[str, Any]]:
    context = scope.context
    argv = ["ctest", "--test-dir", str(root), "--show-only=json-v1", *keys.ctest_options]
    if keys.ctest_labels:
        argv += ["-L", f"^({'|'.join(map(re.escape, keys.ctest_labels))})$"]
    ended = context.runner.query(*argv, env=context.env, cwd=root)
    problem = ended.describe()
    if ended.ok:
        try:  # scripts that ctest includes may print before it
            tests: list[dict[str, Any]] = json.loads("{\n" + f"\n{ended.output}".partition("\n{\n")[2])["tests"]
            return tests
        except (ValueError, KeyError):
            problem = f"it printed no JSON, but `{one_line(ended.output, 80)}`"
    raise MttError(f"`{shlex.join(argv)}` failed: {problem}", scope.origin("specify_module"))


def _by_fixture(names: Sequence[str], properties: Sequence[Properties], role: str) -> dict[str, list[str]]:
    found: dict[str, list[str]] = {}
    for name, own in zip(names, properties, strict=True):
        for fixture in own.get(role, ()):
            found.setdefault(fixture, []).append(name)
    return found


def _project_timeout(root: Path) -> str:
    settings = root / "DartConfiguration.tcl"
    if settings.is_file() and (found := re.search(r"^TimeOut: (\d+)", excerpt(settings, 2**16), re.MULTILINE)):
        return found[1]
    return _DEFAULT_TIMEOUT


def _case(scope: Scope, name: str, command: Sequence[str], properties: Properties, default_timeout: str) -> Case:
    bare = Case("", name=name, identity=name, settings={"np": "1"}, direct=True)
    if properties.get("DISABLED"):
        return bare._replace(skip="it is DISABLED")
    if not command:
        return bare._replace(obstacle=lambda: "ctest finds no program for it: it was not built")
    try:
        rules = Rules.of(properties)
        restart = _restart(properties)
        changes = environment(properties, scope.context.env)
    except ValueError as error:
        problem = str(error)
        return bare._replace(obstacle=lambda: problem)
    if unset := [f"--unset={variable}" for variable, value in changes.items() if value is None]:
        command = ["env", *unset, *command]
    start = _start(command, properties, has_launcher="mpi_details" in scope.context.sections)
    folder = properties.get("WORKING_DIRECTORY", "")
    settings = {"np": str(start.np), "wdir": folder}
    if "TIMEOUT" in properties:
        settings["timeout"] = f"{properties['TIMEOUT']:f}"
    elif default_timeout:
        settings["timeout"] = default_timeout
    if "RESOURCE_LOCK" in properties:
        settings["lock"] = ",".join([*properties["RESOURCE_LOCK"], scope.get("lock")])
    files = [os.path.join(folder, path) for path in properties.get("REQUIRED_FILES", ())]
    return bare._replace(
        executable=start.executable,
        arguments=start.arguments,
        direct=start.direct,
        settings=settings,
        env={variable: value for variable, value in changes.items() if value is not None},
        alone=properties.get("RUN_SERIAL", False),
        obstacle=partial(_missing, files),
        restart=restart,
        judge=rules.judge,
    )


def _restart(properties: Properties) -> Restart | None:
    after_match = properties.get("TIMEOUT_AFTER_MATCH")
    if not after_match:
        return None
    pattern = "|".join(python_pattern(each).pattern for each in after_match["regex"])
    return Restart(pattern=pattern, times=1, seconds=after_match["timeout"])


def _missing(files: Sequence[str]) -> str:
    for path in files:
        if not os.path.exists(path):
            return f"it requires the file {path}"
    return ""


def _start(command: Sequence[str], properties: Properties, has_launcher: bool) -> _Start:
    ranks = _ranks(command)
    program = _launched_program(command)
    if ranks and program and has_launcher:
        return _Start(program[0], " ".join(map(_double_quoted, program[1:])), np=ranks, direct=False)
    np = max(ranks, properties.get("PROCESSORS", 1))
    return _Start(command[0], shlex.join(command[1:]), np=np, direct=True)


def _ranks(command: Sequence[str]) -> int:
    """How many the command asks for; 0 if it does not show. A script of the project's own may take `-np`."""
    flags: Sequence[str] = ("-np",)
    for word, following in itertools.pairwise(command):
        if _LAUNCHER.fullmatch(os.path.basename(word)):
            flags = _COUNT_FLAGS
        elif word in flags and following.isdecimal():
            return int(following)
    return 0


def _launched_program(command: Sequence[str]) -> Sequence[str]:
    """What follows `mpiexec -n N`. Nothing if another launcher might not do the same with it."""
    if not _LAUNCHER.fullmatch(os.path.basename(command[0])) or ":" in command:
        return ()
    words = list(command[1:])
    while words and words[0].startswith("-"):
        if words[0] in _COUNT_FLAGS:
            del words[:2]
        elif words[0] in _LAUNCHERS_BUSINESS:
            del words[0]
        else:
            return ()
    if not all(map(_QUOTABLE_WORD.fullmatch, words)):
        return ()
    return words


def _double_quoted(word: str) -> str:
    if _BARE_WORD.fullmatch(word):
        return word
    return f'"{word}"'
