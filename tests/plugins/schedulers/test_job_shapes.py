"""Jobs as sites make them: hyperthreads, a limit of steps, several components, and a shell inside a step."""

import subprocess
import sys
from collections import Counter

import pytest

from plugins.launch.ranks import SRUN_MODULE, ini, mpi_prefix, passed, ranks

pytestmark = pytest.mark.every_slurm
SRUN = "exec = srun -n &test_np() ./where"
MOST_STEPS = 5


@pytest.fixture(scope="module")
def slurm(slurm_sandbox):
    """Each node has two cores of two threads."""
    with slurm_sandbox(3, 4, SANDBOX_THREADS="2", EDIT=f"$aMaxStepCount={MOST_STEPS}") as env:
        yield env


@pytest.mark.parametrize(
    ("options", "np"),
    [("--exclusive", 4), ("--exclusive --hint=nomultithread", 4), ("--exclusive -c4", 2), ("--ntasks-per-node=4", 8)],
)
def test_the_default_np_is_one_that_every_launcher_takes(mtt, allocate, require, options, np):
    launchers = f'srun, "{mpi_prefix("ompi5", require)}/bin/mpirun", mpirun'
    path = ini(mtt, f"exec = &enumerate({launchers}) -n &test_np() ./where", "", mpi_prefix("system", require))
    allocate("-N2", *options.split())
    assert [len(ranks(test)) for test in passed(mtt.run(path))] == [np] * 3


@pytest.mark.parametrize(("options", "slots"), [("--exclusive --hint=nomultithread", 2), ("-n4", 4)])
def test_every_slot_starts_its_step_at_once(mtt, allocate, require, options, slots):
    path = ini(mtt, SRUN, f"np = 1\nargv = &step(1, {slots})", mpi_prefix("system", require))
    allocate("-N1", *options.split())
    assert len(passed(mtt.run(path, "-j", "auto", env={"TOGETHER": str(slots)}))) == slots


def test_a_slot_has_the_jobs_cpus_per_task(mtt, allocate, require):
    path = ini(mtt, SRUN_MODULE, "cpus_per_rank = 2", mpi_prefix("system", require))
    allocate("-N2", "--exclusive", "-c2")
    assert [len(ranks(test)) for test in passed(mtt.run(path, "-j", "auto"))] == [4]


@pytest.mark.parametrize(
    ("mpi", "launcher", "jobs"), [("system", "srun", "1"), ("system", "mpirun", "2"), ("ompi5", "mpirun", "1")]
)
def test_past_the_limit_of_steps_the_run_stops_and_a_new_job_resumes_it(mtt, allocate, require, mpi, launcher, jobs):
    run = f"np = 1\nargv = &step(1, {MOST_STEPS + 4})\nretries = 1"
    path = ini(mtt, f"exec = {launcher} -n 1 ./where", run, mpi_prefix(mpi, require))
    allocate("-N1", "--exclusive")
    ran = mtt.run(path, "-j", jobs)
    assert Counter(test.status for test in ran.tests) == {"pass": MOST_STEPS, "cancelled": 4}
    assert ran.status == 1 and "Step limit reached" in ran.out + ran.err
    mtt.env = {name: value for name, value in mtt.env.items() if name == "SLURM_CONF" or not name.startswith("SLURM_")}
    allocate("-N1", "--exclusive")
    assert len(passed(mtt.run(path, "-j", jobs))) == MOST_STEPS + 4
    assert len(list((mtt.folder / "arrivals").iterdir())) == MOST_STEPS + 4


def test_a_heterogeneous_job_packs_its_first_component(mtt, ask, require):
    path = ini(mtt, SRUN, "np = 1\nargv = &step(1, 4)", mpi_prefix("system", require))
    command = f"TOGETHER=4 {sys.executable} -m mttpy -f {path} -s {mtt.scratch} -j auto"
    out = mtt.folder / "out"
    ask("sbatch", "--wait", f"--output={out}", "-N2", "--ntasks-per-node=2", ":", "-N1", "-n1", f"--wrap={command}")
    assert "first component only" in out.read_text()
    logs = "".join(log.read_text() for log in mtt.scratch.rglob("where-*.log"))
    assert [logs.count(f"rank|{node}|") for node in ("n1", "n2", "n3")] == [2, 2, 0]


@pytest.mark.parametrize("jobs", ["1", "auto"])
def test_inside_a_step_that_holds_the_whole_job(mtt, allocate, require, jobs):
    path = ini(mtt, SRUN, "timeout = 20", mpi_prefix("system", require), top="slurm_step_wait = 0")
    allocate("-N2", "--exclusive")
    mttpy = f"{sys.executable} -m mttpy -f {path} -s {mtt.scratch} -j {jobs}"
    subprocess.run(["srun", "-N1", "-n1", "--whole", *mttpy.split()], env=mtt.env, check=True)
    assert len(list((mtt.folder / "arrivals").iterdir())) == 4


def test_an_outer_jobs_memory_breaks_no_step(mtt, allocate, require):
    path = ini(mtt, SRUN, "np = 1", mpi_prefix("system", require))
    allocate("-N1", "--mem=100")
    passed(mtt.run(path, env={"SLURM_MEM_PER_CPU": "2000"}))
