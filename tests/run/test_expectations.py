from pathlib import Path

import pytest

from support import statuses, suite

FAILS_ONCE = "echo try >>tries; cat tries; [ $(wc -l <tries) -gt 1 ]"


@pytest.mark.parametrize("jobs", ["1", "auto"])
def test_a_failure_that_passes_on_a_retry_is_flaky_with_both_logs(mtt, jobs):
    ran = mtt.run(suite(mtt, flaky=FAILS_ONCE, good="true"), "--retries", "2", "-j", jobs)
    flaky = ran.result("flaky")
    assert (ran.status, flaky.status, len(ran.tests)) == (0, "flaky", 2)
    assert [Path(log).read_text() for log in (*flaky.attempts, flaky.log)] == ["try\n", "try\ntry\n"]


def test_a_lasting_failure_is_tried_as_often_as_asked(mtt):
    ran = mtt.run(suite(mtt, run="retries = 2", broken="false"))
    assert (ran.status, ran.result("broken").status, len(ran.result("broken").attempts)) == (1, "fail", 2)


def test_xfail(mtt):
    ran = mtt.run(
        suite(
            mtt, run='xfail = &if(&ne(&test_executable(), plain), "bug 12")', known="false", fixed="true", plain="true"
        )
    )
    assert (ran.status, statuses(ran.tests)) == (0, {"known": "xfail", "fixed": "xpass", "plain": "pass"})
    assert ran.result("known").reason == "bug 12 (exit status 1)"


def test_a_baseline_as_people_save_it(mtt):
    (mtt.folder / "known").write_bytes(
        b"\xef\xbb\xbfa = fail\r\n# caf\xe9\r\n\r\nb=FAIL # why\r\nc=Intermittent\r\nd=PASS\r\n"
    )
    ran = mtt.run(suite(mtt, run="baseline = known", a="false", b="true", c="true", d="false", e="false"))
    assert statuses(ran.tests) == {"a": "xfail", "b": "xpass", "c": "pass", "d": "fail", "e": "fail"}
    mtt.write("known", "a=FAIL\nb=FIAL\n")
    assert f"{mtt.folder}/known:2: expected NAME=STATE" in mtt.run(mtt.folder / "test.ini").out


@pytest.mark.parametrize(
    ("keys", "verdict", "later"),
    [
        ("", "failed", "skip"),
        ("unstable_above = 0", "unstable", "skip"),
        ("unstable_above = 2", "unstable", "pass"),
        ("unstable_above = 0\nfail_above = 1", "failed", "skip"),
    ],
)
def test_thresholds(mtt, keys, verdict, later):
    ran = mtt.run(
        suite(mtt, run=keys, a="false", b="false") + "[Step: later]\nneeds = Test run: suite\ncommand = true\n"
    )
    assert (ran.status, ran.view.verdict, ran.result("later").status) == (1, verdict, later)
