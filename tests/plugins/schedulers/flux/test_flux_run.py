import os
import re
import signal
import subprocess
import sys
import time
from collections import Counter
from pathlib import Path

import pytest

from plugins.launch.ranks import ini, mpi_prefix, passed
from support import processes_in, wait_for

TWO_CORES = pytest.mark.skipif(not {0, 1} <= os.sched_getaffinity(0), reason="needs two cores")
MODULE = "module = Flux"
EXEC = "exec = flux run -n &test_np() ./where"
# It stays until as many ranks as $TOGETHER have arrived, which proves that they ran at the same time.
WHERE = """\
#!/bin/sh
cpus=$(sed -n 's/^Cpus_allowed_list:.//p' /proc/self/status)
echo "rank|n$(($(flux getattr rank) + 1))|$cpus|$CUDA_VISIBLE_DEVICES|$COLOUR $OMPI_MCA_mpi_yield_when_idle"
touch "$ARRIVALS/$$"
until [ "$(ls "$ARRIVALS" | wc -l)" -ge "${TOGETHER:-1}" ]; do sleep 0.05; done
"""
# Without the environment, only Flux knows whose it is.
STUBBORN = '#!/bin/sh\ntrap "" TERM\ntouch "$ARRIVALS/$$"\nexec env -i sleep 600\n'
HELLO = """\
#include <mpi.h>
int main(void) { int n; MPI_Init(0, 0); MPI_Comm_size(MPI_COMM_WORLD, &n); MPI_Finalize(); return n != 2; }
"""


@pytest.fixture
def suite(mtt, require):
    mpi_prefix("system", require)
    return lambda details, run, program=WHERE, **more: ini(mtt, details, run, program=program, **more)


def ranks(test):
    """Each one's node, CPUs, GPUs and settings."""
    return re.findall(r"^rank\|(.*)\|(.*)\|(.*)\|(.*)$", Path(test.log).read_text(), re.MULTILINE)


def nodes(test):
    return Counter(node for node, *_ in ranks(test))


def arrivals(mtt):
    return [int(each.name) for each in (mtt.folder / "arrivals").iterdir()]


def active_jobs(flux):
    return flux("jobs", "--no-header", "--format={id.f58plain}").split()


def fill_the_instance(flux):
    return flux("submit", "--nodes=4", "--wait-event=start", "sleep", "600")


def test_the_allocation_is_the_nodes_that_are_up(mtt, flux, suite):
    flux("resource", "drain", "n2")
    try:
        ran = mtt.run(suite(MODULE, ""))
    finally:
        flux("resource", "undrain", "n2")
    (test,) = passed(ran)
    assert (ran.view.info.allocation, ran.view.info.hosts) == ("Flux", {"n1": 2, "n3": 2, "n4": 2})
    assert nodes(test) == test.hosts == ran.view.info.hosts


def test_brokers_on_one_machine_are_nodes_of_their_own(mtt, start_flux, suite):
    (test,) = passed(mtt.run(suite(MODULE, "np = 2\nnodes = 2"), env={"FLUX_URI": start_flux("--test-size=2")}))
    machine = os.uname().nodename
    assert (test.hosts, nodes(test)) == ({machine: 1, f"{machine}+1": 1}, {"n1": 1, "n2": 1})


def test_as_one_task_of_a_job_mttpy_does_not_take_the_whole_instance(mtt, flux):
    path = mtt.write("test.ini", "[MTT]\nslots = &env_max_procs() &env_name()\n")
    ask = (sys.executable, "-m", "mttpy", "-f", path, "-s", mtt.scratch, "--get-value", "MTT,slots")
    assert mtt.command(*ask[3:]).out.strip() == "8 Flux"
    assert flux("run", *ask) == "2 unknown"


@pytest.mark.parametrize("details", [MODULE, EXEC])
def test_tests_run_together_and_each_result_says_where(mtt, flux, suite, details):
    tests = passed(mtt.run(suite(details, "np = &enumerate(4, 2, 1, 1)"), "-j", "auto", env={"TOGETHER": "6"}))
    assert [nodes(test) for test in tests] == [test.hosts for test in tests]
    assert sorted(sum(test.hosts.values()) for test in tests) == [1, 1, 2, 4]


