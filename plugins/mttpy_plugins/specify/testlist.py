"""Run what MPICH's `testlist` files name, and judge it as their `runtests` does.

A line is a folder with a list of its own, or `PROGRAM [NP [KEY=VALUE ...]]`. The programs must have been built.
"""

from __future__ import annotations

import os
import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from mttpy.api import Built, Case, Keys, MttError, Origin, Scope, did_you_mean, hookimpl, key

from .find import List
from .own_runner import as_argv, unless_built
from .testlist_rules import RULES

_DEFAULT_NP = "2"
_DEFAULT_TIME_LIMIT = "180"
_AXES = ("arg", "env", "mpiexecarg")  # they tell apart the lines of one program
_VALUES = {
    "arg": r".*",
    "env": r"[^=]+=.*",
    "mpiexecarg": r".*",
    "timeLimit": r"\d+",
    "resultTest": "|".join(RULES),
    "xfail": r".+",
    "strict": r".*",
    "hasgpu": r".+",
    "mem": r"\d+\.?\d*|\.\d+",
    "lock": r".+",
}


class TestlistKeys(Keys):
    testlist_in: List = key("The folders of the build whose lists are read.", default=(".",))
    testlist_files: List = key("The lists in each folder, such as `testlist testlist.dtp`.", default=("testlist",))
    testlist_source: str = key("Where the lists are that a build in a folder of its own lacks.", default=".")
    testlist_strict: bool = key("Skip the tests marked `strict=false`, which need MPICH's extensions.", default=False)
    testlist_run_xfail: bool = key("Run the tests marked `xfail=` as expected failures.", default=False)
    testlist_gpus: List = key("The GPU libraries that there are, for the tests marked `hasgpu=`.", default=())
    testlist_memory: float = key("Skip the tests whose `mem=` is more gigabytes than this.", default=4.0)


class Entry(NamedTuple):
    """A line that names a program."""

    program: str  # from the top of the build
    np: str
    list_name: str
    options: defaultdict[str, list[str]]

    def last(self, option: str, default: str = "") -> str:
        return (self.options[option] or [default])[-1]


@hookimpl
def mtt_test_specify(scope: Scope, keys: TestlistKeys, built: Built) -> Sequence[Case]:
    entries: list[Entry] = []
    for folder in keys.testlist_in:
        entries += _entries(scope, keys, built.root, [os.path.normpath(folder)], scope.origin("testlist_in"))
    for name in sorted(set(keys.testlist_files) - {entry.list_name for entry in entries} - {"testlist"}):
        scope.context.warn(f"{scope.origin('testlist_files')}: no folder has a test in a list named {name}")
    return [_case(scope, keys, built.root, entry) for entry in entries]


def _entries(scope: Scope, keys: TestlistKeys, root: Path, folders: list[str], named_at: Origin) -> Iterator[Entry]:
    """Those of the last of `folders`, which the others have led to."""
    for origin, words in _lines(keys, root, folders[-1], named_at):
        path = os.path.normpath(os.path.join(folders[-1], words[0]))
        if path in folders:
            raise MttError(f"the folder '{words[0]}' leads back to this list", origin)
        if (root / path).is_dir():
            yield from _entries(scope, keys, root, [*folders, path], origin)
        else:
            yield _entry(scope, path, words[1:], origin)


def _lines(keys: TestlistKeys, root: Path, folder: str, named_at: Origin) -> Iterator[tuple[Origin, list[str]]]:
    for name in keys.testlist_files:
        places = (root / folder / name, root / keys.testlist_source / folder / name)
        path = next(filter(Path.is_file, places), None)
        if path is None:
            if name == "testlist":  # most folders have none of the other lists
                raise MttError(f"there is no {places[0]}", named_at)
            continue
        for number, line in enumerate(path.read_text(encoding="utf-8-sig", errors="replace").split("\n"), start=1):
            words = line.partition("#")[0].split()
            if words and not words[0].startswith("!"):  # `!FOLDER:TARGET` is for the build
                yield Origin(str(path), number), words


def _entry(scope: Scope, program: str, words: list[str], origin: Origin) -> Entry:
    np = "".join(words[:1])
    if np and not re.fullmatch(r"[1-9][0-9]{0,8}", np):
        raise MttError(f"expected a number of processes, not '{np}'", origin)
    options = defaultdict[str, list[str]](list)
    for word in words[1:]:
        name, equals, value = word.partition("=")
        if not equals or name not in _VALUES:
            scope.context.warn(f"{origin}: '{word}' is not known, and has no effect{did_you_mean(name, _VALUES)}")
        elif not re.fullmatch(_VALUES[name], value):
            raise MttError(f"'{value}' is not a value for {name}=", origin)
        else:
            options[name].append(value)
    return Entry(program=program, np=np, list_name=os.path.basename(origin.file), options=options)


def _case(scope: Scope, keys: TestlistKeys, root: Path, entry: Entry) -> Case:
    rule = RULES[entry.last("resultTest", "TestNormal")]
    # The suite's test of mpiexec's own time limit. Any other that hangs has not failed as it should.
    must_time_out = rule.must_fail and os.path.basename(entry.program) == "timeout"
    return Case(
        executable=f"./{os.path.basename(entry.program)}",  # from its own folder, where it runs
        obstacle=unless_built(root / entry.program),
        name=entry.program,
        identity=entry.program,
        arguments=as_argv(entry.options["arg"]),
        settings=_settings(scope, entry),
        env=dict(each.split("=", 1) for each in entry.options["env"]),
        params={axis: " ".join(entry.options[axis]) for axis in _AXES if entry.options[axis]},
        launcher_args=as_argv(entry.options["mpiexecarg"]),
        must_fail=rule.must_fail,
        must_time_out=must_time_out,
        judge=rule.judge,
        skip=_why_skipped(keys, entry),
    )


def _settings(scope: Scope, entry: Entry) -> dict[str, str]:
    """The line's values, else the section's, else those of `runtests`."""
    defaults = {"np": _DEFAULT_NP, "timeout": _DEFAULT_TIME_LIMIT}
    settings = {name: value for name, value in defaults.items() if not scope.has(name)}
    listed = {
        "wdir": os.path.dirname(entry.program),
        "np": entry.np,
        "timeout": entry.last("timeLimit"),
        "xfail": entry.last("xfail"),
    }
    settings.update((name, value) for name, value in listed.items() if value)
    if entry.last("lock", "shared") != "shared":
        settings["lock"] = entry.last("lock")
    elif entry.last("mem"):  # testlist_memory must do for all that run at once
        settings["lock"] = "mem"
    return settings


def _why_skipped(keys: TestlistKeys, entry: Entry) -> str:
    gpus = entry.options["hasgpu"]
    if gpus and {"any", *keys.testlist_gpus}.isdisjoint(gpus):
        return f"it needs {' or '.join(gpus)}, which testlist_gpus does not name"
    if keys.testlist_strict and entry.last("strict").lower() == "false":
        return "it is marked strict=false"
    if entry.last("xfail") and not keys.testlist_run_xfail:
        return f"it is marked xfail={entry.last('xfail')}"
    if float(entry.last("mem", "0")) > keys.testlist_memory:
        return f"it needs {entry.last('mem')} GB, which is more than testlist_memory"
    return ""
