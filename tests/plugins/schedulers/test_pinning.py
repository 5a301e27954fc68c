"""A Slurm that pins tasks and has GPUs to share out. Its one node has this machine's CPUs."""

import os
import subprocess
from pathlib import Path

import pytest

from plugins.launch.ranks import ini, mpi_prefix, passed, ranks

SANDBOX = Path(__file__).parents[2] / "tools/slurm-sandbox"


@pytest.fixture(scope="module")
def slurm(tmp_path_factory, require, require_root):
    require("slurmctld", "slurmd", "munged")
    cpus = len(os.sched_getaffinity(0))
    if not 2 <= cpus == os.cpu_count():
        pytest.skip("needs all of the machine's CPUs, and at least two")
    folder = tmp_path_factory.mktemp("slurm")
    env = os.environ | {"SANDBOX_TASK_PLUGIN": "task/affinity", "SANDBOX_GPUS": "2"}
    try:
        port = 20007 + os.getpid() % 1200 * 10
        subprocess.run([SANDBOX, "up", folder, "1", str(cpus), str(port)], env=env, check=True, capture_output=True)
        yield {"SLURM_CONF": str(folder / "slurm.conf")}
    finally:
        subprocess.run([SANDBOX, "down", folder], check=True)


@pytest.mark.parametrize(
    ("mpi", "details", "gpus"),
    [
        ("system", "module = Srun", 1),
        ("system", "exec = srun -n 1 ./where", 0),
        ("system", "exec = mpirun -np 1 ./where", 1),
        ("ompi5", "exec = mpirun -np 1 ./where", 1),
    ],
)
def test_each_test_has_its_own_cores_and_gpus(mtt, allocate, require, mpi, details, gpus):
    path = ini(mtt, details, f"np = 1\ngpus = {gpus}\nargv = &enumerate(a, b)", mpi_prefix(mpi, require))
    allocate("-N1", "--exclusive", "--gpus-per-node=2")
    found = [ranks(test)[0] for test in passed(mtt.run(path, "-j", "2", env={"TOGETHER": "2"}))]
    assert len({rank.cpus for rank in found}) == 2
    assert {rank.gpus for rank in found} == ({"0", "1"} if gpus else {""})
