"""Run the `TESTS` of a configured Automake project, and judge them as `make check` does.

GNU make is asked for each folder's variables. The programs must have been built, as by `make check TESTS=`.
The INI's launcher takes the place of a `LOG_COMPILER` such as `mpiexec -n N`.
"""

from __future__ import annotations

import os
import re
from collections.abc import Iterator, Sequence
from functools import cache, partial
from pathlib import Path
from typing import NamedTuple

from mttpy.api import Built, Case, Findings, Keys, MttError, Result, Scope, Step, Words, hookimpl, key

from ..analyze import tap
from ..analyze.subtests import SubtestKeys
from .find import List
from .own_runner import ask
from .start import LAUNCHER, start_of

_SKIP = 77
_HARD_ERROR = 99
_HARNESS = "am__tty_colors"  # Automake defines it only in a makefile that runs tests
_VARIABLES = (
    f"{_HARNESS} SUBDIRS srcdir EXEEXT TESTS XFAIL_TESTS TEST_EXTENSIONS TEST_SUITE_LOG DISABLE_HARD_ERRORS"
    " AM_TESTS_ENVIRONMENT TESTS_ENVIRONMENT %LOG_COMPILE %LOG_DRIVER"
)
_PRINT_VARIABLES = f"mttpy-list: ; $(foreach v,$(filter {_VARIABLES},$(.VARIABLES)),$(info mttpy:$v=$($v)))"
_LAUNCH = re.compile(rf"(?<!\S)([^\s=]*/)?{LAUNCHER.pattern}\s[^;]*$")


class AutomakeKeys(Keys):
    automake_in: List = key("The folders of the build to start in. Their `SUBDIRS` are followed.", default=(".",))
    automake_arguments: Words = key("Variables for make, such as `NPROCS=4` or `LOG_COMPILER=`.", default=())


class Makefile(NamedTuple):
    folder: str  # from the top of the build
    path: Path  # of that folder
    variables: dict[str, str]

    def get(self, name: str) -> str:
        return self.variables.get(name, "").strip()


@hookimpl
def mtt_test_specify(scope: Scope, keys: AutomakeKeys, built: Built) -> Sequence[Case]:
    makefiles: dict[str, Makefile] = {}
    for folder in keys.automake_in:
        _read(scope, keys, built.root, os.path.normpath(folder), makefiles)
    return [case for makefile in makefiles.values() for case in _cases(scope, makefile)]


def _read(scope: Scope, keys: AutomakeKeys, root: Path, folder: str, makefiles: dict[str, Makefile]) -> None:
    """Add the folder's makefile and those of its `SUBDIRS`."""
    if folder in makefiles:
        return
    path = root / folder
    if not (path / "Makefile").is_file():
        raise MttError(f"there is no Makefile in {path}; has it been configured?", scope.origin("automake_in"))
    make = ("make", "--old-file=Makefile", f"--eval={_PRINT_VARIABLES}", *keys.automake_arguments, "mttpy-list")
    variables = dict(re.findall(r"^mttpy:(\w+)=(.*)", ask(scope, "make", make, path), re.MULTILINE))
    makefiles[folder] = Makefile(folder=folder, path=path, variables=variables)
    for name in makefiles[folder].get("SUBDIRS").split():
        _read(scope, keys, root, os.path.normpath(os.path.join(folder, name)), makefiles)


def _cases(scope: Scope, makefile: Makefile) -> Iterator[Case]:
    if not makefile.get(_HARNESS):
        return
    shell_words = cache(partial(_shell_words, scope, makefile))
    setup = f"{makefile.get('AM_TESTS_ENVIRONMENT')} {makefile.get('TESTS_ENVIRONMENT')}"
    launch = ""
    if found := _LAUNCH.search(setup):  # where the serial harness has it
        setup, launch = setup[: found.start()], found[0]
    env = _environment(scope, makefile, setup)
    expected_failures = makefile.get("XFAIL_TESTS").split()
    has_hard_errors = bool(makefile.get("TEST_SUITE_LOG")) and not makefile.get("DISABLE_HARD_ERRORS")
    for test in dict.fromkeys(makefile.get("TESTS").split()):
        prefix = _extension_prefix(makefile, test)
        path = _path(makefile, test)
        command = [path]
        if compiler := f"{launch} {makefile.get(prefix + 'LOG_COMPILE')}".strip():
            command = [*shell_words(rf"printf '%s\0' {compiler}"), path]
        start = start_of(scope, command)
        settings = {"wdir": makefile.folder}
        if start.direct or not scope.has("np"):
            settings["np"] = str(start.np)
        is_xfail = test in expected_failures or path in expected_failures
        judge = _by_tap if _speaks_tap(scope, makefile, prefix) else partial(_by_status, has_hard_errors)
        name = os.path.normpath(os.path.join(makefile.folder, test))
        yield Case(
            executable=_from_the_top(makefile, start.executable),
            arguments=start.arguments,
            direct=start.direct,
            name=name,
            identity=name,
            settings=settings,
            env=env,
            judge=partial(judge, is_xfail),
        )


