"""The same work, written for mttpy, Perl MTT, pymtt, ReFrame and a bare loop."""

from __future__ import annotations

import os
import shutil
import subprocess
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

MTT = """
[MTT]
min_disk_free = 0
{settings}
[MPI Details: launcher]
exec = {launcher}
[MPI get: none]
module = Noop
mpi_details = launcher
[MPI install: none]
mpi_get = none
module = Noop
[Test get: suite]
module = Noop
[Test build: suite]
test_get = suite
module = Noop
installdir = {programs}
[Test run: suite]
test_build = suite
specify_module = Simple
simple_all:tests = &find_executables(".")
pass = &and(&test_wifexited(), &eq(&test_wexitstatus(), 0))
np = {np}
timeout = 600
{reporter}
"""
SCRIPT = """<<EOT
#!/bin/bash
export PROGRAM=&test_executable_abspath() NP=&test_np()
$PROGRAM &test_argv()
EOT"""
PYMTT = """
[MTTDefaults]
description = benchmark
platform = benchmark
[TestGet:suite]
plugin = Copytree
src = {programs}
[TestRun:suite]
plugin = OpenMPI
parent = TestGet:suite
command = {launcher}
timeout = 600
[Reporter:text]
plugin = TextFile
filename = results.txt
"""
REFRAME = """
import pathlib
import reframe
import reframe.utility.sanity as sanity

@reframe.simple_test
class Suite(reframe.RunOnlyRegressionTest):
    program = parameter(sorted(map(str, pathlib.Path("{programs}").iterdir())))
    valid_systems = valid_prog_environs = ["*"]

    @run_before("run")
    def choose(self):
        self.executable = "{launcher} " + self.program

    @sanity_function
    def exited_well(self):
        return sanity.assert_eq(self.job.exitcode, 0)
"""
FLOOR = """
import os, subprocess
from concurrent.futures import ThreadPoolExecutor

def start(name):
    with open("output", "ab") as output:
        subprocess.run([*{launcher}, "{programs}/" + name], stdout=output, check=True)

names = sorted(os.listdir("{programs}"))
list(ThreadPoolExecutor({at_once}).map(start, names) if {at_once} > 1 else map(start, names))
"""


class Launch(NamedTuple):
    """Two ranks through a scheduler."""

    command: str  # for the peers and the floor
    details: str  # for mttpy
    slots: Callable[[], int]  # of the allocation


def flux_cores() -> int:
    return int(subprocess.check_output(["flux", "resource", "list", "-s", "up", "-no", "{ncores}"]))


SRUN = Launch(command="srun --exact -N1 -n2", details="module = Srun\nsrun_mpi = none", slots=lambda: 16)
FLUX = Launch(command="flux run -N1 -n2", details="module = Flux\nflux_pmi = simple", slots=flux_cores)


class Suite(NamedTuple):
    """So many copies of one program."""

    count: int
    program: str = ""  # a shell script; by default `true` itself
    through_script: bool = False  # with an HTML report that is kept current
    launch: Launch | None = None
    jobs: str = "1"

    def write(self, folder: Path) -> None:
        """Writes `mtt.ini`, `mttpy.ini`, `pymtt.ini`, `suite.py` and `floor.py`."""
        programs = folder / "programs"
        programs.mkdir()
        first = programs / "test0"
        if self.program:
            first.write_text(f"#!/bin/sh\n{self.program}\n")
            first.chmod(0o755)
        else:
            shutil.copy(shutil.which("true") or "/bin/true", first)
        for number in range(1, self.count):
            os.link(first, programs / f"test{number}")
        launcher = self.launch.command if self.launch else ""
        mtt = MTT.format(
            settings="save_intermediate_report = 1" * self.through_script,
            launcher=SCRIPT if self.through_script else f"{launcher} &test_executable()",
            programs=programs,
            np=2 if self.launch else 1,
            reporter="[Reporter: html]\nmodule = HTMLReport" * self.through_script,
        )
        (folder / "mtt.ini").write_text(mtt)
        if self.launch:
            mtt = mtt.replace(f"exec = {launcher} &test_executable()", self.launch.details)
        (folder / "mttpy.ini").write_text(mtt)
        (folder / "pymtt.ini").write_text(PYMTT.format(programs=programs, launcher=launcher or "env"))
        (folder / "suite.py").write_text(REFRAME.format(programs=programs, launcher=launcher))
        words = ["bash", "-c", '"$0"; exit'] if self.through_script else launcher.split()
        (folder / "floor.py").write_text(FLOOR.format(programs=programs, launcher=words, at_once=self.at_once()))

    def at_once(self) -> int:
        if self.launch:
            return self.launch.slots() // 2
        if self.jobs == "1":
            return 1
        return len(os.sched_getaffinity(0))


PRODUCT = "[MTT]\nvalue = " + "-".join(["&step(0, 9)"] * 5) + "\n"
PRODUCT_FLOOR = "import itertools; print('\\n'.join(map('-'.join, itertools.product('0123456789', repeat=5))))"
SCALE = """
[MPI Details: launcher]
heap = &enumerate(a, b, c, d)
transport = &step(1, 5)
exec = &test_executable() -heap @heap@ -transport @transport@ -np &test_np() &test_argv()
[Test run: suite]
simple_all:tests = /bin/true
np = &step(1, 2)
argv = -size &step(1, 2500)
"""
