from concurrent.futures import ThreadPoolExecutor

import pytest

from analysis.synthetic import result, run_of
from mttpy.analysis.report import RunReport
from mttpy.api import Change, Metric
from mttpy.store.history import DEPTH, History, Latest


def run(run_id, ini="/site/nightly.ini", **statuses):
    return run_of([result(name, status) for name, status in statuses.items()], run_id, ini=ini)


def pasts(history, test_id, ini=None):
    return [past for each in history.runs(ini) if (past := each.past(test_id))]


def test_a_test_is_remembered_with_its_figures(tmp_path):
    metrics = (Metric("latency", 1.5, "us", 8, "lower"),)
    History(tmp_path).add(run_of([result("a", duration=2.25, metrics=(*metrics, Metric("read", 1, "", time=3)))], "1"))
    assert pasts(History(tmp_path), "a") == [("1", 1735689600.0, "pass", 2.25, metrics)]
    assert pasts(History(tmp_path), "unknown") == []
    assert [each.measured for each in History(tmp_path).runs()] == [1]


def test_a_resumed_run_replaces_its_record_and_is_not_its_own_past(tmp_path):
    history = History(tmp_path)
    history.add(run("1", a="cancelled"))
    history.add(run("1", a="pass"))
    assert [past.status for past in pasts(history, "a")] == ["pass"]
    assert RunReport(run("1", a="pass"), history).news is None


def test_concurrent_jobs_and_inis_share_a_folder(tmp_path):
    runs = [run(f"{n:03}", f"/x/{'ab'[n % 2]}.ini", t=("pass", "fail")[n % 2]) for n in range(100)]
    with ThreadPoolExecutor(8) as pool:
        list(pool.map(lambda each: History(tmp_path).add(each), runs))
    assert [past.status for past in pasts(History(tmp_path), "t", "b.ini")] == ["fail"] * DEPTH
    assert len(History(tmp_path).runs(limit=1000)) == 100


def test_latest_looks_past_runs_that_did_not_run_the_test(tmp_path):
    history = History(tmp_path)
    for each in (run("1", a="fail", b="pass", c="skip"), run("2", a="cancelled"), run("3", b="fail")):
        history.add(each)
    latest = Latest(list(history.newest_first("nightly")))
    assert {name: past.run for name, past in latest.items()} == {"a": "1", "b": "3"}


@pytest.mark.parametrize(
    "damage", [lambda text: text[:-9], lambda _: "", lambda _: "[]", lambda t: t.replace('"format": 2', '"format": 3')]
)
def test_a_damaged_or_later_summary_is_passed_over(tmp_path, damage):
    for each in (run("1", a="pass"), run("2", a="fail")):
        History(tmp_path).add(each)
    path = tmp_path / "nightly" / "2.jsonl"
    path.write_text(damage(path.read_text()))
    assert [past.run for past in pasts(History(tmp_path), "a")] == ["1"]


def test_the_news(tmp_path):
    history = History(tmp_path)
    history.add(run("1", unrun="fail"))
    history.add(run("2", broke="pass", mended="timeout", bad="fail", gone="pass", dodged="fail", known="fail"))
    now = run("3", broke="error", mended="flaky", bad="fail", dodged="skip", known="xfail", new="fail", unrun="fail")
    news = RunReport(now, history).news
    assert (news.before, news.new_failures, news.fixed) == ("2", ("broke", "new"), ("mended",))
    assert (news.still_failing, news.added, news.missing) == (("bad", "unrun"), ("new",), ("dodged", "gone"))


def test_statuses_line_up_across_runs_with_other_tests(tmp_path):
    for each in (run("1", b="fail", a="pass"), run("2", c="skip", b="flaky")):
        History(tmp_path).add(each)
    report = RunReport(run("3", b="pass", a="pass"), History(tmp_path))
    assert (report.statuses("a"), report.statuses("b")) == (("pass", None), ("fail", "flaky"))


def test_what_a_partial_run_left_out_is_not_news(tmp_path):
    History(tmp_path).add(run("1", a="pass", b="pass"))
    assert RunReport(run_of([result("a")], "2", partial=True), History(tmp_path)).summary_lines() == []


def test_what_changed(tmp_path):
    def night(run_id, commit, timeout, host):
        get = result("ompi", phase="mpi_get", section="MPI get: ompi", info={"commit": commit})
        config = {"MTT": {"timeout": timeout, "same": "1"}}
        return run_of([get], run_id, config=config, hosts={host: 2}, partition="ib")

    History(tmp_path).add(night("1", "aaa", "5", "n1"))
    assert RunReport(night("2", "bbb", "6", "n2"), History(tmp_path)).news.changes == (
        Change("commits", "[MPI get: ompi]", "aaa", "bbb"),
        Change("configuration", "[MTT] timeout", "5", "6"),
        Change("hosts", "hosts", "n1:2", "n2:2"),
    )


def test_a_green_first_run_has_nothing_to_add(tmp_path):
    assert RunReport(run("1", a="pass"), History(tmp_path / "none")).summary_lines() == []
