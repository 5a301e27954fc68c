import signal
import sys
import time
from pathlib import Path

import psutil
import pytest

# Takes one client only, like ucx_perftest, and listens late.
SERVER = """
    import socket, sys, time
    time.sleep(0.3)
    client, _ = socket.create_server(("127.0.0.1", int(sys.argv[1]))).accept()
    sys.exit(client.recv(9) != b"hello")
"""


def lines(path):
    return Path(path).read_text().split()


def test_servers_get_ports_of_their_own_and_no_stray_connection(mtt):
    greet = mtt.write("greet", "#!/bin/bash\nfor at; do echo $at; printf hello >/dev/tcp/${at%:*}/${at#*:}; done")
    ran = mtt.run(f"""
        [Service: server]
        count = 2
        ports = port
        command = echo @instance@; {sys.executable} {mtt.write("server.py", SERVER)} @port@
        ready_port = @port@
        ends = exit
        [Step: t]
        services = server
        command = {greet} @server_endpoints@
        [Test run: argv]
        services = server
        specify_module = Simple
        simple_all:tests = {greet}
        np = 1
        argv = @server_endpoints@
    """)
    assert ran.status == 0 and len(ran.tests) == 2, ran.out
    result = ran.result("t")
    assert len(set(lines(result.log))) == 2
    assert [lines(result.files[f"server-{number}"]) for number in (0, 1)] == [["0"], ["1"]]


ENDINGS = {
    "command = sleep 99": ("pass", ""),
    "start = sleep 99 &\ncommand = sleep 99 &": ("pass", ""),
    "command = sleep 99\nrun_for = 0.5": ("pass", ""),
    "command = exit 3\nends = any": ("pass", ""),
    "command = echo bye\nrun_for = 9": ("fail", "s ended early: exit status 0: bye"),
    "command = sleep 0.3; exit 3\nends = exit": ("fail", "s failed: exit status 3"),
    "command = sleep 99\nends = exit\ntimeout = 0.2": ("timeout", "s still ran 0.2 s after the test"),
    "command = sleep 99\nready_output = up\nready_timeout = 0.2": ("timeout", "s did not print 'up' in 0.2 s"),
    "command = echo no; exit 4\nready_command = false": ("fail", "s ended before it was ready: exit status 4: no"),
    "command = echo up; exit 0\nready_output = up\nends = exit": ("pass", ""),
    "command = echo oops; sleep 99\nready_output = .\nforbidden_output = oo": ("fail", "s: forbidden output: oops"),
    "start = echo why; false": ("fail", "the start of s: exit status 1: why"),
    "stop = false": ("fail", "the stop of s: exit status 1"),
}


def test_endings(mtt):
    sections = (
        f"[Service: first{n}]\nstop = touch {mtt.folder}/stopped{n}\n[Service: {n}s]\n{keys}\n"
        f"[Step: t{n}]\nservices = first{n}, {n}s\ncommand = sleep 0.1\n"
        for n, keys in enumerate(ENDINGS)
    )
    ran = mtt.run("".join(sections))
    for n, (keys, (status, reason)) in enumerate(ENDINGS.items()):
        result = ran.result(f"t{n}")
        assert result.status == status and reason in result.reason.replace(f"{n}s", "s"), keys
        assert (mtt.folder / f"stopped{n}").exists()


def test_a_failed_client_does_not_wait_for_its_server(mtt):
    ran = mtt.run("""
        [Service: s]
        command = sleep 999
        ends = exit
        timeout = 999
        [Step: t]
        services = s
        command = exit 5
    """)
    assert ran.result("t").reason == "exit status 5"


def test_a_server_that_crashes_is_named_as_the_cause(mtt):
    ran = mtt.run("""
        [Service: s]
        command = echo out of memory; exit 9
        [Step: t]
        services = s
        command = while kill -0 @s_pid@; do sleep 0.05; done; sleep 0.1; exit 1
    """)
    assert ran.result("t").reason == "s ended early: exit status 9: out of memory"


def test_a_host_cannot_be_an_option(mtt):
    ran = mtt.run("[Service: s]\ncommand = true\nhosts = -V\n[Step: t]\nservices = s\n")
    assert ran.status and "test.ini:3: hosts = '-V': expected a host name" in ran.out + ran.err


