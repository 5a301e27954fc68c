"""An INI whose tests make each rank say where it is."""

import os
import re
from pathlib import Path
from typing import NamedTuple

AS_ROOT = {"OMPI_ALLOW_RUN_AS_ROOT": "1", "OMPI_ALLOW_RUN_AS_ROOT_CONFIRM": "1"}
LOOPBACK = {"UCX_NET_DEVICES": "lo", "OMPI_MCA_oob_tcp_if_include": "lo", "OMPI_MCA_btl_tcp_if_include": "lo"}

# For a program that is no MPI's. Debian unstable's Slurm has no PMIx.
SRUN_MODULE = "module = Srun\nsrun_mpi = none"

# It stays until as many ranks as $TOGETHER have arrived, which proves that they ran at the same time.
WHERE = """\
#!/bin/sh
cpus=$(sed -n 's/^Cpus_allowed_list:.//p' /proc/self/status)
echo "rank|$SLURMD_NODENAME|$cpus|$OMPI_FILE_LOCATION|$CUDA_VISIBLE_DEVICES|$COLOUR|$OMPI_MCA_mpi_yield_when_idle|$*"
touch "$ARRIVALS/$$"
until [ "$(ls "$ARRIVALS" | wc -l)" -ge "${TOGETHER:-1}" ]; do sleep 0.05; done
"""


class Rank(NamedTuple):
    node: str
    cpus: str
    session: str
    gpus: str
    colour: str
    yields: str
    arguments: str


def mpi_prefix(name, require):
    """`system` is the Open MPI on PATH; the others are named by MTTPY_TEST_OMPI5 and MTTPY_TEST_MPICH."""
    prefix = "" if name == "system" else os.environ.get(f"MTTPY_TEST_{name.upper()}", f"$MTTPY_TEST_{name.upper()}")
    require(f"{prefix}/bin/mpirun" if prefix else "mpirun")
    return prefix


def ini(mtt, details, run="", prefix="", program=WHERE, top=""):
    mtt.write("suite/where", program)
    (mtt.folder / "arrivals").mkdir(exist_ok=True)
    mtt.env |= AS_ROOT | LOOPBACK | {"ARRIVALS": str(mtt.folder / "arrivals")}
    sections = {
        "MTT": top,
        "MPI get: mpi": f"module = AlreadyInstalled\nalreadyinstalled_dir = {prefix}\nmpi_details = launch",
        "MPI install: mpi": "module = Analyze::OMPI\nmpi_get = mpi",
        "MPI Details: launch": details,
        "Test get: suite": "module = Copytree\ncopytree_directory = suite",
        "Test build: suite": "module = Shell\ntest_get = suite\nshell_build_command = true",
        "Test run: suite": f"test_build = suite\nsimple_all:tests = where\n{run}",
    }
    return mtt.write("test.ini", "".join(f"[{name}]\n{keys}\n" for name, keys in sections.items()))


def ranks(result):
    lines = re.findall(r"^rank\|(.*)$", Path(result.log).read_text(), re.MULTILINE)
    return [Rank(*line.split("|")) for line in lines]


def cpus_of(rank):
    spans = [span.split("-") for span in rank.cpus.split(",")]
    return {cpu for span in spans for cpu in range(int(span[0]), int(span[-1]) + 1)}


def passed(ran):
    logs = "".join(Path(test.log).read_text() for test in ran.tests if test.log and Path(test.log).exists())
    assert ran.status == 0 and {test.status for test in ran.tests} == {"pass"}, ran.out + ran.err + logs
    return ran.tests
