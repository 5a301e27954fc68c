"""Each case of GoogleTest programs. Cases on one rank share launches, which are spread over the slots."""

from __future__ import annotations

import glob
import os
import re
from collections.abc import Iterator, Sequence
from pathlib import Path

from mttpy.api import Built, Case, CaseBatch, Keys, MttError, Scope, Words, hookimpl, key

from .gtest_output import BEGINS, cases_in, judge

_DEFAULT_TIMEOUT = "15:00"
_SUITE = re.compile(r"(\S.*?\.)(  # .*)?")
_CASE = re.compile(r"  (\S+)(  # .*| <.*>)?")
_DISABLED = re.compile(r"(^|[./])DISABLED_")
_SPECIAL = re.compile(r"[^\w./]", re.ASCII)  # to a filter or to a shell


class GTestKeys(Keys):
    gtest_programs: Words = key("The programs, as paths in the build. They may hold `*`.")
    gtest_filter: str = key("Only these cases, as for `--gtest_filter`.", default="")


def _selection(names: Sequence[str]) -> str:
    """A name that a type gave may hold any character. `?` stands for one."""
    patterns = ":".join(_SPECIAL.sub("?", name) for name in names)
    if "?" in patterns:
        return f'"--gtest_filter={patterns}"'
    return f"--gtest_filter={patterns}"


_BATCH = CaseBatch(arguments=_selection, begins=BEGINS, read=cases_in)


@hookimpl
def mtt_test_specify(scope: Scope, keys: GTestKeys, built: Built) -> Sequence[Case]:
    defaults = {"np": "1", "timeout": _DEFAULT_TIMEOUT}
    common = Case("", settings={name: text for name, text in defaults.items() if not scope.has(name)})
    programs = dict.fromkeys(path for pattern in keys.gtest_programs for path in _programs(built.root, pattern))
    cases = []
    for program in programs:
        cases += _cases(scope, keys, built.root, common._replace(executable=program))
    return cases


def _programs(root: Path, pattern: str) -> list[str]:
    """A pattern that matches nothing stays, to be an error."""
    paths = sorted(glob.glob(pattern, root_dir=root))
    programs = [path for path in paths if (root / path).is_file() and os.access(root / path, os.X_OK)]
    return [os.path.normpath(path) for path in programs or [pattern]]


def _cases(scope: Scope, keys: GTestKeys, root: Path, program: Case) -> list[Case]:
    """A program that cannot list its cases is one error."""
    try:
        names = list(_names(_listing(scope, keys, root, program.executable)))
        if not names and not keys.gtest_filter:
            raise MttError("--gtest_list_tests lists no case")
    except MttError as error:
        problem = error.message
        return [program._replace(obstacle=lambda: problem)]
    return [_case(program, name) for name in names]


def _listing(scope: Scope, keys: GTestKeys, root: Path, program: str) -> str:
    if not (root / program).is_file():
        raise MttError(f"{program} does not exist in {root}")
    folder = (root / scope.get("wdir").strip()).resolve()
    path = f"./{os.path.relpath(root.resolve() / program, folder)}"  # a query keeps its folder only for such a path
    argv = [path, "--gtest_list_tests", f"--gtest_filter={keys.gtest_filter.strip() or '*'}"]
    ended = scope.context.runner.query(*argv, env=scope.context.env, cwd=folder)
    if not ended.ok:
        raise MttError(f"--gtest_list_tests failed: {ended.describe()}")
    if ended.dropped:
        raise MttError("its list of cases is longer than max_log_size")
    return ended.output


def _names(listing: str) -> Iterator[str]:
    """A program may print lines of its own around the list."""
    suite = ""
    for line in listing.splitlines():
        if heading := _SUITE.fullmatch(line):
            suite = heading[1]
        elif suite and (case := _CASE.fullmatch(line)):
            yield suite + case[1]


def _case(program: Case, name: str) -> Case:
    case = program._replace(name=name, identity=f"{program.executable} {name}")
    if _DISABLED.search(name):
        return case._replace(skip="it is disabled")
    case = case._replace(arguments=_selection([name]), judge=judge)
    if _SPECIAL.search(name):
        return case
    return case._replace(batch=_BATCH)
