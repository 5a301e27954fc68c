"""Times the run after an edit: `--incremental` against make and mpirun by hand, and a clean build with ccache.

    python benchmarks/edit_loop.py
    python benchmarks/edit_loop.py --library FOLDER --edit src/file.c --configure='--without-java'

The second form times only the clean build, on an Autotools project of yours.
"""

import argparse
import os
import resource
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

TESTS = 40
ROUNDS = 3
TEST = "#include <mpi.h>\nint main(void) { MPI_Init(0, 0); return MPI_Finalize(); }\n"
SUITE = """
[MPI Details: d]
module = Mpirun
[Test get: suite]
module = Copytree
copytree_directory = suite
[Test build: suite]
test_get = suite
module = Shell
shell_build_command = make
[Test run: suite]
test_build = suite
specify_module = Find
np = 2
"""
LIBRARY = """
[MPI get: library]
module = Copytree
copytree_directory = library
[MPI install: library]
mpi_get = library
module = Autotools
configure_arguments = {}
make_all_arguments = -j 2
[Step: done]
needs = MPI install: library
command = true
"""


def timed(folder, command, **env):
    """Seconds by the clock, and of CPU time. An idle warden is killed and reaped, so its children count too."""
    before = resource.getrusage(resource.RUSAGE_CHILDREN)
    started = time.monotonic()
    subprocess.run(command, shell=True, cwd=folder, env=os.environ | env, check=True, stdout=subprocess.DEVNULL)
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    return time.monotonic() - started, after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime


def edit(path):
    with path.open("a") as file:
        file.write(f"int edited_{time.time_ns()} = 1;\n")


def mttpy(arguments=""):
    return f"{sys.executable} -m mttpy -f test.ini {arguments}"


def incremental(folder):
    names = [f"t{number:02}" for number in range(TESTS)]
    (folder / "suite").mkdir(parents=True)
    for name in names:
        (folder / "suite" / f"{name}.c").write_text(TEST)
    (folder / "suite/Makefile").write_text(f"CC = mpicc\nall: {' '.join(names)}\n")
    (folder / "test.ini").write_text(SUITE)
    shutil.copytree(folder / "suite", folder / "hand")
    timed(folder / "hand", "make")
    timed(folder, mttpy("-k t00"))
    for launched, selection, rounds in ((names[:1], "-k t00", ROUNDS), (names, "", 1)):
        by_hand = []
        by_mttpy = []
        for _ in range(rounds):
            edit(folder / "hand/t00.c")
            by_hand.append(timed(folder / "hand", " && ".join(["make", *(f"mpirun -n 2 ./{n}" for n in launched)]))[0])
            edit(folder / "suite/t00.c")
            by_mttpy.append(timed(folder, mttpy(f"--incremental {selection}"))[0])
        hand, ours = statistics.median(by_hand), statistics.median(by_mttpy)
        print(f"1 edit, {len(launched)} launched: {ours:.2f} s, by hand {hand:.2f} s: {ours / hand:.2f} (goal: 1.5)")


def write_library(folder):
    folder.mkdir(parents=True)
    for unit in range(12):
        body = "for (int i = 0; i < n; i++) for (int j = 0; j < i; j++) v[i] += v[j] * {0} / (i + 1);"
        functions = (f"void f{unit}_{each}(double *v, int n) {{ {body.format(each)} }}\n" for each in range(100))
        (folder / f"unit{unit}.c").write_text("".join(functions))
    rules = "all: $(patsubst %.c,%.o,$(wildcard *.c))\ninstall:\n\tmkdir $(PREFIX) && ar r $(PREFIX)/lib.a *.o 2>&1\n"
    (folder / "Makefile").write_text(f"include prefix.txt\nCFLAGS = -g -O2\n{rules}")
    (folder / "configure").write_text('#!/bin/sh\necho "PREFIX = ${1#*=}" > prefix.txt\n')
    (folder / "configure").chmod(0o755)


def cached(folder, arguments):
    if arguments.library:
        shutil.copytree(arguments.library, folder / "library", symlinks=True)
    else:
        write_library(folder / "library")
    (folder / "test.ini").write_text(LIBRARY.format(arguments.configure))
    nothing = timed(folder, mttpy("-s plain"), CCACHE_DISABLE="1")[1]
    cold = timed(folder, mttpy())[1]
    edit(folder / "library" / arguments.edit)
    warm = timed(folder, mttpy())[1]
    print(f"CPU time of a clean build: {nothing:.1f} s without ccache, {cold:.1f} s with an empty one,")
    print(f"{warm:.1f} s after one edit: {nothing / warm:.2f} times as fast (goal: 2)")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--library", type=Path)
    parser.add_argument("--edit", default="unit0.c")
    parser.add_argument("--configure", default="")
    given = parser.parse_args()
    with tempfile.TemporaryDirectory() as temporary:
        if not given.library:
            incremental(Path(temporary, "incremental"))
        cached(Path(temporary, "cached"), given)
