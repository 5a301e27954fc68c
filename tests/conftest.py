import os
import shutil
import subprocess
from pathlib import Path

import pytest

pytest_plugins = ["mttpy.testing", "pytester"]

SANDBOX = Path(__file__).parent / "tools" / "slurm-sandbox"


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
def slurm(tmp_path_factory, require_root):
    """A real Slurm of 4 nodes with 4 CPUs on loopback. Gives the environment variables that point at it."""
    _require("slurmctld", "slurmd", "sbatch", "munged")
    folder = tmp_path_factory.mktemp("slurm")
    port = 20000 + os.getpid() % 1200 * 10
    try:
        subprocess.run([SANDBOX, "up", folder, "4", "4", str(port)], check=True, stdout=subprocess.DEVNULL)
        yield {"SLURM_CONF": str(folder / "slurm.conf")}
    finally:
        subprocess.run([SANDBOX, "down", folder], check=True)
