"""mttpy as a guest in another program."""

import gc
import os
import signal
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import psutil
import pytest

from mttpy import engine
from mttpy.api import ConfigError

# Each run waits for the other to be in the middle of its own.
MEETING = """
[MTT]
plugin_files = site.py
setenv = FROM_INI @me@
me =
api_token = token-of-@me@
[Step: meet]
timeout = 30
command = <<EOT
touch "$MEETING/$FROM_INI"
until [ -e "$MEETING/one" ] && [ -e "$MEETING/two" ]; do sleep 0.01; done
echo "$FROM_INI $FROM_OPTIONS &whose() token-of-one token-of-two"
EOT
"""
BUSY = """
[MTT]
jobs = 2
kill_grace = 0.1
cache = cache
[Test get: x]
module = Noop
[Test build: x]
test_get = x
module = Shell
shell_build_command = setsid sleep 600 >/dev/null 2>\\&1 \\&
[Test run: x]
test_build = x
simple_a:tests = sleep
np = 1
argv = &enumerate(0, 600, nonsense)
timeout = 0.5
[Reporter: html]
module = HTMLReport
"""


def options(mtt, **changes):
    return engine.Options(**{"scratch": mtt.scratch, "cwd": mtt.folder, "env": mtt.env, **changes})


def process_state():
    gc.collect()
    return {
        "descriptors": sorted(os.listdir("/proc/self/fd")),
        "threads": set(threading.enumerate()),
        "children": {child.pid for child in psutil.Process().children(recursive=True)},
        "handlers": [signal.getsignal(each) for each in sorted(signal.valid_signals())],
        "surroundings": (os.getcwd(), dict(os.environ), list(sys.path), sys.getrecursionlimit()),
    }


def test_two_runs_at_once_keep_their_own_environment_plugins_and_secrets(mtt):
    def run(me):
        mtt.write(f"{me}.d/site.py", f"from mttpy.api import funclet\n@funclet()\ndef whose(): return 'plugin-{me}'")
        mtt.write(f"{me}.d/test.ini", MEETING)
        env = {**mtt.env, "MEETING": str(mtt.folder), "FROM_OPTIONS": me.upper()}
        finished = engine.run("test.ini", engine.Options([f"me={me}"], cwd=mtt.folder / f"{me}.d", env=env))
        (result,) = finished.run.results
        assert engine.results(mtt.folder / f"{me}.d" / "mtt-scratch").results == [result]
        return Path(result.log).read_text().split()

    with ThreadPoolExecutor() as pool:
        one, two = pool.map(run, ["one", "two"])
    assert one == ["one", "ONE", "plugin-one", "***", "token-of-two"]
    assert two == ["two", "TWO", "plugin-two", "token-of-one", "***"]


def test_stopping_one_run_leaves_the_other_and_a_scratch_serves_one_at_a_time(mtt):
    ini = mtt.write("test.ini", f"[Step: wait]\ncommand = until [ -e {mtt.folder}/go ]; do sleep 0.01; done\n")
    begun, stop = threading.Semaphore(0), engine.Stop()

    class Begun(engine.Listener):
        def started(self, result, show_output):
            begun.release()

    with ThreadPoolExecutor() as pool:
        try:
            stopped = pool.submit(engine.run, ini, options(mtt, scratch="a"), Begun(), stop)
            other = pool.submit(engine.run, ini, options(mtt, scratch="b"), Begun())
            assert begun.acquire(timeout=30) and begun.acquire(timeout=30)
            with pytest.raises(Exception, match=str(os.getpid())):
                engine.run(ini, options(mtt, scratch="b"))
            stop.request("enough", now=True)
            assert stopped.result(30).run.counts() == {"cancelled": 1}
        finally:
            mtt.write("go", "")
    assert (other.result().exit_status, other.result().run.counts()) == (0, {"pass": 1})


def test_nothing_is_left_behind_and_the_hosts_children_are_left_alone(mtt):
    ini = mtt.write("test.ini", BUSY)
    with subprocess.Popen(["cat"], stdin=subprocess.PIPE) as living, subprocess.Popen(["sh", "-c", "exit 7"]) as ended:
        os.waitid(os.P_PID, ended.pid, os.WEXITED | os.WNOWAIT)
        before = process_state()
        assert engine.load(ini, options(mtt))["Test run: x"]["np"] == "1"
        assert len(engine.plan(ini, options(mtt))) == 3
        assert not mtt.scratch.exists()
        with pytest.raises(ConfigError, match="timeout"):
            engine.run(ini, options(mtt, overrides=["timeout=soon"]))
        finished = engine.run(ini, options(mtt))
        assert finished.run.counts() == {"pass": 3, "fail": 1, "timeout": 1}
        for thread in set(threading.enumerate()) - before["threads"]:
            thread.join(1)  # one that has done its work may not have gone yet
        assert process_state() == before
        assert (living.poll(), ended.wait()) == (None, 7)


def test_a_host_that_ignores_sigchld_still_gets_true_verdicts(mtt):
    mtt.write("test.ini", "[Test run: x]\nsimple_a:tests = true false\nnp = 1\n")
    program = """
import signal
from mttpy import engine
signal.signal(signal.SIGCHLD, signal.SIG_IGN)
print([result.status for result in engine.run("test.ini").run.results])
"""
    done = subprocess.run([sys.executable, "-c", program], cwd=mtt.folder, capture_output=True, text=True, timeout=60)
    assert (done.stdout, done.stderr) == ("['pass', 'fail']\n", "")


def test_a_listener_that_raises_loses_no_result(mtt):
    class Careless(engine.Listener):
        def finished(self, result):
            raise KeyError(result.name)

    ini = mtt.write("test.ini", "[Test run: x]\nsimple_a:tests = true false\nnp = 1\n")
    finished = engine.run(ini, options(mtt), Careless())
    assert [(result.name, result.status) for result in finished.run.results] == [("true", "pass"), ("false", "fail")]


def test_a_mistyped_setting_is_refused(mtt):
    ini = mtt.write("test.ini", "[Step: x]\ncommand = true\n")
    with pytest.raises(ConfigError, match="did you mean 'jobs'"):
        engine.run(ini, options(mtt, settings={"job": 2}))
