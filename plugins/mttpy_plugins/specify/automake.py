"""Run the `TESTS` of a configured Automake project, and judge them as `make check` does.

GNU make is asked for each folder's variables. The programs must have been built, as by `make check TESTS=`.
The INI's launcher takes the place of a `LOG_COMPILER` such as `mpiexec -n N`.
"""

from __future__ import annotations

import os
import re
import shlex
from collections.abc import Iterator, Sequence
from functools import cache, partial
from pathlib import Path
from typing import NamedTuple

from mttpy.api import Built, Case, Findings, Keys, MttError, Result, Scope, Step, Words, hookimpl, key

from ..analyze import tap
from ..analyze.subtests import SubtestKeys
from .find import List
from .own_runner import as_argv, ask, unless_built
from .start import LAUNCHER, Start, ranks_in, start_of

_SKIP = 77
_HARD_ERROR = 99
_HARNESS = "am__tty_colors"  # Automake defines it only in a makefile that runs tests
_VARIABLES = (
    f"{_HARNESS} SUBDIRS srcdir EXEEXT TESTS XFAIL_TESTS TEST_EXTENSIONS TEST_SUITE_LOG DISABLE_HARD_ERRORS"
    " AM_TESTS_ENVIRONMENT TESTS_ENVIRONMENT AM_TESTS_FD_REDIRECT %LOG_COMPILE %LOG_DRIVER %LOG_DRIVER_FLAGS"
)
_PRINT_ENVIRONMENT = r"printf '\0'; env -0"
_PRINT_VARIABLES = f"$(foreach v,$(filter {_VARIABLES},$(.VARIABLES)),$(info mttpy:$v=$($v)))"
_RULE = f"mttpy-list: ; @{_PRINT_VARIABLES}{_PRINT_ENVIRONMENT}"
# Those of make and shells, and mttpy's mark on each command.
_OF_THE_QUERY = ("OMPI_MTTPY_TAG", "MAKEFLAGS", "MAKELEVEL", "MAKEOVERRIDES", "MFLAGS", "OLDPWD", "PWD", "SHLVL", "_")
_CHANGES_MORE_THAN_VARIABLES = re.compile(r"(?<![\w-])(cd|exec|trap|ulimit|umask|unset)\s")
_ASSIGNMENTS = re.compile(r"""\s*(env\s+)?(\w+=("[^"]*"|'[^']*'|`[^`]*`|\$\([^)]*\)|[^\s"'`])*+\s*)*""")
_LAUNCH = re.compile(rf"(?<!\S)([^\s=]*/)?{LAUNCHER.pattern}\s[^;]*$")


class AutomakeKeys(Keys):
    automake_in: List = key("The folders of the build to start in. Their `SUBDIRS` are followed.", default=(".",))
    automake_arguments: Words = key("Variables for make, such as `NPROCS=4` or `LOG_COMPILER=`.", default=())


class Makefile(NamedTuple):
    folder: str  # from the top of the build
    path: Path  # of that folder
    variables: dict[str, str]
    exported: dict[str, str]  # what make adds to the environment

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
    make = ("make", "--old-file=Makefile", f"--eval={_RULE}", *keys.automake_arguments, "mttpy-list")
    output = ask(scope, "make", make, path)
    variables = dict(re.findall(r"^mttpy:(\w+)=(.*)", output.partition("\0")[0], re.MULTILINE))
    exported = {"srcdir": variables.get("srcdir", ""), **_new_variables(scope, output)}
    makefiles[folder] = Makefile(folder=folder, path=path, variables=variables, exported=exported)
    for name in makefiles[folder].get("SUBDIRS").split():
        _read(scope, keys, root, os.path.normpath(os.path.join(folder, name)), makefiles)


