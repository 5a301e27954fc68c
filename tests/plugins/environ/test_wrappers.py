import contextlib
import os
import signal
import subprocess
import tempfile
import time
from pathlib import Path

import psutil
import pytest

APPTAINER = os.environ.get("MTTPY_TEST_APPTAINER", "/usr") + "/bin"
SECRET = "hunter2-0123456789"


@pytest.fixture
def place(request, mtt, require):
    """An INI's start, with a `[Wrapper: there]` of the kind that the test asks for."""
    kind, get = request.param, request.getfixturevalue
    if kind == "ssh":
        keys = f"module = SSH\nhost = 127.0.0.1\nssh_command = {get('sshd')}"
    elif kind == "podman":
        keys = get("podman")[1]
    else:
        require({"apptainer": f"{APPTAINER}/apptainer", "bubblewrap": "bwrap"}[kind])
        mtt.env |= {"PATH": f"{mtt.env['PATH']}:{APPTAINER}", "APPTAINER_CONFIGDIR": str(mtt.folder / "apptainer")}
        keys = f"module = {kind}\nimage = {get('image')}"
    return f"[Wrapper: there]\n{keys}\n"


def output(ran, name):
    return Path(ran.result(name).log).read_text().strip()


def processes_with(word):
    found = []
    for process in psutil.process_iter():
        with contextlib.suppress(psutil.Error):
            found += [process] if any(word in argument for argument in process.cmdline()) else []
    return found


def wait_for(path):
    for _ in range(600):
        if path.exists():
            return
        time.sleep(0.05)
    raise AssertionError(f"{path} never came")


@pytest.mark.parametrize("place", ["bubblewrap", "apptainer", "podman"], indirect=True)
def test_modules_and_folders_that_exist_only_inside(mtt, place):
    mtt.write("data/file", "bound\n")
    ran = mtt.run(
        f"""{place}bind = {mtt.folder}/data:/inside/data:ro
[Wrapper: tool]
module = Modules
modules_path = /inside/modules
modules = tool
[Step: t]
wrappers = there, tool
wdir = /inside
setenv = ODD a'b "c" $(d) é
prepend_path = PATH /first
command = echo "$TOOL|$PWD|$ODD|${{PATH%%:*}}|$(head data/file)"; echo 2>/dev/null >data/new || exit 7
"""
    )
    assert output(ran, "t") == 'inside|/inside|a\'b "c" $(d) é|/first|bound'
    assert ran.result("t").exit_code == 7


@pytest.mark.parametrize("place", ["bubblewrap", "apptainer", "podman"], indirect=True)
def test_a_container_has_the_hosts_shared_memory(mtt, place):
    with tempfile.NamedTemporaryFile(dir="/dev/shm") as segment:
        assert mtt.run(f"{place}[Step: t]\nwrappers = there\ncommand = test -e {segment.name}\n").status == 0


@pytest.mark.parametrize("place", ["ssh", "bubblewrap", "apptainer", "podman"], indirect=True)
def test_a_stop_leaves_nothing_and_no_argument_shows_a_secret(mtt, place):
    nap = f"9{os.getpid()}.5"
    running = mtt.start(
        f"""{place}[Step: t]
wrappers = there
setenv = API_TOKEN &getenv(MY_TOKEN)
command = <<EOT
set -m
(trap '' TERM; exec sleep {nap}) &
trap 'echo >{mtt.scratch}/told' TERM
echo ${{#API_TOKEN}} >{mtt.scratch}/up
while :; do sleep 0.1; done
EOT
""",
        env={"MY_TOKEN": SECRET},
    )
    wait_for(mtt.scratch / "up")
    assert not processes_with(SECRET)
    assert len(processes_with(nap)) == 1
    running.send_signal(signal.SIGINT)
    assert mtt.wait(running).status == 130
    assert not processes_with(nap)
    assert (mtt.scratch / "up").read_text() == f"{len(SECRET)}\n"
    assert subprocess.run(["grep", "-rq", SECRET, mtt.scratch]).returncode == 1
    assert (mtt.scratch / "told").exists()
    if "Podman" in place:
        engine = place.split("engine_command = ")[1].split("\n")[0]
        assert not subprocess.check_output([*engine.split(), "ps", "--all", "--quiet"])


@pytest.mark.parametrize("place", ["ssh"], indirect=True)
def test_ssh_ends_daemons_after_a_pass_and_after_mttpy_is_killed(mtt, place):
    nap = f"8{os.getpid()}.5"
    running = mtt.start(
        f"""{place}[Step: passes]
wrappers = there
command = setsid sleep {nap}1 & test -n "$SSH_CONNECTION" && test -z "$ONLY_HERE"
[Step: hangs]
wrappers = there
command = setsid sleep {nap}2 & touch {mtt.scratch}/up; wait
""",
        env={"ONLY_HERE": "1"},
    )
    wait_for(mtt.scratch / "up")
    assert not processes_with(nap + "1")
    survivors = processes_with(nap + "2")
    running.kill()
    assert mtt.wait(running).result("passes").status == "pass"
    for _ in range(200):
        time.sleep(0.05 if processes_with(nap) else 0)
    assert survivors and not processes_with(nap)


@pytest.mark.parametrize("place", ["ssh"], indirect=True)
def test_ssh_to_a_host_without_the_scratch_and_into_a_container(mtt, place, image, require):
    require("bwrap")
    ran = mtt.run(f"""{place}[Wrapper: box]
module = Bubblewrap
image = {image}
[Step: stacked]
wrappers = there, box
command = test -d /inside && test -n "$SSH_CONNECTION"
[Wrapper: unshared]
include_section = Wrapper: there
ssh_command = sh -c 'for last; do :; done; exec bwrap --dev-bind / / --tmpfs {mtt.scratch} setsid -w sh -c "$last"' ssh
[Step: unshared]
wrappers = unshared
command = ! test -d {mtt.scratch}/runs
[Wrapper: refused]
include_section = Wrapper: there
host = nobody@127.0.0.1
[Step: refused]
wrappers = refused
command = true
""")
    assert [result.status for result in ran.tests] == ["pass", "pass", "fail"]
    assert "Permission denied" in output(ran, "refused")


def test_io_demo_on_chosen_hosts_with_a_sites_corrupter(mtt, sshd, require):
    require("io_demo", "ip")
    corrupter = mtt.write("corrupter", f'#!/bin/sh\necho "$1" >>{mtt.folder}/calls\n[ "$1" = reset=yes ] || sleep 99\n')
    ran = mtt.run(
        Path("ucx_io_demo.ini"),
        *("server_hosts=127.0.0.1,127.0.0.2", "client_hosts=127.0.0.2", "servers=2", "interface=lo"),
        # A client that runs out of time leaves with requests in flight, which now and then aborts UCX's server.
        # One that counts them waits for every answer first.
        *("duration=300", "iodemo_args='-i 4000'"),
        *(f"corrupter={corrupter}", f'ssh_command="{sshd}"'),
    )
    assert ran.status == 0, ran.out
    result = ran.result("io_demo")
    assert Path(result.files["client"]).read_text().count("Connected to server") == 2
    assert "Client exit with status 'OK'" in Path(result.files["client"]).read_text()
    assert {"server-0", "server-1"} < result.files.keys()
    assert (mtt.folder / "calls").read_text().split() == ["reset=yes", "initial_delay=3", "reset=yes"]
