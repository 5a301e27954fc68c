"""Hosts that are reached through ssh. The other host is a real sshd at 127.0.0.2."""

import re
import shutil
import time
from collections import Counter
from pathlib import Path

import psutil
import pytest

from plugins.environ.conftest import sshd  # noqa: F401
from plugins.launch.ranks import WHERE, ini, mpi_prefix, passed, ranks

HOSTS = "hostlist = localhost:1 127.0.0.2:2"


@pytest.fixture
def own_ssh(mtt, sshd):  # noqa: F811
    """Keys that put an `ssh` for the test's sshd ahead of the MPI's own bin, which may be /usr/bin."""
    wrapper = mtt.write("bin/ssh", f'#!/bin/sh\nexec {sshd.replace("ssh", shutil.which("ssh"), 1)} "$@"\n')
    mtt.env |= {"OMPI_MCA_plm_rsh_agent": str(wrapper), "PRTE_MCA_plm_ssh_agent": str(wrapper)}
    keys = f"prepend_path = PATH {wrapper.parent}\n"
    passed(mtt.run(ini(mtt, f'exec = sh -c "test $(command -v ssh) = {wrapper}"', keys + "np = 1")))
    return keys


@pytest.mark.parametrize("details", ["exec = mpirun -np &test_np() ./where", "module = Mpirun"])
@pytest.mark.parametrize("mpi", ["system", "ompi5"])
def test_each_test_has_its_own_host_and_cores(mtt, require, own_ssh, mpi, details):
    # ssh does not pass the environment on.
    start = (
        f"#!/bin/sh\nARRIVALS={mtt.folder}/arrivals TOGETHER=3 SLURMD_NODENAME=$(echo $SSH_CONNECTION | cut -d' ' -f3)"
    )
    program = WHERE.replace("#!/bin/sh", start)
    path = ini(mtt, details, own_ssh + "np = 1\nargv = &step(1, 3)", mpi_prefix(mpi, require), program, HOSTS)
    found = [ranks(test)[0] for test in passed(mtt.run(path, "-j", "auto", env={"SSH_CONNECTION": ""}))]
    assert Counter(rank.node for rank in found) == {"": 1, "127.0.0.2": 2}
    assert len({(rank.node, rank.cpus) for rank in found}) == 3


@pytest.mark.parametrize("mpi", ["system", pytest.param("ompi5", marks=pytest.mark.slow)])
def test_hung_ranks_are_traced_and_ended_on_the_other_host(mtt, require, own_ssh, mpi):
    require("gdb")
    program = f'#!/bin/sh\ntrap "" TERM\ntouch {mtt.folder}/arrivals/$$\nexec sleep 600\n'
    top = f"{HOSTS}\nkill_grace = 0\ndocommand_timeout_backtrace_program = gdb"
    (test,) = mtt.run(
        ini(mtt, "module = Mpirun", own_ssh + "np = 3\ntimeout = 3", mpi_prefix(mpi, require), program, top)
    ).tests
    pids = {int(each.name) for each in (mtt.folder / "arrivals").iterdir()}
    assert (test.status, len(pids)) == ("timeout", 3)
    # Open MPI's daemon ends them once it has lost mpirun.
    deadline = time.monotonic() + 20
    while [each for each in psutil.process_iter(["status"]) if each.pid in pids and each.info["status"] != "zombie"]:
        assert time.monotonic() < deadline
        time.sleep(0.1)
    output = "".join(Path(each).read_text() for each in (test.log, *test.files.values()))
    assert sorted(map(int, re.findall(r"process (\d+) \(sleep\)", output))) == sorted(pids)
