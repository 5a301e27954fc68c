"""A history that release 1.0.0 wrote must open in every later release. Never write the fixture anew."""

import shutil
from pathlib import Path

import pytest

from mttpy.analysis.setup import Setup
from mttpy.api import Metric, Past
from mttpy.store.history import History

FOLDER = Path(__file__).with_name("history-format-1")
FIRST, SECOND, THIRD = "20270102-155326-083300", "20270102-155327-213941", "20270102-155328-331371"
GET = "efde7adb46e2"
LATENCY = "253651f31477"
FALSE = "568eeda8ec53"  # only in the second run


@pytest.fixture
def runs():
    return History(FOLDER).runs("/site/nightly.ini")


def test_the_heads(runs):
    assert [(run.info.id, run.verdict, run.counts) for run in runs] == [
        (FIRST, "passed", {"pass": 6}),
        (SECOND, "failed", {"pass": 5, "fail": 1}),
        (THIRD, "passed", {"pass": 5}),
    ]
    info = runs[1].info
    assert (info.version, info.user, info.hosts) == ("1.0.0", "tester", {"n1": 2})
    assert list(info.overrides) == ["put:program=/bin/false"]
    assert info.config["Test run: put"]["program"] == "/bin/false"
    get = runs[1].products[GET]
    assert (get["section"], get["phase"], get["label"]) == ("Test get: suite", "test_get", "[Test get: suite]")
    assert get["info"]["commit"] == "556f852447bffcf78ff596101e85405f4d636f1a"


def test_the_results_of_a_run(runs):
    run = runs[1]
    assert [(each, run.status(each), run.past(each).duration, run.label(each)) for each in run.index] == [
        ("1ba24023dc00", "pass", 0.001, "[Test run: checks] true np=2"),
        (LATENCY, "pass", 0.001, "[Test run: latency] echo 8 1.5 np=1"),
        (FALSE, "fail", 0.001, "[Test run: put] false np=1"),
        ("75546c1471be", "pass", 0.001, "[Test run: checks] true np=1"),
        ("7c6af2f3771f", "pass", 0.001, "[Test build: suite]"),
        (GET, "pass", 0.016, "[Test get: suite]"),
    ]
    assert (run.reason(FALSE), run.reason(LATENCY)) == ("exit status 1", "")
    assert runs[2].statuses(run.index) == [None, None, None, "pass", "pass", "pass"]


def test_the_figures(runs):
    metrics = (Metric("latency", 1.5, "us", 8, "lower"),)
    assert [past for run in runs if (past := run.past(LATENCY))] == [
        Past(FIRST, 1798905206.0827184, "pass", 0.001, metrics),
        Past(SECOND, 1798905207.2130113, "pass", 0.001, metrics),
    ]
    assert [run.measured for run in runs] == [1, 1, 1]


def test_it_is_written_back_byte_for_byte(runs):
    assert [run.as_text() for run in runs] == [path.read_text() for path in sorted(FOLDER.glob("nightly/*"))]


def test_a_run_of_today_is_compared_with_it(mtt, runs):
    sections = runs[0].info.config
    ini = "".join(f"{key} = {text}\n" for key, text in sections["Test run: latency"].items())
    ini = mtt.write("site/nightly.ini", f"[Test run: latency]\n{ini}")
    shutil.copytree(FOLDER, mtt.scratch / "history")
    info = mtt.run(ini).view.info._replace(id="~")
    past = Setup(History(mtt.scratch / "history"), info).past(LATENCY)
    assert [each.run for each in past[:2]] == [FIRST, SECOND]


def test_its_machines_and_overrides_are_told_apart(runs):
    today = runs[0].info._replace(id="~", first_ini="/site/nightly.ini")
    assert [FALSE in run.index for run in Setup(History(FOLDER), today).recent] == [False, False, False]
    assert len(Setup(History(FOLDER), today).past(LATENCY)) == 2
    assert Setup(History(FOLDER), today._replace(host="n2", hosts={"n2": 2})).recent == []


def test_format_2():
    (run,) = History(FOLDER.with_name("history-format-2")).runs()
    info = run.info
    assert (info.first_ini, info.partition, info.overridden) == ("/site/nightly.ini", "ib", {"argv": True})
    assert info.environment == {"UCX_TLS": "tcp"}
    assert run.past(LATENCY).metrics == (Metric("latency", 1.5, "us", 8, "lower"),)
