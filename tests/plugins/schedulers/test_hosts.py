"""`hosts` is what the ranks themselves say."""

import os
from collections import Counter
from pathlib import Path

import pytest

from plugins.launch.ranks import ini

SAY = '#!/bin/sh\necho "node ${SLURMD_NODENAME:-$(uname -n)}"\nsleep 0.1\nexit 1\n'


@pytest.mark.parametrize(
    ("details", "np", "jobs"),
    [
        ("module = Srun", 2, "auto"),
        ("module = Mpirun", 2, "auto"),
        ("module = Direct", 1, "auto"),
        ("exec = srun -N1 -n 1 -w n3 ./where -w n1", 1, "auto"),
        ("exec = srun -N2 -n 2 --nodelist=n[2-3] ./where | cat", 2, "1"),
        ("exec = srun -n 3 ./where", 3, "1"),
        ("exec = mpirun -n 3 --bind-to none ./where", 3, "1"),
        ("exec = mpirun -n 2 --bind-to none -H n3:2 ./where", 2, "1"),
    ],
)
def test_every_try_has_its_real_hosts(mtt, allocate, details, np, jobs):
    path = ini(mtt, details, f"np = {np}\nretries = 1\nargv = &enumerate(a, b)", program=SAY)
    allocate("-N3", "--ntasks-per-node=2")
    tries = [each for test in mtt.run(path, "-j", jobs).tests for each in test.tries]
    assert len(tries) == 4
    for each in tries:
        output = Path(each.log).read_text()
        assert each.hosts == Counter(line[5:] for line in output.splitlines() if line.startswith("node ")), output
        assert each.hosts


def test_a_serial_test_ran_here(mtt):
    (test,) = mtt.run("[Test run: r]\nnp = 2\nsimple_a:tests = /bin/true\n").tests
    assert test.hosts == {os.uname().nodename: 1}


def test_what_srun_refuses_is_an_error(mtt, allocate):
    options = '"-n 99", "-N3", "--bogus", "-w nope", "--cpu-bind=bogus", "--mpi=bogus", "./nope", "-n2"'
    path = ini(mtt, f"exec = srun &enumerate({options}) ./where", "np = 1\nxfail = known", program=SAY)
    allocate("-N2")
    assert [test.cause for test in mtt.run(path).tests] == ["launch_refused"] * 7 + ["exit_status"]
