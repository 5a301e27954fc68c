"""mttpy's time over that of `ctest -j` on the same tests. The goal is at most 1.1.

    python benchmarks/ctest_time.py                    # 60 tests that sleep, with fixtures and locks
    python benchmarks/ctest_time.py --build FOLDER     # a CMake build tree of your own
    python benchmarks/ctest_time.py --gtest PROGRAM    # ctest gets one test for each case

The two take turns. Each keeps the durations of its earlier turns, and the best turn counts.
"""

import argparse
import os
import re
import subprocess
import sys
import tempfile
import time
from pathlib import Path


def sleeping_tests():
    for number in range(60):
        yield f"add_test(t{number} sleep {0.05 * (1 + number % 5):.2f})"
    for name, properties in {
        "t0": "FIXTURES_SETUP db",
        "t1 t2 t3 t4": "FIXTURES_REQUIRED db",
        "t5": "FIXTURES_CLEANUP db",
        "t10 t11 t12": "RESOURCE_LOCK port",
    }.items():
        yield f"set_tests_properties({name} PROPERTIES {properties})"


def gtest_cases(program):
    suite = ""
    for line in subprocess.check_output([program, "--gtest_list_tests"], text=True).splitlines():
        if re.match(r"\S+\.( |$)", line):
            suite = line.split()[0]
        elif line.startswith("  "):
            name = suite + line.split()[0]
            yield f'add_test("{name}" "{program}" "--gtest_filter={name}")'


def timed(*argv):
    start = time.monotonic()
    output = subprocess.run(argv, capture_output=True, text=True).stdout
    seconds = time.monotonic() - start
    tally = re.search(r"\d+% tests passed.*|(Passed|Failed): .*", output)
    if not tally:
        sys.exit(f"{argv[0]} ran no tests:\n{output}")
    return seconds, tally[0]


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--build", type=Path)
    parser.add_argument("--gtest", type=Path)
    parser.add_argument("--jobs", default=str(min(2, len(os.sched_getaffinity(0)))))
    parser.add_argument("--turns", type=int, default=3)
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as name:
        work = Path(name)
        listing = "specify_module = CTest"
        tests = sleeping_tests()
        if args.gtest:
            listing = f"specify_module = GTest\ngtest_programs = {args.gtest.resolve()}"
            tests = gtest_cases(args.gtest.resolve())
        build = (args.build or work).resolve()
        (work / "CTestTestfile.cmake").write_text("\n".join(tests) + "\n")
        (work / "suite.ini").write_text(
            "[Test get: suite]\nmodule = Noop\n"
            f"[Test build: suite]\ntest_get = suite\nmodule = Noop\ninstalldir = {build}\n"
            f"[Test run: suite]\ntest_build = suite\n{listing}\n"
        )
        commands = {
            "ctest": ("ctest", "--test-dir", build),
            "mttpy": (sys.executable, "-m", "mttpy", "-f", work / "suite.ini", "-s", work / "scratch"),
        }
        seconds = {name: [] for name in commands}
        for _ in range(args.turns):
            for name, command in commands.items():
                own, tally = timed(*command, "-j", args.jobs)
                seconds[name].append(own)
                print(f"{name}: {own:6.2f} s  {tally}", flush=True)
    print(f"ratio: {min(seconds['mttpy']) / min(seconds['ctest']):.2f}")


if __name__ == "__main__":
    main()
