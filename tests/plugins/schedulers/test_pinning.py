"""A Slurm that pins tasks and has GPUs to share out. Each of its nodes has this machine's CPUs."""

import os

import pytest

from plugins.launch.ranks import SRUN_MODULE, cpus_of, ini, mpi_prefix, passed, ranks

pytestmark = pytest.mark.every_slurm
CPUS = len(os.sched_getaffinity(0))
SRUN = "exec = srun -n 1 ./where"
MPIRUN = "exec = mpirun -np 1 ./where"


@pytest.fixture(scope="module")
def slurm(slurm_sandbox):
    if not 2 <= CPUS == os.cpu_count():
        pytest.skip("needs all of the machine's CPUs, and at least two")
    with slurm_sandbox(2, CPUS, EDIT="s,task/none,task/affinity,", SANDBOX_GPUS="2", SANDBOX_THREADS="1") as env:
        yield env


@pytest.mark.parametrize(
    ("mpi", "details", "gpus"),
    [
        ("system", SRUN_MODULE, 1),
        ("system", SRUN, 0),
        ("system", "exec = srun --exclusive --cpu-bind cores -c1 -n 1 --export=ALL ./where", 1),
        ("system", "exec = srun --cpu-bind=verbose,cores -n 1 ./where", 1),
        ("system", "exec = <<EOT\nexport SLURM_CPU_BIND=cores\nsrun -n 1 ./where\nEOT", 1),
        ("system", MPIRUN, 1),
        ("ompi5", MPIRUN, 1),
        ("mpich", MPIRUN, 1),
    ],
)
def test_each_test_has_its_own_cores_and_gpus(mtt, allocate, require, mpi, details, gpus):
    path = ini(mtt, details, f"np = 1\ngpus = {gpus}\nargv = &enumerate(a, b)", mpi_prefix(mpi, require))
    allocate("-N1", "--exclusive", "--gpus-per-node=2")
    found = [ranks(test)[0] for test in passed(mtt.run(path, "-j", "2", env={"TOGETHER": "2"}))]
    assert [len(cpus_of(rank)) for rank in found] == [1, 1] and len({rank.cpus for rank in found}) == 2
    assert {rank.gpus for rank in found} == ({"0", "1"} if gpus else {""})


@pytest.mark.parametrize("order", ["srun, mpirun", "mpirun, srun"])
def test_srun_and_mpirun_share_no_core(mtt, allocate, require, order):
    path = ini(mtt, f"exec = &enumerate({order}) -n 1 ./where", "np = 1\ngpus = 1", mpi_prefix("system", require))
    allocate("-N1", "--exclusive", "--gpus-per-node=2")
    one, other = (ranks(test)[0] for test in passed(mtt.run(path, "-j", "2", env={"TOGETHER": "2"})))
    assert cpus_of(one).isdisjoint(cpus_of(other)) and {one.gpus, other.gpus} == {"0", "1"}


@pytest.mark.parametrize(
    ("mpi", "details", "run", "jobs"),
    [
        ("system", SRUN_MODULE, "cpus_per_rank = 2", "1"),
        ("system", SRUN_MODULE, "cpus_per_rank = 2", "2"),
        ("system", "module = Mpirun", "cpus_per_rank = 2", "1"),
        ("mpich", "module = Mpirun", "cpus_per_rank = 2", "2"),
        ("system", SRUN, "cpus_per_rank = 2", "1"),
        ("system", "exec = srun -n 1 -c 2 ./where", "", "2"),
    ],
)
def test_a_threaded_rank_has_its_cpus(mtt, allocate, require, mpi, details, run, jobs):
    path = ini(mtt, details, f"np = 1\nargv = &enumerate(a, b)\n{run}", mpi_prefix(mpi, require))
    allocate("-N2", "--exclusive")
    found = [ranks(test)[0] for test in passed(mtt.run(path, "-j", jobs, env={"TOGETHER": jobs}))]
    assert [len(cpus_of(rank)) for rank in found] == [2, 2]
    if jobs != "1":
        assert len({(rank.node, cpu) for rank in found for cpu in cpus_of(rank)}) == 4


def test_a_binding_of_the_commands_own_is_kept(mtt, allocate, require):
    details = "exec = srun -n 1 --cpu-bind=map_cpu:1 ./where"
    path = ini(mtt, details, "np = 1\nargv = &enumerate(a, b)", mpi_prefix("system", require))
    allocate("-N2", "--exclusive")
    found = [ranks(test)[0] for test in passed(mtt.run(path, "-j", "2", env={"TOGETHER": "2"}))]
    assert sorted((rank.node, rank.cpus) for rank in found) == [("n1", "1"), ("n2", "1")]


@pytest.mark.parametrize("jobs", ["1", "2"])
@pytest.mark.parametrize(
    "options", ["--gpus=2 --ntasks-per-gpu=1", "-n2 --gpus-per-task=1 --gpu-bind=map_gpu:0,1 --mem-per-gpu=100"]
)
def test_the_jobs_gpu_options_break_no_step(mtt, allocate, require, options, jobs):
    details = 'exec = &enumerate("srun --ntasks-per-node=1", mpirun) -n 1 ./where'
    path = ini(mtt, details, "np = 1\ngpus = 1", mpi_prefix("system", require))
    allocate("-N1", *options.split())
    found = [ranks(test)[0] for test in passed(mtt.run(path, "-j", jobs, env={"TOGETHER": jobs}))]
    if jobs != "1":
        assert {rank.gpus for rank in found} == {"0", "1"}
