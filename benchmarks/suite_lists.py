"""Time `mttpy -j` on a suite's own list against `ctest -j` on the same commands. The goal is a ratio of at most 1.1."""

from __future__ import annotations

import argparse
import os
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Sequence
from pathlib import Path

from mttpy import engine


def own_suite(folder: Path) -> Path:
    """A testlist of tests that sleep."""
    program = folder / "sleeper"
    program.write_text('#!/bin/sh\nsleep "$1"\necho No Errors\n')
    program.chmod(0o755)
    (folder / "testlist").write_text("".join(f"sleeper 1 arg=0.{number}\n" for number in range(30, 60)))
    ini = folder / "suite.ini"
    ini.write_text("[Test run: suite]\nspecify_module = Testlist\n")
    return ini


def write_ctest_file(scratch: Path, folder: Path, jobs: int) -> int:
    """What the scratch's last run launched, with the same environments, slots and time limits. Returns how many."""
    run = engine.results(scratch)
    tests = [each for each in run.results if each.phase == "test_run" and each.started and not each.parent]
    lines = []
    for test in tests:
        stage = run.stages[test.node]
        env = {"PWD": stage.cwd, **stage.env, **test.env}
        settings = " ".join(f"[=[{name}={value}]=]" for name, value in env.items() if value is not None)
        lines.append(f"add_test({test.id} env {settings} sh -c [=[exec {test.command}]=])")
        properties = f"WORKING_DIRECTORY [=[{env['PWD']}]=] PROCESSORS {min(test.np or 1, jobs)}"
        if test.status == "timeout":
            properties += f" TIMEOUT {test.duration}"
        lines.append(f"set_tests_properties({test.id} PROPERTIES {properties})")
    (folder / "CTestTestfile.cmake").write_text("\n".join(lines))
    return len(tests)


def seconds(command: Sequence[str | Path]) -> float:
    started = time.perf_counter()
    subprocess.run(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL, check=False)
    return time.perf_counter() - started


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("ini", nargs="?", type=Path, help="one whose suite is built already; by default, sleepers")
    parser.add_argument("-k", default="", help="only these tests; leave out those that must time out")
    parser.add_argument("-j", type=int, default=os.cpu_count())
    parser.add_argument("--rounds", type=int, default=2)
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        ini = args.ini or own_suite(folder)
        scratch = folder / "scratch"
        mttpy: list[str | Path] = [sys.executable, "-m", "mttpy", "-f", ini, "-s", scratch, "-j", str(args.j)]
        if args.k:
            mttpy += ["-k", args.k]
        ours = []
        theirs = []
        for _ in range(args.rounds):
            ours.append(seconds(mttpy))
            count = write_ctest_file(scratch, folder, args.j)
            theirs.append(seconds(["ctest", "--test-dir", folder, "-j", str(args.j)]))
    mine, ctest = statistics.median(ours), statistics.median(theirs)
    print(f"{count} tests, -j {args.j}: mttpy {mine:.1f} s, ctest {ctest:.1f} s, ratio {mine / ctest:.2f}")


if __name__ == "__main__":
    main()
