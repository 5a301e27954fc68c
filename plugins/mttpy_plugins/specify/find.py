"""Test the executables found in folders of the build. Hidden folders, such as libtool's `.libs`, are passed over."""

from __future__ import annotations

import os
import re
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Annotated

from mttpy.api import Built, Case, Keys, Scope, hookimpl, key

_LIBRARY = re.compile(r".*\.(la|so(\.\d+)*)")


def parse_list(text: str) -> tuple[str, ...]:
    """Names between commas or spaces. Quotes around the list mean nothing."""
    return tuple(re.findall(r'[^\s,"]+', text))


List = Annotated[tuple[str, ...], parse_list]


class FindKeys(Keys):
    find_in: List = key("Folders to search, with those below them.", default=(".",))
    find_only: List = key("Only tests with these names. One that is not found is an error.", default=())
    find_skip: List = key("Tests with these names are recorded as skipped.", default=())
    find_limit: int = key("Run at most this many tests; 0 for all.", default=0)


@hookimpl
def mtt_test_specify(scope: Scope, keys: FindKeys, built: Built) -> Sequence[Case]:
    for folder in keys.find_in:
        if built.root.is_dir() and not (built.root / folder).is_dir():  # a plan may come before the build
            scope.context.warn(f"{scope.origin('find_in')}: [{scope.section}] finds no folder '{folder}' in its build")
    tests = list(dict.fromkeys(test for folder in keys.find_in for test in _executables(built.root, folder)))
    if keys.find_only:
        matched = {name for test in tests for name in _names(test)}
        tests = [test for test in tests if not _names(test).isdisjoint(keys.find_only)]
        tests += [os.path.join(keys.find_in[0], name) for name in keys.find_only if name not in matched]
    left = keys.find_limit if keys.find_limit > 0 else len(tests)
    cases = []
    for test in tests:
        if not _names(test).isdisjoint(keys.find_skip):
            cases.append(Case(test, skip="it is listed as one to skip"))
        elif left:
            cases.append(Case(test))
            left -= 1
    return cases


def _names(test: str) -> set[str]:
    return {os.path.normpath(test), os.path.basename(test)}


def _executables(root: Path, folder: str) -> Iterator[str]:
    for parent, folders, files in os.walk(root / folder):
        folders[:] = sorted(name for name in folders if not name.startswith("."))
        for name in sorted(files):
            path = os.path.join(parent, name)
            if os.path.isfile(path) and os.access(path, os.X_OK) and not _LIBRARY.fullmatch(name):
                yield os.path.join(".", os.path.relpath(path, root))
