import json
import os
import signal
import socket
import subprocess
import tarfile
import time
from pathlib import Path
from xml.etree import ElementTree

import pytest
from aiosmtpd.controller import Controller

from support import debian_repository

IO_DEMO, MATRIX, LIBFABRIC = map(Path, ("ucx_io_demo.ini", "ucx_matrix.ini", "libfabric.ini"))


def ip(*words):
    return json.loads(subprocess.check_output(["ip", "-json", *words]) or "[]")


@pytest.fixture
def namespaces(mtt, require, require_root):
    """Gives those of this test's run that exist now."""
    require("io_demo", "ip")
    stem = mtt.command("-f", IO_DEMO, "-s", mtt.scratch, "--get-value", "Link,ns").out.strip()
    assert stem.startswith("mttpy-")
    return lambda: sorted(each["name"] for each in ip("netns", "list") if each["name"].startswith(stem))


def test_io_demo_recovers_from_a_flap(mtt, namespaces):
    ran = mtt.run(IO_DEMO, "duration=9 initial_delay=2 downtime=1 uptime=5 clients=2")
    assert ran.status == 0, ran.out
    result = ran.result("io_demo")
    (window,) = result.windows
    for client in ("client-0", "client-1"):
        times = [result.started + metric.time for metric in result.metrics if metric.name == f"{client} read"]
        assert max(times) > window.end
        assert not [time for time in times if window.start + 0.5 < time < window.end]
    assert not namespaces()


def test_io_demo_fails_when_the_link_stays_down(mtt, namespaces):
    ran = mtt.run(IO_DEMO, "duration=6 initial_delay=2.5 downtime=999")
    result = ran.result("io_demo")
    assert (ran.status, result.status) == (1, "fail") and "traffic never resumed" in result.reason
    assert "exit with status 'run-time exceeded'" in Path(result.log).read_text()
    assert not namespaces()


def test_ctrl_c_restores_the_link_and_leaves_no_namespace(mtt, namespaces):
    running = mtt.start(IO_DEMO, "duration=300 initial_delay=1 downtime=200")
    while not (len(names := namespaces()) == 2 and list(mtt.scratch.glob("runs/*/logs/*/*.client.0.log"))):
        assert running.poll() is None
        time.sleep(0.05)
    # An open namespace outlives its name, so that its link can be looked at afterwards.
    with open(f"/run/netns/{names[0]}"), open(f"/run/netns/{names[1]}") as server:

        def link_flags():
            enter = f"--net=/proc/{os.getpid()}/fd/{server.fileno()}"
            return json.loads(subprocess.check_output(["nsenter", enter, "ip", "-json", "link", "show", "veth0"]))[0][
                "flags"
            ]

        while "UP" in link_flags():
            assert running.poll() is None
            time.sleep(0.05)
        running.send_signal(signal.SIGINT)
        ran = mtt.wait(running)
        assert "UP" in link_flags()
    assert (ran.status, ran.result("io_demo").status) == (130, "cancelled")
    assert not namespaces()


def test_ucx_matrix(mtt, require):
    require("bwrap", "modulecmd", "ucx_info", "ucx_perftest")
    ran = mtt.run(MATRIX, "iterations=20")
    assert ran.status == 0, ran.out
    cells = [result for result in ran.tests if result.params]
    assert len(cells) == 16
    for cell in cells:
        if "cuda" in cell.params["environment"]:
            assert cell.status == "pass" or (cell.status, cell.reason) == ("skip", "requires a GPU for CUDA")
        elif cell.name == "ucx_perftest":
            assert {metric.size for metric in cell.metrics} == {8, 1024, 65536}
        else:
            assert ("sysv/memory" in Path(cell.log).read_text()) == (cell.params["environment"] == "ucx-sysv")
    with tarfile.open(ran.result("build").files["artifacts"]) as tree:
        assert "bin/ucx_perftest" in tree.getnames()


class Inbox(list):
    async def handle_DATA(self, server, session, envelope):
        self.append(envelope)
        return "250 OK"


def test_libfabric_publishes_on_success_and_mails_on_change(mtt, require):
    require("bats", "fi_info", "fi_pingpong", "readelf")
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    server = Controller(inbox := Inbox(), hostname="127.0.0.1", port=port)
    server.start()
    mail = f"email=list@example.org smtp_host=127.0.0.1 smtp_port={port} smtp_tls=no"
    tags = mtt.scratch / "published/tags"
    try:
        ran = mtt.run(LIBFABRIC, mail, "branch=topic")
        assert ran.status == 0 and ran.result("publish").status == "skip", ran.out
        assert ran.result("the verbs provider finds a device").status in ("xfail", "pass")
        assert all(result.metrics for result in ran.tests if result.name == "pingpong")
        assert Path(ran.result("smoke").files["artifacts"]).exists()
        cases = ElementTree.parse(mtt.scratch / "report.xml").iter("testcase")
        assert sum("simple.smoketests" in case.get("classname") for case in cases) == 6

        mtt.run(LIBFABRIC, mail, "branch=main")  # another set-up, whose first run is news
        before = len(inbox)
        ran = mtt.run(LIBFABRIC, mail, "branch=main")
        assert (tags / "nightly").resolve() == tags.parent / ran.result("version").variables["version"]
        assert len(inbox) == before

        suite = mtt.write("data/smoke.bats", '@test "broken" { false; }\n')
        mtt.write("data/baseline.txt", "")
        ran = mtt.run(LIBFABRIC, mail, f"tag=v1 data={suite.parent}")
        assert (ran.view.verdict, ran.result("publish").status) == ("unstable", "skip")
        assert os.listdir(tags) == ["nightly"]
        assert len(inbox) == before + 1 and b"text/html" in inbox[-1].content
    finally:
        server.stop()


@pytest.mark.slow
def test_libfabric_from_source(mtt, require, require_root):
    require("apt-get", "dpkg-source", "autoreconf", "libtoolize", "unshare")
    source = debian_repository(mtt.folder / "libfabric.git", "libfabric")
    subprocess.run(["git", "-C", source, "tag", "v9.9"], check=True)
    # It has the name of a fabtest, and so shows whether runfabtests.sh can reach beyond its namespace.
    (mtt.folder / "fi_bystander").symlink_to("/bin/sleep")
    with subprocess.Popen([mtt.folder / "fi_bystander", "3600"]) as bystander:
        ran = mtt.wait(mtt.start(LIBFABRIC, f"source={source} tag=v9.9", env={"CFLAGS": "-O0"}), timeout=1800)
        survived = bystander.poll() is None
        bystander.kill()
    assert ran.status == 0 and survived, ran.out
    fabtests = [result for result in ran.tests if result.name == 'fi_eq_test -p "tcp"']
    assert sorted((result.params["variant"], result.status) for result in fabtests) == [
        ("dlopen", "pass"),
        ("linked", "pass"),
    ]
    published = mtt.scratch / "published/tags/v9.9"
    assert os.readlink(published) == "../v9.9"
    assert (published / "lib/libfabric.so").exists() and not list(published.glob("lib/libfabric/*rxm*"))