def _shell_words(scope: Scope, makefile: Makefile, script: str) -> list[str]:
    """What the script prints with a NUL after each word. Words in a makefile mean what its shell makes of them."""
    argv = ("/bin/sh", "-c", script)
    output = ask(scope, f"`{script.strip()}`", argv, makefile.path, {"srcdir": makefile.get("srcdir")})
    return output.split("\0")[:-1]


def _environment(scope: Scope, makefile: Makefile, setup: str) -> dict[str, str]:
    """The variables that make and the set-up give a test."""
    words = _shell_words(scope, makefile, rf"env -0; printf '\0'; {setup} env -0")
    before = words[: words.index("")]
    env = {"srcdir": makefile.get("srcdir")}
    for word in words[len(before) + 1 :]:
        name, _, value = word.partition("=")
        name = name.rpartition("\n")[2]  # the set-up may have printed something first
        if f"{name}={value}" not in before:
            env[name] = value
    return env


def _extension_prefix(makefile: Makefile, test: str) -> str:
    """`SH_` for `a.sh`, if that is one of the `TEST_EXTENSIONS`."""
    extension = os.path.splitext(test.removesuffix(makefile.get("EXEEXT")))[1]
    if extension in makefile.get("TEST_EXTENSIONS").split():
        return f"{extension[1:].upper()}_"
    return ""


def _path(makefile: Makefile, test: str) -> str:
    """From the makefile's folder. A script stays in the source when the build has a folder of its own."""
    in_source = os.path.join(makefile.get("srcdir"), test)
    if not (makefile.path / test).is_file() and (makefile.path / in_source).is_file():
        return in_source
    return os.path.join(".", test)


def _from_the_top(makefile: Makefile, program: str) -> str:
    if "/" not in program:  # it is on PATH
        return program
    return os.path.join(".", os.path.normpath(os.path.join(makefile.folder, program)))


def _speaks_tap(scope: Scope, makefile: Makefile, prefix: str) -> bool:
    driver = makefile.get(f"{prefix}LOG_DRIVER")
    if "tap-driver" in driver:
        return True
    if driver and not driver.endswith("/test-driver"):
        message = (
            f"{makefile.path}/Makefile has a test driver that mttpy does not know: {driver}. "
            f"To judge by the exit status or an analyze_module, set automake_arguments = {prefix}LOG_DRIVER="
        )
        raise MttError(message, scope.origin("specify_module"))
    return False


def _by_status(has_hard_errors: bool, is_xfail: bool, step: Step, result: Result) -> Findings:
    if result.exit_code == _SKIP:
        return Findings("skip", f"exit status {_SKIP}")
    if result.exit_code == _HARD_ERROR and has_hard_errors:
        return Findings("error", f"exit status {_HARD_ERROR}: a hard error", cause="exit_status")
    if not is_xfail:
        return Findings()
    if result.status == "pass":
        return Findings("fail", "it passed, but is in XFAIL_TESTS", cause="exit_status")
    return Findings("xfail", f"it is in XFAIL_TESTS ({result.reason})", cause=result.cause)


def _by_tap(is_xfail: bool, step: Step, result: Result) -> Findings:
    """In `XFAIL_TESTS`, every result of the test must be a failure."""
    findings = tap.mtt_test_analyze(step, SubtestKeys(), result)
    if not is_xfail:
        return findings
    subtests = []
    for subtest in findings.subtests:
        if subtest.status == "pass":
            subtest = subtest._replace(status="fail", reason="it passed, but is in XFAIL_TESTS")
        elif subtest.status == "fail":
            subtest = subtest._replace(status="xfail")
        subtests.append(subtest)
    return findings._replace(subtests=subtests)