@pytest.mark.parametrize("signum", [signal.SIGINT, signal.SIGTERM])
def test_teardown_runs_in_reverse_after_a_signal(mtt, signum):
    events = mtt.folder / "events"
    running = mtt.start(f"""
        [Service: outer]
        lifetime = run
        stop = echo outer >>{events}
        [Service: inner]
        command = sleep 99
        stop = echo inner >>{events}
        [Service: link]
        module = Faults
        off = echo off >>{events}
        on = echo on >>{events}
        initial_delay = 0
        downtime = 99
        [Step: t]
        services = outer, inner, link
        command = sleep 99
    """)
    while not (events.exists() and "off" in lines(events)):
        assert running.poll() is None
        time.sleep(0.02)
    running.send_signal(signum)
    ran = mtt.wait(running)
    assert (ran.status, ran.result("t").status) == (128 + signum, "cancelled")
    assert lines(events) == ["on", "off", "on", "inner", "outer"]


def test_a_resume_is_not_misled_by_the_killed_runs_log(mtt):
    ini = f"""
        [Service: s]
        start = echo ready
        command = sleep 0.3; touch up; echo ready; sleep 99
        ready_output = ready
        [Step: t]
        services = s
        command = test -e up && if mkdir {mtt.folder}/first; then sleep 99; fi
    """
    running = mtt.start(ini)
    while not (mtt.folder / "first").exists():
        assert running.poll() is None
        time.sleep(0.02)
    running.kill()
    mtt.wait(running)
    assert lines(mtt.run(ini).result("t").files["s"]) == ["ready"]


def test_a_service_that_lasts_across_steps(mtt):
    ran = mtt.run(f"""
        [Service: s]
        lifetime = run
        start = echo started >>{mtt.folder}/events
        command = exec sleep 99
        stop = echo stopped >>{mtt.folder}/events
        [Step: one]
        services = s
        [Step: two]
        needs = one
        command = kill -0 @s_pid@
        [Step: three]
        services = s
        command = kill @s_pid@; while kill -0 @s_pid@; do sleep 0.1; done; sleep 0.1
    """)
    assert [result.status for result in ran.tests[:3]] == ["pass", "pass", "fail"]
    assert "s ended early" in ran.result("three").reason
    assert lines(mtt.folder / "events") == ["started", "stopped"]
    assert not psutil.pid_exists(int(ran.result("one").variables["s_pid"]))


def test_fault_windows_and_an_injector_that_dies(mtt):
    ran = mtt.run("""
        [Service: link]
        module = Faults
        off = echo off >>events; @breaks@
        on = echo on >>events
        initial_delay = 0.1
        cycles = 2
        downtime = 0.2
        uptime = 0.1
        [Step: t]
        matrix = breaks
        breaks = &enumerate("true", "false")
        services = link
        count = &if(&eq("@breaks@", "true"), 5, 3)
        command = until [ $(wc -l <events) -ge @count@ ]; do sleep 0.05; done; sleep 0.3; cat events
        timeout = 20
    """)
    works, dies = ran.tests
    assert works.status == "pass" and lines(works.log) == ["on", "off", "on", "off", "on"]
    first, second = works.windows
    assert works.started + 0.1 <= first.start <= first.end - 0.2 <= second.start < works.started + works.duration
    assert dies.status == "fail" and "the fault injector died: `off` of link" in dies.reason
    assert lines(dies.log) == ["on", "off", "on"]


def test_a_service_that_never_gets_ready_is_stopped_at_once(mtt):
    ran = mtt.run(f"""
        [Service: deaf]
        command = echo $$ >{mtt.folder}/pid; exec sleep 77
        ready_output = never
        ready_timeout = 0.3
        [Step: client]
        services = deaf
        [Step: gone]
        command = test ! -e /proc/$(cat {mtt.folder}/pid)/stat
    """)
    assert [result.status for result in ran.tests] == ["timeout", "pass"]


def test_the_log_of_a_service_for_the_whole_run_is_judged(mtt):
    ran = mtt.run("""
        [Service: s]
        lifetime = run
        command = echo oops; exec sleep 77
        ready_output = .
        forbidden_output = oops
        [Step: t]
        services = s
    """)
    assert ran.status == 1 and "s: forbidden output: oops" in ran.out
