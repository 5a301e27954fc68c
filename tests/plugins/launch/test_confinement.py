import os
import subprocess
from pathlib import Path

import pytest

from mttpy_plugins.launch import cores
from plugins.launch.ranks import cpus_of, ini, mpi_prefix, passed, ranks

EXEC = "exec = mpirun {} -np &test_np() &test_executable()"
CPUS = cores.cpus_by_core()


@pytest.fixture(autouse=True)
def two_cpus():
    if len(CPUS) < 2:
        pytest.skip("needs two CPUs")


@pytest.mark.parametrize(
    ("mpi", "details"),
    [
        ("system", EXEC.format("")),
        ("system", EXEC.format("--bind-to core --map-by node")),
        ("system", "module = Oshrun"),
        ("ompi5", EXEC.format("")),
        ("ompi5", EXEC.format("--bind-to core --map-by node")),
        ("ompi5", "module = Mpirun"),
        ("mpich", "module = Mpirun"),
    ],
)
def test_concurrent_tests_have_their_own_cores_and_session_folders(mtt, require, mpi, details):
    path = ini(mtt, details, "np = 1\nargv = &enumerate(a, b)", mpi_prefix(mpi, require))
    first, second = (ranks(test)[0] for test in passed(mtt.run(path, "-j", "2", env={"TOGETHER": "2"})))
    assert {first.cpus, second.cpus} == {str(CPUS[0]), str(CPUS[1])}
    if mpi != "mpich":
        folders = {Path(*Path(rank.session).parts[:4]) for rank in (first, second)}
        assert len(folders) == 2 and not any(folder.exists() for folder in folders)


def test_a_program_without_a_launcher_is_confined_too(mtt, require):
    require("mpirun")
    path = ini(mtt, "exec = ./&test_executable()", "np = 1\nargv = &enumerate(a, b)")
    tests = passed(mtt.run(path, "-j", "2", env={"TOGETHER": "2"}))
    assert {ranks(test)[0].cpus for test in tests} == {str(CPUS[0]), str(CPUS[1])}


@pytest.mark.parametrize("mpi", ["system", "ompi5"])
def test_the_slots_of_a_hostlist(mtt, require, mpi):
    top = "hostlist = localhost:2"
    path = ini(mtt, "module = Mpirun", "np = 1\nargv = &enumerate(a, b)", mpi_prefix(mpi, require), top=top)
    tests = passed(mtt.run(path, "-j", "auto", env={"TOGETHER": "2"}))
    assert len({ranks(test)[0].cpus for test in tests}) == 2


@pytest.mark.parametrize("jobs", ["1", "2"])
@pytest.mark.parametrize(
    ("mpi", "details", "run"),
    [
        ("system", EXEC.format(""), "cpus_per_rank = 2"),
        ("ompi5", "module = Mpirun", "simple_all:cpus_per_rank = 2"),
        ("system", EXEC.format("--map-by slot:PE=2 --bind-to core"), ""),
        ("ompi5", EXEC.format("--map-by slot:PE=2"), ""),
    ],
)
def test_a_threaded_rank_has_its_cpus(mtt, require, mpi, details, run, jobs):
    path = ini(mtt, details, f"np = 1\n{run}", mpi_prefix(mpi, require))
    (test,) = passed(mtt.run(path, "-j", jobs))
    assert len(cpus_of(ranks(test)[0])) >= 2


@pytest.mark.parametrize(("mpi", "option"), [("system", "--cpu-set 1 --bind-to core"), ("mpich", "-bind-to user:1")])
def test_a_binding_of_the_commands_own_is_kept_and_has_the_host_to_itself(mtt, require, mpi, option):
    path = ini(
        mtt, f"exec = mpirun {option} -np 1 ./where", "np = 1\nargv = &enumerate(a, b)", mpi_prefix(mpi, require)
    )
    first, second = sorted(passed(mtt.run(path, "-j", "2")), key=lambda test: test.started)
    assert first.started + first.duration <= second.started
    assert ranks(first)[0].cpus == ranks(second)[0].cpus != str(CPUS[0])


@pytest.mark.parametrize(("option", "each"), [("", 1), ("--bind-to none", 2)])
def test_unbound_ranks_have_the_whole_share(mtt, require, option, each):
    (test,) = passed(mtt.run(ini(mtt, EXEC.format(option), "np = 2", mpi_prefix("system", require)), "-j", "2"))
    assert [len(cpus_of(rank)) for rank in ranks(test)] == [each, each]


def test_cpus_per_rank_counts_in_the_default_np_and_must_fit(mtt):
    mtt.write("t", "#!/bin/sh\n")
    text = "[MTT]\nhostlist = a:5 b:3\n[Test run: r]\nsimple_all:tests = ./t\ncpus_per_rank = {}\n"
    assert [(test.np, test.status) for test in mtt.run(text.format(2)).tests] == [(3, "pass")]
    (test,) = mtt.run(text.format(6)).tests
    assert test.status == "error" and "cpus_per_rank = 6" in test.reason
    ran = mtt.run(text.format(0))
    assert ran.status == 2 and ":5" in ran.err and "1 or more" in ran.err


def test_slots_share_out_the_cpus():
    assert cores.cpus_of([1, 2], 4, [0, 4, 1, 5, 2, 6, 3, 7]) == (1, 5, 2, 6)
    assert cores.cpus_of([3], 4, [0, 1]) == ()
    assert cores.gpus_of([1], {"CUDA_VISIBLE_DEVICES": "4,6"}) == "6"


@pytest.mark.parametrize(
    ("shares", "local_rank", "slots", "gpus"),
    [
        ("n1:{total}:0::+n2:{total}:1:1:", "0", [1], "6"),
        (":{total}:0,1::", "1", [1], "4,6"),
        (":9999:1::", "0", range(len(CPUS)), "4,6"),
        ("n1:{total}:0::", "0", range(len(CPUS)), "4,6"),
    ],
)
def test_another_host_finds_the_same_cpus_as_this_one(shares, local_rank, slots, gpus):
    shares = shares.format(total=len(CPUS))
    env = {
        "PATH": os.environ["PATH"],
        "SLURMD_NODENAME": "n2",
        "CUDA_VISIBLE_DEVICES": "4,6",
        "OMPI_COMM_WORLD_LOCAL_RANK": local_rank,
        "OMPI_COMM_WORLD_LOCAL_SIZE": str(shares.count(",") + 1),
    }
    script = Path(cores.__file__).with_name("pin.sh")
    argv = ["sh", script, shares, "sh", "-c", "echo $CUDA_VISIBLE_DEVICES; taskset -p $$"]
    words = subprocess.run(argv, env=env, check=True, capture_output=True, text=True).stdout.split()
    assert (words[0], int(words[-1], 16)) == (gpus, sum(1 << CPUS[slot] for slot in slots))


def test_a_test_that_waits_for_a_larger_share_keeps_its_service_and_its_tries(mtt, require):
    run = "np = 1\nretries = 1\nservices = idle\n[Service: idle]\ncommand = sleep 600"
    path = ini(mtt, EXEC.format("--map-by slot:PE=2"), run, mpi_prefix("system", require))
    (test,) = passed(mtt.run(path, "-j", "2"))
    assert (len(cpus_of(ranks(test)[0])), test.attempts) == (2, ())
