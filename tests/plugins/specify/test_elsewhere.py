"""Programs that exist only where `exec` takes them."""

import os

import pytest

APPTAINER = os.environ.get("MTTPY_TEST_APPTAINER", "/usr") + "/bin/apptainer"
RUN = """
[Test run: r]
np = 1
simple_a:tests = /mnt/good /mnt/bad /mnt/absent
simple_b:tests = /mnt/must-fail /mnt/absent-and-must-fail
simple_b:pass = &ne(&test_wexitstatus(), 0)
"""
WANTED = {"good": "pass", "bad": "fail", "absent": "error", "must-fail": "pass", "absent-and-must-fail": "error"}


def statuses(mtt, command, **env):
    ran = mtt.run(f"[MPI Details: d]\nexec = {command}\n{RUN}", env=env)
    return {test.name: test.status for test in ran.tests}


@pytest.fixture
def programs(mtt):
    for name, status in {"good": 0, "bad": 1, "must-fail": 1}.items():
        mtt.write(f"inside/{name}", f"#!/bin/sh\nexit {status}\n")
    return mtt.folder / "inside"


def test_exec_that_enters_a_container(mtt, programs, require):
    require("bwrap")
    assert statuses(mtt, f"@enter@ &test_executable()\nenter = bwrap --dev-bind / / --bind {programs} /mnt") == WANTED


def test_apptainer(mtt, programs, require, require_root):
    require(APPTAINER)
    folders = [folder for folder in ("/usr", "/bin", "/lib", "/lib64") if os.path.exists(folder)]
    image = mtt.folder / "image"
    for folder in (*folders, "/mnt", "/etc", "/tmp", "/proc", "/dev", "/sys"):
        os.makedirs(f"{image}{folder}")
    binds = ",".join([*folders, f"{programs}:/mnt"])
    command = f"{APPTAINER} exec --no-home --no-privs --pwd / --bind {binds} {image} &test_executable()"
    assert statuses(mtt, command, APPTAINER_CONFIGDIR=str(mtt.folder / "apptainer")) == WANTED


def test_a_sites_own_script_needs_the_variable(mtt, programs, require):
    require("bwrap")
    enter = mtt.write("enter", f'#!/bin/sh\nexec bwrap --dev-bind / / --bind {programs} /mnt "$@"\n')
    assert statuses(mtt, f"{enter} &test_executable()", MTT_CONTAINER_MODE="1") == WANTED
    assert set(statuses(mtt, f"{enter} &test_executable()").values()) == {"error"}


def test_the_mpi_may_be_in_the_container_too(mtt):
    text = """
        [MPI get: m]
        module = AlreadyInstalled
        alreadyinstalled_dir = /opt/in-image/mpi
        alreadyinstalled_version = 5.0
        [MPI install: m]
        mpi_get = m
        module = Analyze::OMPI
        [MPI Details: d]
        exec = echo &test_prefix()/bin/launch &test_executable()
        [Test run: r]
        np = 1
        simple_a:tests = /opt/in-image/test
    """
    ran = mtt.run(text, env={"MTT_CONTAINER_MODE": "1"})
    assert (ran.status, ran.result("test").command) == (0, "echo /opt/in-image/mpi/bin/launch /opt/in-image/test")
    assert mtt.run(text).result("m", "mpi_get").status == "error"


def test_a_container_tool_elsewhere_in_the_script_changes_nothing(mtt):
    script = "<<E\necho docker ps\necho &test_executable() ssh\nE"
    assert set(statuses(mtt, script).values()) == {"error"}