def _cases(scope: Scope, makefile: Makefile) -> Iterator[Case]:
    if not makefile.get(_HARNESS):
        return
    harness = _Harness(scope, makefile)
    expected_failures = makefile.get("XFAIL_TESTS").split()
    has_hard_errors = bool(makefile.get("TEST_SUITE_LOG")) and not makefile.get("DISABLE_HARD_ERRORS")
    for test in dict.fromkeys(makefile.get("TESTS").split()):
        prefix = _extension_prefix(makefile, test)
        path = _path(makefile, test)
        start = harness.start(makefile.get(f"{prefix}LOG_COMPILE"), path)
        settings = {"wdir": makefile.folder}
        if start.direct or not scope.has("np"):
            settings["np"] = str(start.np)
        is_xfail = test in expected_failures or path in expected_failures
        judge = partial(_by_status, has_hard_errors)
        if _speaks_tap(scope, makefile, prefix):
            words = ("{}LOG_DRIVER", "{}LOG_DRIVER_FLAGS", "AM_{}LOG_DRIVER_FLAGS")
            judge = partial(_by_tap, any("--ignore-exit" in makefile.get(each.format(prefix)) for each in words))
        name = os.path.normpath(os.path.join(makefile.folder, test))
        yield Case(
            executable=start.executable,
            arguments=start.arguments,
            direct=start.direct,
            name=name,
            identity=name,
            settings=settings,
            env=harness.env,
            obstacle=unless_built(makefile.path / path),
            judge=partial(judge, is_xfail),
        )


class _Harness:
    """What make's shell does before and around a folder's tests.

    If it only sets variables, that is done once. Otherwise each test is started by that shell, as under make.
    """

    def __init__(self, scope: Scope, makefile: Makefile) -> None:
        self._scope = scope
        self._makefile = makefile
        self._ask_shell = cache(self._output_of)
        self._setup = f"{makefile.get('AM_TESTS_ENVIRONMENT')} {makefile.get('TESTS_ENVIRONMENT')}"
        self._launch = ""
        if found := _LAUNCH.search(self._setup):  # where the serial harness has it
            self._setup, self._launch = self._setup[: found.start()], found[0]
        self._redirect = makefile.get("AM_TESTS_FD_REDIRECT")
        has_wrapper = not _ASSIGNMENTS.fullmatch(self._setup.rpartition(";")[2])
        self._needs_shell = bool(has_wrapper or self._redirect or _CHANGES_MORE_THAN_VARIABLES.search(self._setup))
        self.env = makefile.exported
        if not self._needs_shell:
            output = self._ask_shell(f"{self._setup} /bin/sh -c {shlex.quote(_PRINT_ENVIRONMENT)}")
            self.env = self.env | _new_variables(scope, output)

    def start(self, compiler: str, path: str) -> Start:
        before = f"{self._launch} {compiler}".strip()
        if self._needs_shell:
            script = f"{self._setup} {before} {shlex.quote(path)} {self._redirect}".strip()
            np = max(1, ranks_in(before.split()))
            return Start(executable="/bin/sh", arguments=as_argv(["-c", script]), np=np, direct=True)
        words = []
        if before:  # words in a makefile mean what its shell makes of them
            words = self._ask_shell(rf"printf '%s\0' {before}").split("\0")[:-1]
        return start_of(self._scope, [*words, path])

    def _output_of(self, script: str) -> str:
        makefile = self._makefile
        return ask(self._scope, f"`{script.strip()}`", ("/bin/sh", "-c", script), makefile.path, makefile.exported)


def _new_variables(scope: Scope, output: str) -> dict[str, str]:
    """Of those that `_PRINT_ENVIRONMENT` has printed, the ones that the section lacks."""
    printed = (word.partition("=") for word in output.split("\0")[1:-1])
    inherited = scope.context.env
    return {name: value for name, _, value in printed if name not in _OF_THE_QUERY and inherited.get(name) != value}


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


def _by_tap(ignores_exit: bool, is_xfail: bool, step: Step, result: Result) -> Findings:
    """In `XFAIL_TESTS`, every result of the test must be a failure."""
    if ignores_exit and result.signal is None:
        result = result._replace(status="pass", exit_code=0, reason="")
    findings = tap.mtt_test_analyze(step, SubtestKeys(), result)
    subtests = []
    for subtest in findings.subtests:
        if subtest.status == "xpass":
            subtest = subtest._replace(status="fail", reason="it passed, but is marked TODO")
        elif is_xfail and subtest.status == "pass":
            subtest = subtest._replace(status="fail", reason="it passed, but is in XFAIL_TESTS")
        elif is_xfail and subtest.status == "fail":
            subtest = subtest._replace(status="xfail")
        subtests.append(subtest)
    is_explained = any(subtest.status == "fail" for subtest in subtests)
    if findings.status in (None, "pass") and not is_explained:
        findings = findings._replace(status=result.status, reason=result.reason, cause=result.cause or "output")
    return findings._replace(subtests=subtests)
