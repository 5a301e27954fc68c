"""What needs no Flux."""

import pytest

from mttpy.api import Host, Job, JobState, MttError, Need
from mttpy_plugins.schedulers.flux.allocation import hosts_in
from mttpy_plugins.schedulers.flux.batch import state_from
from mttpy_plugins.schedulers.flux.run import resources

INI = "[MPI Details: d]\nmodule = Flux\n[Test run: suite]\nmpi_details = d\nsimple_all:tests = /bin/true\nnp = 2\n"
HOSTS = (Host("a", 4), Host("b", 4, gpus=2), Host("c", 4, gpus=2))


def options(np, hosts=HOSTS, **need):
    job = Job(id="", section="", name="", executable="", np=np, argv="", need=Need(slots=np, **need))
    return " ".join(resources(job, hosts))


def test_a_resource_set_names_its_hosts_in_the_order_of_their_ranks():
    groups = [
        {"rank": "0,5", "children": {"core": "0-3,8"}},
        {"rank": "2-3", "children": {"core": "7", "gpu": "0-1"}},
    ]
    found = hosts_in({"execution": {"R_lite": groups, "nodelist": ["n[09-10]", "b,n09"]}})
    assert found == (Host("n09", 5), Host("n10", 1, gpus=2), Host("b", 1, gpus=2), Host("n09+5", 5))


@pytest.mark.parametrize(
    ("np", "need", "expected"),
    [
        (1, {}, "--nodes=1 --ntasks=1"),
        (5, {}, "--nodes=2 --ntasks=5"),
        (3, {"nodes": 3}, "--nodes=3 --ntasks=3"),
        (5, {"ranks_per_node": 2}, "--nodes=3 --ntasks=5"),
        (2, {"whole_nodes": True}, "--nodes=1 --exclusive --ntasks=2"),
        (2, {"gpus": 1}, "--nodes=1 --tasks-per-node=2 --gpus-per-node=1 --cores=2"),
        (3, {"cpus_per_rank": 2}, "--nodes=2 --ntasks=3 --cores-per-task=2"),
        (2, {"cpus_per_rank": 2, "gpus": 1}, "--nodes=1 --tasks-per-node=2 --gpus-per-node=1 --cores=4"),
        (14, {}, "--nodes=2 --exclusive --tasks-per-node=7"),
        (6, {"nodes": 1}, "--nodes=1 --exclusive --tasks-per-node=6"),
        (5, {"hosts": (Host("a", 4), Host("b", 1))}, "--ntasks=5"),
        (99, {"hosts": ()}, "--ntasks=99"),
    ],
)
def test_the_shape_of_a_job(np, need, expected):
    assert options(np, **need) == expected


@pytest.mark.parametrize(("np", "need"), [(4, {"ranks_per_node": 3}), (9, {"nodes": 2}), (3, {"nodes": 2, "gpus": 1})])
def test_a_layout_that_flux_cannot_give_is_not_replaced_by_another(np, need):
    with pytest.raises(MttError, match="Flux"):
        options(np, **need)


@pytest.mark.parametrize(
    ("job", "expected"),
    [
        ({"state": "RUN"}, JobState("queued")),
        ({"state": "SCHED", "urgency": 0}, JobState("queued", description="pending (held)")),
        ({"result": "COMPLETED", "t_run": 1, "returncode": 0}, JobState("exited")),
        ({"result": "FAILED", "t_run": 1, "returncode": 3}, JobState("exited", 3)),
        ({"result": "FAILED", "t_run": 1, "returncode": -9}, JobState("aborted", 137, "FAILED")),
        (
            {"result": "TIMEOUT", "t_run": 1, "returncode": 0, "exception": {"occurred": True, "severity": 0}},
            JobState("aborted", 0, "TIMEOUT"),
        ),
        (
            {"result": "FAILED", "returncode": 1, "exception": {"occurred": True, "severity": 0, "note": "too big"}},
            JobState("aborted", 0, "FAILED (too big)"),
        ),
    ],
)
def test_the_state_of_a_batch_job(job, expected):
    assert state_from({"state": "INACTIVE", **job}) == expected


def test_the_batch_scripts(mtt):
    words = ("--scheduler=flux", "-N2", "-q", "debug", "-t", "1h", "--flux=--setattr=note=a b", "--shards=2")
    ran = mtt.command("submit", "-f", mtt.write("night.ini", INI), "-s", mtt.scratch, *words, "--dry-run")
    assert ran.status == 0, ran.err
    for option in ("--nodes=2", "--queue=debug", "--time-limit=1h", "'--setattr=note=a b'"):
        assert ran.out.count(f"\n# flux: {option}\n") == 3
    assert '--shard "$MTTPY_FLUX_TASK/2"' in ran.out


def test_outside_an_instance_the_launcher_says_how_to_get_one(mtt):
    (test,) = mtt.run(INI).tests
    assert (test.status, "mttpy submit" in test.reason) == ("error", True)


def test_an_instance_that_does_not_answer_stops_the_run(mtt):
    ran = mtt.run(INI.replace("Flux", "Direct"), env={"FLUX_URI": f"local://{mtt.folder}/gone"})
    assert ran.status != 0 and "FLUX_URI is local://" in ran.out + ran.err
    assert "pass" not in {test.status for test in ran.tests}
