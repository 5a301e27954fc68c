"""List the tests that a CMake project declares with add_test. mttpy's launcher takes the place of their mpiexec."""

import json
import os
import shlex
from typing import Any

from mttpy.api import Built, Case, Keys, MttError, Names, Scope, hookimpl, key

# Any other property, such as PASS_REGULAR_EXPRESSION, could change the verdict.
UNDERSTOOD = {"COST", "DISABLED", "ENVIRONMENT", "LABELS", "PROCESSORS", "TIMEOUT", "WILL_FAIL", "WORKING_DIRECTORY"}


class CTestKeys(Keys):
    ctest_labels: Names = key("Only tests with one of these labels.", default=())


@hookimpl
def mtt_test_specify(scope: Scope, keys: CTestKeys, built: Built) -> list[Case]:
    context = scope.context
    listing = context.runner.query("ctest", "--test-dir", str(built.root), "--show-only=json-v1", env=context.env)
    if not listing.ok:
        raise MttError(f"ctest cannot list the tests: {listing.describe()}", scope.origin("specify_module"))
    cases = []
    for test in json.loads(listing.output)["tests"]:
        properties = {each["name"]: each["value"] for each in test.get("properties", [])}
        if not keys.ctest_labels or set(keys.ctest_labels) & set(properties.get("LABELS", [])):
            cases.append(as_case(test["name"], test.get("command"), properties))
    return cases


def as_case(name: str, command: list[str] | None, properties: dict[str, Any]) -> Case:
    if properties.get("DISABLED"):
        return Case("", name=name, skip="it is DISABLED")
    if others := properties.keys() - UNDERSTOOD:
        return Case("", name=name, skip=f"only ctest itself can apply {', '.join(sorted(others))}")
    np, words = "1", command or [f"./{name}"]  # CTest gives no command for a program that was not built
    if os.path.basename(words[0]).startswith(("mpiexec", "mpirun")):
        if len(words) < 4 or words[1] not in ("-n", "-np") or words[3].startswith("-"):
            return Case("", name=name, skip="its command is not `mpiexec -n N PROGRAM ...`")
        np, words = words[2], words[3:]
    settings = {"np": np, "argv": shlex.join(words[1:]), "wdir": properties.get("WORKING_DIRECTORY", "")}
    if "TIMEOUT" in properties:
        settings["timeout"] = str(properties["TIMEOUT"])
    env = dict(setting.split("=", 1) for setting in properties.get("ENVIRONMENT", []))
    return Case(words[0], name=name, settings=settings, env=env, must_fail=properties.get("WILL_FAIL", False))
