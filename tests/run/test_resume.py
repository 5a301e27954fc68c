import json
import random
import signal
import time
from collections import Counter
from pathlib import Path

import psutil
import pytest

from mttpy import engine
from mttpy.store.journal import read_run
from mttpy.store.scratch import runs
from support import processes_in, stack, statuses, suite, take_lines, wait_for


def killed_halfway(mtt, *arguments, with_wardens=False):
    hang_once = "echo b >>ran; [ -e began ] || { setsid -f sleep 300; touch began; sleep 300; }"
    ini = suite(mtt, run="timeout = 0", a="echo a >>ran; false", b=hang_once, c="echo c >>ran")
    process = mtt.start(ini, *arguments)
    wait_for((mtt.folder / "began").exists)
    for warden in psutil.Process(process.pid).children() if with_wardens else ():
        process.send_signal(signal.SIGSTOP)
        warden.kill()
    process.kill()
    process.wait()
    return ini


def test_a_kill_loses_nothing_leaves_nothing_and_the_same_command_resumes(mtt):
    ini = killed_halfway(mtt)
    wait_for(lambda: not processes_in(mtt.folder))
    before = engine.results(mtt.scratch)
    assert (before.state, statuses(before.results)) == ("interrupted", {"a": "fail"})
    ran = mtt.run(ini)
    assert take_lines(mtt.folder / "ran") == ["a", "b", "b", "c"]
    assert (ran.status, ran.view.info.id) == (1, before.info.id)
    assert [(test.name, test.status) for test in ran.tests] == [("a", "fail"), ("b", "pass"), ("c", "pass")]


def test_a_resume_clears_what_outlived_the_wardens(mtt):
    ini = killed_halfway(mtt, with_wardens=True)
    assert processes_in(mtt.folder)
    assert "that a dead run had left" in mtt.run(ini).out
    assert not processes_in(mtt.folder)


@pytest.mark.parametrize("arguments", [["--force"], ["variable=changed"]])
def test_force_or_another_command_starts_afresh(mtt, arguments):
    mtt.run(killed_halfway(mtt), *arguments)
    assert take_lines(mtt.folder / "ran") == ["a", "b", "a", "b", "c"]
    assert len(list(runs(mtt.scratch))) == 2


def test_a_journal_cut_anywhere_by_a_power_loss_still_reads(mtt, tmp_path):
    whole = (mtt.run(suite(mtt, a="true", b="false")).view.folder / "journal-001.jsonl").read_bytes()
    header = whole.index(b'{"event":"stage"')
    for cut in range(header, len(whole)):
        (tmp_path / "journal-001.jsonl").write_bytes(whole[:cut] + b"\0" * 64)
        assert len(read_run(tmp_path).results) == sum(b'"result"' in line for line in whole[:cut].split(b"\n")[:-1])


def test_a_resume_with_new_source_keeps_no_stale_result(mtt):
    ini = stack(mtt, run="argv = &enumerate(first, second)\ntimeout = 0")
    mtt.write("suite/source", f"#!/bin/sh\n[ $1 = first ] || {{ touch {mtt.folder}/began; sleep 300; }}")
    process = mtt.start(ini)
    wait_for((mtt.folder / "began").exists)
    process.kill()
    mtt.wait(process)
    mtt.write("suite/source", "#!/bin/sh\nexit 1")
    assert [test.status for test in mtt.run(ini).tests] == ["fail", "fail"]


def test_a_half_done_build_is_not_reused(mtt):
    began = mtt.folder / "began"
    ini = stack(mtt, build=f"cp source program; [ -e {began} ] || {{ touch {began}; sleep 300; }}")
    process = mtt.start(ini)
    wait_for(began.exists)
    process.kill()
    mtt.wait(process)
    assert mtt.run(ini).status == 0
    assert take_lines(mtt.folder / "made") == ["install", "build", "build"]