@TWO_CORES
def test_each_rank_has_a_core_of_its_own_and_the_settings(mtt, flux, suite):
    details = f"{MODULE}\nenv = COLOUR=red\nmca = mpi_yield_when_idle=1"
    tests = passed(mtt.run(suite(details, "np = 2\nargv = &step(1, 4)"), "-j", "auto", env={"TOGETHER": "8"}))
    assert len({(node, cpus) for test in tests for node, cpus, *_ in ranks(test)}) == 8
    assert {settings for test in tests for *_, settings in ranks(test)} == {"red 1"}


@TWO_CORES
def test_a_threaded_rank_has_its_cores(mtt, flux, suite):
    (test,) = passed(mtt.run(suite(MODULE, "np = 2\ncpus_per_rank = 2"), "-j", "auto"))
    assert sorted(nodes(test).values()) == [1, 1]
    assert not any(cpus.isdecimal() for _, cpus, *_ in ranks(test))


@pytest.mark.parametrize(
    ("layout", "counts"),
    [("np = 3\nnodes = 3", [1, 1, 1]), ("np = 3\nranks_per_node = 2", [1, 2]), ("np = 9", [3, 3, 3])],
)
def test_a_layout_holds(mtt, flux, suite, layout, counts):
    (test,) = passed(mtt.run(suite(MODULE, layout)))
    assert (sorted(nodes(test).values()), test.hosts) == (counts, nodes(test))


def test_tests_get_gpus_of_their_own(mtt, flux, suite):
    path = suite(MODULE, "np = 1\ngpus = 1\nargv = &step(1, 4)")
    tests = passed(mtt.run(path, "-j", "auto", env={"TOGETHER": "4"}))
    found = sorted((node, gpus) for test in tests for node, _, gpus, _ in ranks(test))
    assert found == [("n3", "0"), ("n3", "1"), ("n4", "0"), ("n4", "1")]


@pytest.mark.parametrize(
    ("mpi", "details"), [("system", MODULE), ("mpich", MODULE), ("ompi5", MODULE), ("ompi5", EXEC)]
)
def test_the_ranks_are_one_mpi_job_or_none_is_started(mtt, flux, suite, require, mpi, details):
    prefix = mpi_prefix(mpi, require)
    path = suite(f"{details}\nenv = UCX_TLS=tcp,self", "np = 2\nnodes = 2", prefix=prefix)
    argv = [f"{prefix}/bin/mpicc" if prefix else "mpicc", mtt.write("hello.c", HELLO), "-o", mtt.folder / "suite/where"]
    subprocess.run(argv, check=True, env=mtt.env | {"MPICH_CC": "cc", "OMPI_CC": "cc"})
    ran = mtt.run(path)
    if mpi == "ompi5" and not flux("run", "-o", "pmi=pmix", "sh", "-c", "echo $PMIX_RANK"):
        assert [(test.status, "flux-pmix" in test.reason) for test in ran.tests] == [("error", True)]
    else:
        passed(ran)


@pytest.mark.parametrize(("ending", "status", "code"), [("exit 77", "skip", 77), ("kill -ABRT $$", "fail", 134)])
def test_the_first_rank_to_fail_ends_the_others_and_gives_the_status(mtt, flux, suite, ending, status, code):
    program = f'#!/bin/sh\nulimit -c 0\nif [ "$FLUX_TASK_RANK" = 0 ]; then exec sleep 600; fi\n{ending}\n'
    (test,) = mtt.run(suite(MODULE, "np = 2\nnodes = 2", program)).tests[:1]
    assert (test.status, test.exit_code) == (status, code)


@pytest.mark.parametrize(
    ("details", "words"),
    [
        (f"{MODULE}\noptions = --no-such-option", "unrecognized arguments"),
        (f"{MODULE}\noptions = --requires=no-such-property", "unsatisfiable"),
        (f"{MODULE}\noptions = --taskmap=none", "failed to map tasks"),
        (f"{MODULE}\noptions = -o cpu-affinity=map:none", "shell_init"),
        ("exec = flux run -N3 -n2 ./where", "node count"),
        ("exec = flux run -n2 ./nowhere", "start failed"),
    ],
)
def test_a_refusal_is_an_error_though_the_test_is_known_to_fail(mtt, flux, suite, details, words):
    (test,) = mtt.run(suite(details, "np = 2\nxfail = yes")).tests[:1]
    assert (test.status, test.cause, test.hosts) == ("error", "launch_refused", {})
    assert words in test.reason


