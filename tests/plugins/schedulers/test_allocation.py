import time

import pytest

from mttpy.api import Host
from mttpy_plugins.schedulers.slurm import allocation
from mttpy_plugins.schedulers.slurm.plugin import SlurmKeys, mtt_allocation

JOB = {"SLURM_JOBID": "12", "SLURM_NODELIST": "b[08-09],a", "SLURM_TASKS_PER_NODE": "4(x2),2"}

# The layout of `scontrol --details show job`; the sandbox has no GPUs.
DETAILS = """\
JobId=13 ArrayJobId=12 ArrayTaskId=1 JobName=other
     Nodes=a CPU_IDs=0-1 Mem=0 GRES=gpu:8(IDX:0-7)

JobId=12 ArrayJobId=12 ArrayTaskId=2 JobName=ours
   JOB_GRES=gpu:5
     Nodes=b[08-09] CPU_IDs=0-3 Mem=0 GRES=gpu:a100:1(IDX:0),gpu:1(IDX:3),nic:4
     Nodes=a CPU_IDs=0-1 Mem=0 GRES=gpu:1(IDX:2)
"""


@pytest.fixture
def describe(mtt, mtt_step):
    """The allocation and the warnings, with these scripts as Slurm's programs."""

    def describe(env, **programs):
        for name, body in programs.items():
            mtt.write(f"bin/{name}", f"#!/bin/sh\nPATH=/usr/bin:/bin\n{body}\n")
        warnings = []
        step = mtt_step(env={"PATH": str(mtt.folder / "bin"), **env}, warn=warnings.append)
        return mtt_allocation(step.scope, SlurmKeys()), warnings

    return describe


@pytest.mark.every_slurm
def test_a_real_job(allocate, mtt, mtt_step):
    job = allocate("-N2", "--ntasks-per-node=3", "--time=1-2:03")
    found = mtt_allocation(mtt_step().scope, SlurmKeys())
    assert (found.kind, found.job_id, [host.slots for host in found.hosts]) == ("SLURM", job, [3, 3])
    assert found.ends_at == pytest.approx(time.time() + 26 * 3600 + 180, abs=30)


def test_outside_slurm(describe):
    assert describe({}) == (None, [])


@pytest.mark.parametrize(("answer", "left"), [("13 9:00\n12 1:02:03", 3723), ("12 UNLIMITED", None), ("debug", None)])
def test_the_end_is_this_jobs_own(describe, answer, left):
    found, warnings = describe(JOB, squeue=f"echo '{answer}'")
    assert found.ends_at == (left and pytest.approx(time.time() + left, abs=30))
    assert warnings == []


@pytest.mark.parametrize("programs", [{}, {"squeue": "exit 1"}, {"squeue": "exec sleep 600"}])
def test_a_missing_failing_or_hanging_squeue(describe, monkeypatch, programs):
    monkeypatch.setattr(allocation, "_ANSWER_TIMEOUT", 0.3)
    found, (warning,) = describe(JOB, **programs)
    assert (found.hosts, found.ends_at) == ((Host("b08", 4), Host("b09", 4), Host("a", 2)), None)
    assert "squeue" in warning


def test_gpus(describe):
    found, _ = describe(JOB | {"SLURM_JOB_GPUS": "0,3"}, squeue="", scontrol=f"echo '{DETAILS}'")
    assert [host.gpus for host in found.hosts] == [2, 2, 1]