def test_format_1_opens_whole():
    run = read_run(Path(__file__).parent / "journal-format-1")
    assert (run.state, run.verdict, run.info.ini) == ("finished", "failed", "/site/nightly.ini")
    assert run.counts() == {"pass": 6, "flaky": 1, "fail": 1, "timeout": 1, "skip": 1}
    flaky = next(result for result in run.results if result.status == "flaky")
    assert (flaky.params, flaky.np, flaky.mpi, len(flaky.attempts)) == ({"argv": "flaky"}, 1, "mpi", 1)
    assert Path(flaky.log).is_relative_to(run.folder)
    assert [(metric.name, metric.value) for result in run.results for metric in result.metrics] == [("latency", 1.5)]


def soak(mtt, kills, seed):
    """Kill runs at random moments, and resume them until each ends."""
    chance = random.Random(seed)
    mtt.write("mpi/bin/mpirun", '#!/bin/sh\nexec "$@"\n')
    mtt.write(
        "suite/source",
        f"""
        #!/bin/bash
        echo $1 >>{mtt.folder}/ran
        (( $1 % 7 )) || setsid -f sleep 300
        sleep 0.0$(( $1 % 4 )); (( $1 % 5 ))
        """,
    )
    ini = stack(mtt, run="argv = &step(1, 30)")
    done = 0
    while done < kills:
        jobs, finished = chance.choice(["1", "auto"]), {}
        mtt.write("suite/round", str(done))  # so that kills hit builds too
        while True:
            process = mtt.start(ini, "-j", jobs)
            time.sleep(chance.uniform(0, 0.7))
            process.kill()
            ran = mtt.wait(process)
            done += ran.status == -signal.SIGKILL
            wait_for(lambda: not processes_in(mtt.folder))
            started = take_lines(mtt.folder / "ran")
            assert not finished.keys() & started, "a finished test ran again"
            if not next(runs(mtt.scratch), None) or (ran.view.state == "finished" and not started and not finished):
                continue
            now = {test.argv: test for test in ran.tests}
            assert finished.items() <= now.items(), "a result was lost or changed"
            assert len(set(started) - now.keys()) <= ran.view.info.jobs, "more were lost than could be running"
            finished = now
            if ran.view.state == "finished":
                break
        assert {argv: test.status for argv, test in finished.items()} == {
            str(number): "pass" if number % 5 else "fail" for number in range(1, 31)
        }
        lines = [line for path in ran.view.folder.glob("journal-*.jsonl") for line in path.read_text().splitlines()]
        recorded = Counter(record["id"] for record in map(json.loads, lines) if record.get("phase") == "test_run")
        assert set(recorded.values()) == {1}


def test_short_soak(mtt):
    soak(mtt, kills=10, seed=1)


@pytest.mark.slow
def test_long_soak(mtt):
    soak(mtt, kills=250, seed=2)


def test_a_resume_keeps_no_result_of_a_program_that_has_changed(mtt):
    ini = killed_halfway(mtt)
    mtt.write("a", "#!/bin/sh\ntrue")
    assert statuses(mtt.run(ini).tests) == dict.fromkeys("abc", "pass")


def test_other_tuning_variables_make_another_run(mtt):
    mtt.run(killed_halfway(mtt), env={"UCX_TLS": "rc"})
    assert take_lines(mtt.folder / "ran") == ["a", "b", "a", "b", "c"]


def test_a_resume_makes_the_retry_that_was_due(mtt):
    ran = mtt.run(killed_halfway(mtt, "--retries", "1"), "--retries", "1")
    assert (sorted(take_lines(mtt.folder / "ran")), len(ran.result("a").attempts)) == (["a", "a", "b", "b", "c"], 1)


def test_a_kill_in_the_second_file_does_not_repeat_the_first(mtt):
    first = mtt.write("first.ini", f"[Step: first]\ncommand = echo first >>{mtt.folder}/ran; false\n")
    second = mtt.write("second.ini", suite(mtt, run="timeout = 0", b="[ -e began ] || { touch began; sleep 300; }"))
    process = mtt.start(first, "-f", second)
    wait_for((mtt.folder / "began").exists)
    process.kill()
    mtt.wait(process)
    ran = mtt.run(first, "-f", second)
    assert (ran.status, take_lines(mtt.folder / "ran"), statuses(ran.tests)) == (1, ["first"], {"b": "pass"})
    assert ran.out.endswith(f"Not all went well with {first}\n")
