import re
import shutil
import subprocess
import time
from collections import Counter
from pathlib import Path

import psutil
import pytest

from plugins.launch.ranks import SRUN_MODULE, ini, mpi_prefix, passed, ranks

MPIRUN = "exec = mpirun -np &test_np() ./where"
SRUN = "exec = srun -n &test_np() ./where"
FOUR_BY_FOUR = ("-N4", "--ntasks-per-node=4")

HELLO = """\
#include <mpi.h>
int main(void) { int n; MPI_Init(0, 0); MPI_Comm_size(MPI_COMM_WORLD, &n); MPI_Finalize(); return n != 2; }
"""


@pytest.mark.every_slurm
@pytest.mark.parametrize(
    ("mpi", "details"),
    [
        ("system", SRUN),
        ("system", SRUN_MODULE),
        ("system", MPIRUN),
        ("system", "module = Mpirun"),
        ("ompi5", MPIRUN),
        ("ompi5", "module = Oshrun"),
        ("mpich", MPIRUN),
        ("mpich", "module = Mpirun"),
    ],
)
def test_tests_run_together_on_their_own_nodes_though_the_job_has_all_the_memory(mtt, allocate, require, mpi, details):
    path = ini(mtt, details, "np = &enumerate(6, 2, 3, 1, 4)", mpi_prefix(mpi, require))
    allocate(*FOUR_BY_FOUR, "--mem=4000")
    tests = passed(mtt.run(path, "-j", "auto", env={"TOGETHER": "16"}))
    for test in tests:
        assert Counter(rank.node for rank in ranks(test)) == test.hosts
    assert Counter(rank.node for test in tests for rank in ranks(test)) == {f"n{n}": 4 for n in (1, 2, 3, 4)}


@pytest.mark.every_slurm
@pytest.mark.parametrize(
    ("details", "np", "jobs"),
    [
        ("exec = srun -N 2 -n &test_np() ./where -N 2 -c 1", 3, "auto"),
        ("exec = srun --account root --comment x -QN2 ./where -N 2 -c 1", 2, "1"),
        ("exec = <<EOT\nPATH=/usr/bin:$PATH\nsrun -N 2 ./where -N 2 -c 1\nEOT", 2, "auto"),
        ("exec = {srun} --nodes=2 ./where -N 2 -c 1", 2, "1"),
        ("exec = <<EOT\ntrue\n{srun} --mpi none -N2 --ntasks-per-node 2 ./where -N 2 -c 1\nEOT", 4, "auto"),
        ("exec = <<EOT\nfor n in 1 2; do srun -N1 -n1 true; done\nsrun -N2 -m block ./where -N 2 -c 1\nEOT", 4, "auto"),
    ],
)
def test_a_command_may_name_its_number_of_nodes(mtt, allocate, require, details, np, jobs):
    details = details.format(srun=shutil.which("srun"))
    path = ini(mtt, details, f"np = {np}\nnodes = 2\nrepeat = 3", mpi_prefix("system", require))
    allocate(*FOUR_BY_FOUR)
    for test in passed(mtt.run(path, "-j", jobs)):
        assert len(test.hosts) == 2 and Counter(rank.node for rank in ranks(test)) == test.hosts
        assert {rank.arguments for rank in ranks(test)} == {"-N 2 -c 1"}


@pytest.mark.every_slurm
def test_more_nodes_than_the_share_has_is_a_refusal(mtt, allocate, require):
    path = ini(mtt, "exec = srun -N 2 -n 2 ./where", "np = 2", mpi_prefix("system", require))
    allocate(*FOUR_BY_FOUR)
    assert [(test.status, test.cause) for test in mtt.run(path, "-j", "auto").tests] == [("error", "launch_refused")]


@pytest.mark.parametrize("details", ["module = Srun", "module = Mpirun", MPIRUN])
@pytest.mark.parametrize(
    ("layout", "counts"), [("np = 3\nnodes = 3", [1, 1, 1]), ("np = 5\nranks_per_node = 3", [2, 3])]
)
def test_a_layout_holds_in_a_serial_run(mtt, allocate, require, details, layout, counts):
    path = ini(mtt, details, layout, mpi_prefix("system", require))
    allocate(*FOUR_BY_FOUR)
    (test,) = passed(mtt.run(path))
    assert sorted(Counter(rank.node for rank in ranks(test)).values()) == counts


@pytest.mark.parametrize("details", ["module = Srun", "module = Mpirun"])
@pytest.mark.parametrize("layout", ["np = 3", "np = 2\nnodes = 1"])
def test_more_ranks_than_slots(mtt, allocate, require, details, layout):
    path = ini(mtt, details, layout, mpi_prefix("system", require))
    allocate("-N2")
    (test,) = passed(mtt.run(path))
    assert (len(ranks(test)), len({rank.node for rank in ranks(test)})) == (test.np, test.np - 1)


@pytest.mark.parametrize("mpi", ["system", pytest.param("mpich", marks=pytest.mark.every_slurm)])
def test_srun_joins_the_ranks_into_one_job(mtt, allocate, require, mpi):
    prefix = mpi_prefix(mpi, require)
    path = ini(mtt, "module = Srun\nenv = UCX_TLS=tcp,self", "np = 2", prefix)
    compiler = f"{prefix}/bin/mpicc" if prefix else "mpicc"
    argv = [compiler, mtt.write("hello.c", HELLO), "-o", mtt.folder / "suite/where"]
    subprocess.run(argv, check=True, env=mtt.env | {"MPICH_CC": "cc"})
    allocate("-N2")
    passed(mtt.run(path))


