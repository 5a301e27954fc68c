"""What a gate costs, and how well it judges speed. Run it as `python benchmarks/gate.py [TRIES]`."""

import random
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from statistics import fmean

from mttpy.api import Metric
from mttpy.gate.speed import MOST_TURNS, Turns

TESTS = 60
SECONDS_EACH = 0.15
INI = """
[Test get: lib]
module = SCM
git_url = {url}
[Test build: lib]
test_get = lib
module = Shell
shell_build_command = true
[Test run: suite]
test_build = lib
simple_all:tests = &find_executables(".")
np = 1
"""


def commit(repository: Path, failing: int) -> None:
    for number in range(TESTS):
        test = repository / f"t{number}"
        test.write_text(f"#!/bin/sh\nsleep {SECONDS_EACH}\nexit {int(number < failing)}\n")
        test.chmod(0o755)
    git(repository, "add", "-A")
    git(repository, "commit", "-m", f"{failing} fail")


def git(repository: Path, *words: str) -> None:
    command = ["git", "-c", "user.name=b", "-c", "user.email=b@example.invalid", *words]
    subprocess.run(command, cwd=repository, check=True, capture_output=True)


def seconds(folder: Path, *arguments: str) -> float:
    began = time.monotonic()
    done = subprocess.run(
        [sys.executable, "-m", "mttpy", "-f", "gate.ini", *arguments], cwd=folder, capture_output=True
    )
    assert done.returncode == 1, done
    return time.monotonic() - began


def cost(folder: Path) -> None:
    """Two tests fail on both sides, and one on the branch alone."""
    repository = folder / "lib.git"
    repository.mkdir()
    (folder / "gate.ini").write_text(INI.format(url=repository))
    git(repository, "init", "-b", "main")
    commit(repository, failing=2)
    git(repository, "checkout", "-b", "work")
    commit(repository, failing=3)
    whole = sum(seconds(folder, "-s", name, f"scm_rev={name}") for name in ("main", "work"))
    for push in ("first", "second"):
        gate = seconds(folder, "scm_rev=work", "--against", "scm_rev=main")
        print(f"{push} push: {gate:.1f} s, {gate / whole:.2f} of two whole runs (goal: at most 0.6)")


def judged(rng: random.Random, factor: float, noise: float) -> tuple[bool, int]:
    """Whether it was found slower, and after how many turns."""
    turns = Turns(tolerance=0.05, benchmarks=1)
    for count in range(1, MOST_TURNS + 1):
        turns.add(*([Metric("x", each * rng.gauss(1, noise), "us", better="lower")] for each in (factor, 1)))
        if (verdict := turns.speed().verdict) != "unclear":
            return verdict == "slower", count
    return False, MOST_TURNS


def detection(tries: int) -> None:
    rng = random.Random(1)
    for factor, noise, goal in ((1.1, 0.03, "at least 95%"), (1, 0.03, "under 1%"), (1, 0.15, "under 1%")):
        alarms, turns = zip(*(judged(rng, factor, noise) for _ in range(tries)), strict=True)
        case = f"{factor - 1:.0%} slower at {noise:.0%} noise"
        print(f"{case}: {fmean(alarms):.2%} alarms (goal: {goal}), {fmean(turns):.1f} turns")


if __name__ == "__main__":
    detection(int(sys.argv[1]) if sys.argv[1:] else 4000)
    with tempfile.TemporaryDirectory() as name:
        cost(Path(name))