def test_waiting_in_the_queue_is_not_charged(mtt, flux, suite):
    blocker = fill_the_instance(flux)
    running = mtt.start(suite(MODULE, "np = 1\ntimeout = 5"))
    wait_for(lambda: len(active_jobs(flux)) == 2)
    time.sleep(5)
    flux("cancel", blocker)
    (test,) = passed(mtt.wait(running))
    assert "had to wait" in test.notes[0]


def test_a_job_that_never_starts_times_out_and_leaves_the_queue(mtt, flux, suite):
    blocker = fill_the_instance(flux)
    (test,) = mtt.run(suite(MODULE, "np = 1\ntimeout = 4", top="flux_job_wait = 0.5\nkill_grace = 0.5")).tests
    assert (test.status, test.cause, active_jobs(flux)) == ("timeout", "launch_refused", [blocker])


def test_a_hung_job_is_traced_and_ended_and_no_other_is(mtt, flux, suite, require):
    require("gdb")
    bystander = flux("submit", "sleep", "600")
    program = STUBBORN.replace("env -i ", "")
    top = "docommand_timeout_backtrace_program = gdb\nkill_grace = 0"
    (test,) = mtt.run(suite(MODULE, "np = 2\nnodes = 1\ntimeout = 4", program, top=top)).tests
    assert (test.status, list(test.hosts.values())) == ("timeout", [2])
    assert active_jobs(flux) == [bystander]
    traced = re.findall(r"process (\d+) \(sleep\)", Path(test.log).read_text())
    assert sorted(map(int, traced)) == sorted(arrivals(mtt))


@pytest.mark.parametrize("details", [MODULE, EXEC])
@pytest.mark.parametrize("signum", [signal.SIGINT, signal.SIGKILL])
def test_no_job_outlives_mttpy(mtt, flux, suite, details, signum):
    """Two tests run, and the third waits for a node that another job holds."""
    bystander = flux("submit", "--nodes=2", "--wait-event=start", "sleep", "600")
    running = mtt.start(suite(details, "np = 2\nargv = &step(1, 3)", STUBBORN, top="kill_grace = 0.2"), "-j", "auto")
    wait_for(lambda: len(active_jobs(flux)) == 4 and len(arrivals(mtt)) == 4, seconds=60)
    running.send_signal(signum)
    mtt.wait(running)
    if signum == signal.SIGKILL:
        wait_for(lambda: len(active_jobs(flux)) == 1)
    assert active_jobs(flux) == [bystander]
    assert not processes_in(mtt.folder)


def test_a_job_that_a_test_leaves_behind_is_ended_with_the_test(mtt, flux):
    mtt.write("leave", "#!/bin/sh\nflux submit sleep 600\n")
    mtt.write("look", '#!/bin/sh\ntest -z "$(flux jobs --no-header)"\n')
    ran = mtt.run("[Test run: suite]\nsimple_all:tests = leave look\nnp = 1\n")
    assert [test.name for test in passed(ran)] == ["leave", "look"]


def test_a_run_in_a_batch_job_has_its_queue_as_partition(mtt, start_flux):
    config = mtt.write("queues.toml", '[queues.night]\n[policy.jobspec.defaults.system]\nqueue = "night"\n')
    mtt.env["FLUX_URI"] = start_flux("--test-size=1", f"--config-path={config}")
    subprocess.run(["flux", "queue", "start", "--all"], env=mtt.env, check=True)
    path = mtt.write("test.ini", "[Test run: suite]\nsimple_all:tests = /bin/true\nnp = 1\n")
    ran = mtt.command("submit", "-f", path, "-s", mtt.scratch, "--wait")
    assert (ran.status, ran.view.info.partition) == (0, "night")


def test_the_shipped_ini_runs_with_one_override(mtt, flux, require):
    require("oshcc", "ucx_info")
    path = Path(__file__).parents[4] / "ini/mtt_ucx_oshmem.ini"
    tests = passed(mtt.run(path, "wrapper=flux", "-k", "locks and heap=mmap", env={"UCX_NET_DEVICES": "lo"}))
    assert sorted(len(test.hosts) for test in tests) == [1, 2]
    assert all(test.command.startswith("flux run ") for test in tests)
