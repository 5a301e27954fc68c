"""Made-up runs, for tests that need more results than real processes could give in time."""

import itertools
from pathlib import Path

from mttpy.api import Result, RunInfo, RunView, digest

AXES = {
    "executable": ["put", "get", "atomics", "locks", "barrier"],
    "np": [2, 4],
    "tls": ["tcp", "sm", "rc"],
    "heap": ["mmap", "sysv", "verbs", "default"],
}
NODES = ["n1", "n2", "n3", "n4"]


def result(name, status="pass", **fields):
    fields = {"id": name, "phase": "test_run", "section": "Test run: suite", **fields}
    return Result(name=name, status=status, **fields)


def run_of(results, run_id="20250101-000000", folder=Path("/nonexistent"), state="finished", **info):
    info = RunInfo(run_id, **{"started": 1735689600.0, "ini": "/site/nightly.ini", "host": "login", **info})
    return RunView(info, folder, list(results), {}, state, ended=None if state == "running" else info.started)


def matrix(error_of, rng=None, axes=AXES):
    """One result for each combination. `error_of` is given its choices and returns the reason of a failure, if any."""
    for values in itertools.product(*axes.values()):
        choices = dict(zip(axes, values, strict=True))
        node = rng.choice(NODES) if rng else None
        reason = error_of({**choices, "node": node})
        yield result(
            choices.pop("executable", "test"),
            "fail" if reason else "pass",
            id=digest(values),
            np=choices.pop("np", 1),
            params=choices,
            reason=reason or "",
            hosts={node: 1} if node else {},
        )
