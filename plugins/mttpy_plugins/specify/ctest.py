"""The tests that a CMake project declares with `add_test`, each judged by its properties as `ctest` would.

The INI's launcher takes the place of `mpiexec -n N`. Any other command runs once, as it is written.
"""

from __future__ import annotations

import json
import os
import re
import shlex
from collections.abc import Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import Any

from mttpy.api import Built, Case, Keys, MttError, Names, Restart, Scope, Words, excerpt, hookimpl, key, one_line

from .ctest_rules import Rules, environment, judge_ctest, python_pattern
from .own_runner import as_argv
from .start import start_of

_DEFAULT_TIMEOUT = "1500"  # that `include(CTest)` sets

Properties = Mapping[str, Any]


class CTestKeys(Keys):
    ctest_labels: Names = key("Only tests with one of these labels.", default=())
    ctest_options: Words = key("Arguments with which ctest chooses tests, such as `-E slow -C Debug`.", default=())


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
        if not test.get("command") and own.get("DEPENDS") and not case.skip:
            case = _through_ctest(case, built.root, keys)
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
    start = start_of(scope, command)
    if start.direct:
        start = start._replace(np=max(start.np, properties.get("PROCESSORS", 1)))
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


def _through_ctest(case: Case, root: Path, keys: CTestKeys) -> Case:
    """An earlier test may build its program, and only then can ctest tell its command."""
    only_this = ("-R", f"^{re.escape(case.name)}$", "-FA", ".*", "--no-tests=error")
    return case._replace(
        executable="ctest",
        arguments=as_argv(["--test-dir", str(root), *keys.ctest_options, *only_this, "--verbose"]),
        settings={"np": "1", "timeout": _DEFAULT_TIMEOUT},
        obstacle=None,
        judge=judge_ctest,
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
