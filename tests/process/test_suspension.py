"""A scheduler suspends a job by stopping all of its processes."""

import contextlib
import time

import psutil

from support import statuses, suite, wait_for

LIMIT = 5
HELD = "touch began; until [ -e go ]; do sleep 0.05; done"


def suspended_run(mtt, ini):
    """The run is stopped for longer than its limits. Afterwards its test may end."""
    running = mtt.start(ini)
    wait_for(lambda: list(mtt.folder.rglob("began")))
    mttpy = psutil.Process(running.pid)
    job = [mttpy, *mttpy.children(recursive=True)]
    try:
        for process in job:
            with contextlib.suppress(psutil.NoSuchProcess):
                process.suspend()
        time.sleep(LIMIT + 2)
    finally:
        for process in job:
            with contextlib.suppress(psutil.NoSuchProcess):
                process.resume()
    time.sleep(0.3)  # a limit that had run out would strike now
    next(mtt.folder.rglob("began")).with_name("go").touch()
    return mtt.wait(running)


def test_no_limit_and_no_figure_counts_the_suspension(mtt):
    keys = f"""
timeout = {LIMIT}
section_timeout = {LIMIT}
max_silence = {LIMIT}
analyze_module = Regex
regex_pattern = took (?P<latency>\\d+)
perf_reference = latency <= {LIMIT}
"""
    ran = suspended_run(mtt, suite(mtt, run=keys, held=f"{HELD}; echo took $SECONDS"))
    result = ran.result("held")
    assert (result.status, result.duration < LIMIT, result.metrics[0].value > LIMIT) == ("pass", True, True), ran.out
    assert "its figures are not judged: the job was suspended while it ran" in result.notes


def test_a_service_gets_its_whole_time_to_be_ready(mtt):
    ini = f"""
[Service: slow]
command = {HELD}; echo ready; sleep 300
ready_output = ready
ready_timeout = {LIMIT}
[Step: client]
services = slow
command = true
"""
    assert statuses(suspended_run(mtt, ini).tests) == {"client": "pass"}


def test_a_test_that_hangs_still_times_out(mtt):
    result = suspended_run(mtt, suite(mtt, run=f"timeout = {LIMIT}", hung="touch began; sleep 300")).result("hung")
    assert (result.status, result.duration > LIMIT - 1) == ("timeout", True)
