"""What a journal says of a run is all that happened, or else the run has not passed."""

import json
from pathlib import Path

import pytest

from mttpy.store.journal import read_run
from support import statuses, suite, take_lines

FIGURES = """
from mttpy.api import Findings, Metric, Subtest, hookimpl

@hookimpl
def mtt_test_analyze():
    metrics = [Metric(text, float(text), "us") for text in ("nan", "inf", "-inf", "1.5")]
    return Findings(metrics=metrics, subtests=[Subtest("part", "pass", duration=float("nan"))])
"""
DAMAGE = {
    "zeroed": lambda line: b"\0" * (len(line) - 1) + b"\n",
    "zeroed with its end": lambda line: b"\0" * len(line),
    "cut": lambda line: line[:40] + b"\n",
    "removed": lambda line: b"",
    "one letter": lambda line: line.replace(b'"fail"', b'"faim"'),
}


@pytest.mark.parametrize("kind", DAMAGE)
def test_a_damaged_line_is_an_error_and_the_rest_is_kept(mtt, kind):
    journal = mtt.run(suite(mtt, a="true", b="false", c="true")).view.folder / "journal-001.jsonl"
    lines = journal.read_bytes().splitlines(keepends=True)
    journal.write_bytes(b"".join(DAMAGE[kind](line) if b'"fail"' in line else line for line in lines))
    ran = mtt.command("report", "-s", mtt.scratch, "--junit", "r.xml", "--html", "r.html")
    assert (ran.view.verdict, statuses(ran.results)) == ("failed", {"a": "pass", "c": "pass", "journal": "error"})
    assert ran.result("journal").reason.startswith(f"{journal}:")
    assert "<error" in (mtt.folder / "r.xml").read_text()


def test_a_run_whose_header_is_lost_does_not_give_way_to_an_earlier_pass(mtt):
    ini = suite(mtt, a="true")
    mtt.run(ini)
    journal = mtt.run(ini).view.folder / "journal-001.jsonl"
    journal.write_text(journal.read_text().replace('{"event":"run"', "?"))
    assert " failed: " in mtt.command("results", "-s", mtt.scratch).out


def test_a_damaged_run_is_not_resumed(mtt):
    ini = suite(mtt, a="echo a >>ran")
    journal = mtt.run(ini).view.folder / "journal-001.jsonl"
    journal.write_text("".join(journal.read_text().splitlines(keepends=True)[:-1]) + "???\n")
    assert (mtt.run(ini).status, take_lines(mtt.folder / "ran")) == (0, ["a", "a"])


def test_a_retry_leaves_only_its_own_sub_results(mtt):
    script = "echo 1..2; echo ok 1 - both; if mkdir tried; then echo not ok 2 - early; else echo ok 2 - late; fi"
    ran = mtt.run(suite(mtt, run="retries = 1\nanalyze_module = TAP", a=script))
    assert (ran.status, statuses(ran.tests)) == (0, {"a": "flaky", "both": "pass", "late": "pass"})


def test_sub_results_stand_with_their_failure_if_the_retry_skips(mtt):
    script = "mkdir tried || exit 77; echo 1..1; echo not ok 1 - early"
    ran = mtt.run(suite(mtt, run="retries = 1\nanalyze_module = TAP", a=script))
    assert statuses(ran.tests) == {"a": "fail", "early": "fail"}


def test_json_holds_only_finite_numbers(mtt):
    mtt.write("figures.py", FIGURES)
    ini = suite(mtt, "plugin_files = figures.py", "analyze_module = figures\nretries = 1", a="! mkdir tried")
    ran = mtt.run(ini + "[Reporter: j]\nmodule = JSON\n")
    texts = [path.read_text() for path in (*ran.view.folder.glob("*.jsonl"), mtt.scratch / "report.json")]
    texts += [mtt.command(*words, "-s", mtt.scratch, "--json").out for words in (["results"], ["history", "a"])]
    for line in "".join(texts).splitlines():
        json.loads(line, parse_constant=pytest.fail)
    assert [metric.value for metric in ran.result("a").tries[0].metrics] == [1.5]


@pytest.mark.parametrize(
    ("more", "script", "status"),
    [
        ("", "exit 77", 1),
        ("needs = ready\n[Step: ready]\ncommand = true\n[Step: tidy]\nwhen = always\ncommand = true", "exit 77", 1),
        ("[Step: gpu]\nrequires = no-such-program\ncommand = true", "exit 77", 1),
        ("analyze_module = TAP", "echo 1..1; echo 'ok 1 # SKIP no GPU'", 1),
        ("[Step: lint]\ncommand = true", "exit 77", 1),
        ("", "true", 0),
    ],
)
def test_a_run_in_which_every_test_skipped_itself_is_an_error(mtt, more, script, status):
    ran = mtt.run(suite(mtt, run=more, a="exit 77", b=script))
    assert (ran.status, sum(result.cause == "no_tests" for result in ran.results)) == (status, status)


def test_format_2_opens_whole():
    run = read_run(Path(__file__).parent / "journal-format-2")
    assert (run.state, run.verdict, run.info.ini) == ("finished", "failed", "/site/nightly.ini")
    assert {result.name: (result.status, result.cause) for result in run.results} == {
        "bench": ("pass", ""),
        "bad": ("fail", "exit_status"),
        "skips": ("skip", "not_applicable"),
        "held": ("pass", ""),
        "tap": ("flaky", ""),
        "late": ("pass", ""),
    }
    (flaky,) = [result for result in run.results if result.status == "flaky"]
    assert [each.status for each in flaky.tries] == ["fail", "pass"]
    assert Path(flaky.tries[0].log).is_relative_to(run.folder)
    assert [(metric.size, metric.value) for result in run.results for metric in result.metrics] == [(1, 1.5)]