@pytest.mark.every_slurm
@pytest.mark.parametrize(("ending", "status", "code"), [("exit 77", "skip", 77), ("kill -ABRT $$", "fail", 134)])
def test_the_first_rank_to_fail_ends_the_others_and_gives_the_status(mtt, allocate, require, ending, status, code):
    program = f"""#!/bin/sh
ulimit -c 0
if [ $SLURM_PROCID = 1 ]; then touch "$ARRIVALS/1"; exec sleep 600; fi
until [ -e "$ARRIVALS/1" ]; do sleep 0.05; done
{ending}
"""
    path = ini(mtt, SRUN_MODULE, "np = 2", mpi_prefix("system", require), program)
    allocate("-N2")
    assert [(test.status, test.exit_code) for test in mtt.run(path).tests[:1]] == [(status, code)]


def test_srun_refuses_an_mpi_that_it_cannot_join(mtt, require):
    require("mpirun")
    old = mtt.write("old-srun", "#!/bin/sh\necho 'srun: MPI types are...\nsrun: none\nsrun: pmi2' >&2\n")
    (test,) = mtt.run(ini(mtt, f"module = Srun\ncommand = {old}", "np = 2")).tests
    assert test.status == "error" and "needs pmix" in test.reason


@pytest.mark.parametrize(
    ("programs", "env", "manager"),
    [
        ({"mpirun": "HYDRA build details"}, {}, "pmi2"),
        ({"mpirun": "HYDRA build details"}, {"SLURM_MPI_TYPE": "cray_shasta"}, "cray_shasta"),
        ({"mpirun": "Intel(R) MPI Library"}, {"I_MPI_PMI_LIBRARY": "/lib/libpmix.so"}, "pmix"),
        ({"mpichversion": "MPICH configure: --with-pmix=/usr"}, {}, "pmix"),
        ({"mpichversion": "MPICH configure: --with-pm=none"}, {}, None),
    ],
)
def test_the_process_manager_fits_the_mpi(mtt, programs, env, manager):
    for name, banner in {"mpicc": "", **programs}.items():
        mtt.write(f"mpi/bin/{name}", f"#!/bin/sh\necho '{banner}'\n")
    srun = mtt.write("any-srun", "#!/bin/sh\necho none pmi2 pmix cray_shasta\n")
    path = ini(mtt, f"module = Srun\ncommand = {srun}", "np = 1", mtt.folder / "mpi")
    (test,) = passed(mtt.run(path, env=env))
    assert re.findall(r"--mpi=(\w+)", test.command) == ([manager] if manager else [])


@pytest.mark.every_slurm
def test_waiting_for_a_step_is_not_charged(mtt, allocate, ask, require):
    path = ini(mtt, SRUN, "np = 1\ntimeout = 1", mpi_prefix("system", require))
    job = allocate("-N1", "-n1")
    with subprocess.Popen(["srun", "sh", "-c", "echo; exec cat"], env=mtt.env, stdin=-1, stdout=-1) as blocker:
        blocker.stdout.readline()
        running = mtt.start(path)
        while "PENDING" not in ask("scontrol", "show", "step", job):
            time.sleep(0.1)
        time.sleep(1.5)
    (test,) = passed(mtt.wait(running))
    assert "had to wait" in test.notes[0]


@pytest.mark.every_slurm
def test_a_step_that_never_starts_times_out(mtt, allocate, require):
    path = ini(mtt, SRUN, "np = 1\ntimeout = 0.5", mpi_prefix("system", require), top="slurm_step_wait = 0.5")
    allocate("-N1", "-n1")
    with subprocess.Popen(["srun", "sh", "-c", "echo; exec cat"], env=mtt.env, stdin=-1, stdout=-1) as blocker:
        blocker.stdout.readline()
        assert [(test.status, test.cause) for test in mtt.run(path).tests] == [("timeout", "launch_refused")]


@pytest.mark.every_slurm
def test_a_hung_step_is_traced_and_ended_on_every_node_and_no_other_is(mtt, allocate, ask, require):
    require("mpirun", "gdb")
    # A stopped srun passes no signal on.
    program = '#!/bin/sh\ntrap "" TERM\ntouch "$ARRIVALS/$$"\nexec sleep 600\n'
    details = "exec = <<EOT\nsrun --exact -N2 -n2 ./where &\nsleep 0.7; kill -STOP $!; wait\nEOT"
    top = "docommand_timeout_backtrace_program = gdb\nkill_grace = 0"
    path = ini(mtt, details, "np = 2\ntimeout = 1", program=program, top=top)
    job = allocate("-N2", "--exclusive")
    argv = ["srun", "--exact", "-N1", "-n1", "sh", "-c", "echo; exec cat"]
    with subprocess.Popen(argv, env=mtt.env, stdin=-1, stdout=-1) as bystander:
        bystander.stdout.readline()
        (test,) = mtt.run(path).tests
        assert re.findall(r"Pid=\S+:(\d+)", ask("scontrol", "show", "step", job)) == [str(bystander.pid)]
    assert (test.status, bystander.returncode) == ("timeout", 0)
    pids = [int(each.name) for each in (mtt.folder / "arrivals").iterdir()]
    assert len(pids) == 2 and not any(map(psutil.pid_exists, pids))
    output = "".join(Path(each).read_text() for each in (test.log, *test.files.values()))
    traced = re.findall(r"--- (n\d): process (\d+) \(sleep\)", output)
    assert sorted(node for node, _ in traced) == ["n1", "n2"] and {int(pid) for _, pid in traced} == set(pids)
    assert len(re.findall(r"#[01] .*clock_nanosleep", output)) == 2
