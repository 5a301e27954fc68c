import contextlib
import itertools
import os
import shutil
import subprocess
from pathlib import Path

import pytest

pytest_plugins = ["mttpy.testing", "pytester"]

SANDBOX = Path(__file__).parent / "tools" / "slurm-sandbox"


def pytest_configure(config):
    config.addinivalue_line("markers", "every_slurm: tools/test-slurms repeats it on other versions and kinds of node")


def _require(*programs):
    missing = [program for program in programs if not shutil.which(program)]
    if missing:
        _unavailable(f"needs {', '.join(missing)}")


def _unavailable(reason):
    (pytest.fail if os.environ.get("CI") else pytest.skip)(reason)


@pytest.fixture(scope="session")
def require():
    """`require("mpirun")` skips the test where a program is missing, and fails it in CI."""
    return _require


@pytest.fixture(scope="session")
def require_root():
    if os.geteuid():
        _unavailable("needs root")


@pytest.fixture(scope="session")
def slurm_sandbox(tmp_path_factory, require_root):
    """`with slurm_sandbox(nodes, cpus, EDIT=...)` gives the variables that point at a real Slurm on loopback."""
    _require("slurmctld", "slurmd", "sbatch", "munged")
    worker = int(os.environ.get("PYTEST_XDIST_WORKER", "gw0").removeprefix("gw"))
    first_port = int(os.environ.get("MTTPY_TEST_SLURM_PORT", 20000 + os.getppid() % 15 * 800)) + worker * 200
    ports = itertools.count(first_port, 5)

    @contextlib.contextmanager
    def sandbox(nodes, cpus, **settings):
        folder = tmp_path_factory.mktemp("slurm")
        argv = [SANDBOX, "up", folder, str(nodes), str(cpus), str(next(ports))]
        try:
            subprocess.run(argv, env=os.environ | settings, check=True, stdout=subprocess.DEVNULL)
            yield {"SLURM_CONF": str(folder / "slurm.conf")}
        finally:
            subprocess.run([SANDBOX, "down", folder], check=True)

    return sandbox


@pytest.fixture(scope="session")
def slurm(slurm_sandbox):
    """4 nodes with 4 CPUs, which are hyperthreads if the tests run with SANDBOX_THREADS=2."""
    with slurm_sandbox(4, 4) as env:
        yield env
