import json
import random
from pathlib import Path

import pytest

from analysis.synthetic import result, run_of
from mttpy.analysis.compare import compare
from mttpy.analysis.report import RunReport
from mttpy.api import Rate, digest
from mttpy.store.history import History, Summary
from mttpy_plugins.report.policy import wanted
from support import suite

CONFIG = {"Test run: suite": {"repeat": "20"}}


def repeats(failing, numbers=range(1, 21), first="a", name="race"):
    for number in numbers:
        test_id = first if number == 1 else digest(first, number)
        yield result(name, "fail" if number in failing else "pass", id=test_id, params={"repeat": str(number)}, mpi="m")


def tallies(*nights):
    runs = [Summary.of(run_of(night, config=CONFIG)) for night in nights]
    return [compare(runs[:place], runs[place]).tally() for place in range(1, len(runs))]


EVERY = range(1, 21)


@pytest.mark.parametrize(
    ("nights", "expected"),
    [
        ([{3, 9}, {5, 17}], ["1 still failing"]),
        ([(), {5, 17}], ["1 new failure"]),
        ([{3, 9}, EVERY], ["1 new failure"]),
        ([EVERY, ()], ["1 fixed"]),
        ([{3, 9}, (), {1}], ["", "1 still failing"]),
        ([EVERY, {3, 9}, EVERY], ["1 still failing", "1 new failure"]),
        ([range(1, 6), (), (), (), {1}], ["", "1 fixed", "", "1 new failure"]),
    ],
)
def test_only_a_change_of_rate_is_news(nights, expected):
    assert tallies(*map(repeats, nights)) == expected


def test_a_steady_rate_is_seldom_news():
    rng = random.Random(0)
    news = []
    for _ in range(10):
        news += tallies(*(repeats({n for n in EVERY if rng.random() < 0.1}) for _ in range(30)))[3:]
    assert sum("new" in each or "fixed" in each for each in news) <= len(news) / 50


def test_running_only_the_failed_repeats_fixes_nothing():
    assert tallies(repeats({3, 9}), repeats((), numbers=(3, 9)), repeats({4, 5})) == ["", "1 still failing"]


def test_another_number_of_repeats_adds_and_misses_nothing():
    once = [result("race", id="a", mpi="m")]
    assert tallies(once, repeats(()), repeats((), range(1, 6)), once, []) == ["", "", "", "1 missing"]
    assert tallies([], repeats({1, 2})) == ["1 new failure, 1 added"]


def test_namesakes_have_their_own_rates():
    before = [*repeats(EVERY, first="a"), *repeats((), first="b")]
    after = [*repeats((), first="a"), *repeats(EVERY, first="b")]
    assert tallies(before, after) == ["1 new failure, 1 fixed"]


def test_the_same_rate_sends_no_mail(tmp_path):
    history = History(tmp_path)
    history.add(run_of(repeats({3, 9}), "1", config=CONFIG))
    assert not wanted("change", RunReport(run_of(repeats({5, 17}), "2", config=CONFIG), history))
    assert wanted("change", RunReport(run_of(repeats(EVERY), "2", config=CONFIG), history))


def test_a_run_its_comparison_and_its_history_give_the_rate(mtt):
    script = f'echo >>{mtt.folder}/count; ! echo " 3 9 25 37 " | grep -q " $(wc -l <{mtt.folder}/count) "'
    ini = suite(mtt, run="repeat = 20", race=script)
    mtt.run(ini)
    ran = mtt.run(ini)
    fifth = ran.tests[4].id
    name = "[Test run: suite] race np=1"
    assert f"{name} fails 2 of 20 times: exit status 1\nsince the last run: 1 still failing\n" in ran.out
    shown = mtt.command("compare", "-s", mtt.scratch).out
    assert f"Still failing (1)\n  {fifth}  {name} fails 2 of 20 times; before, 2 of 20 - exit status 1\n" in shown
    rate = {"failed": 2, "tries": 20}
    news = json.loads(mtt.command("compare", "-s", mtt.scratch, "--json").out)
    assert news["rates"] == [{"id": fifth, "name": name, "before": rate, "after": rate}]
    _, *nights = mtt.command("history", "-s", mtt.scratch, fifth).out.splitlines()
    assert [night.endswith("2 of 20 failed  exit status 1") for night in nights] == [True, True]
    records = map(json.loads, mtt.command("history", "-s", mtt.scratch, "race", "--json").out.splitlines())
    assert [(each["label"], each["status"], each["rate"]) for each in records] == [(name, "fail", rate)] * 2


def test_the_repeats_that_an_earlier_release_stored():
    """Never write the fixture anew."""
    before, after = History(Path(__file__).with_name("repeats-format-1")).runs()
    news = compare([before], after)
    assert news.tally() == "1 still failing"
    assert [(each.before, each.after) for each in news.rates] == [(Rate(2, 20), Rate(2, 20))]
