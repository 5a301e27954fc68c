"""The resource limits that a module or shell file sets with `ulimit`, as options for `prlimit`."""

from __future__ import annotations

import re

SHOW = "/bin/cat /proc/self/limits"
_ROW = re.compile(r"^Max ([a-z ]+?) +(\d+|unlimited) +(\d+|unlimited)", re.MULTILINE)
_OPTIONS = {
    "cpu time": "--cpu",
    "file size": "--fsize",
    "data size": "--data",
    "stack size": "--stack",
    "core file size": "--core",
    "resident set": "--rss",
    "processes": "--nproc",
    "open files": "--nofile",
    "locked memory": "--memlock",
    "address space": "--as",
    "file locks": "--locks",
    "pending signals": "--sigpending",
    "msgqueue size": "--msgqueue",
    "nice priority": "--nice",
    "realtime priority": "--rtprio",
    "realtime timeout": "--rttime",
}


def changed_limits(output: str, earlier: str) -> str:
    """`output` has what `SHOW` printed before and after. `earlier` has the options so far."""
    options = dict(word.partition("=")[::2] for word in earlier.split())
    before: dict[str, str] = {}
    for name, soft, hard in _ROW.findall(output):
        limits = f"{soft}:{hard}"
        if before.setdefault(name, limits) != limits:
            options[_OPTIONS[name]] = limits
    return " ".join(f"{option}={limits}" for option, limits in options.items())
