import contextlib
import subprocess

import pytest


@pytest.fixture
def ask(slurm, mtt):
    """Runs a Slurm program against the sandbox, at which `mtt` now points too."""
    mtt.env |= slurm
    yield lambda *argv: subprocess.run(argv, env=mtt.env, check=True, capture_output=True, text=True).stdout
    subprocess.run(["scancel", "--partition=debug"], env=mtt.env, check=True)


@pytest.fixture
def allocate(ask, mtt):
    """`allocate("-N2", ...)` puts `mtt` inside a new job, and gives the job's id."""
    with contextlib.ExitStack() as stack:

        def enter(*options):
            argv = ["salloc", "--quiet", *options, "sh", "-c", "env | grep ^SLURM_; echo; exec cat"]
            pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
            job = stack.enter_context(subprocess.Popen(argv, env=mtt.env, text=True, **pipes))
            mtt.env |= dict(line.strip().split("=", 1) for line in iter(job.stdout.readline, "\n"))
            return mtt.env["SLURM_JOB_ID"]

        yield enter
