"""Each result says by its type why it is no pass, and a retried test keeps every try."""

import json
from pathlib import Path

from mttpy.store.journal import read_run
from support import suite

ANALYZER = """
from mttpy.api import Findings, Metric, hookimpl, tail

@hookimpl
def mtt_test_analyze(result):
    return Findings(metrics=[Metric("try", float(tail(result.log)), "")])
"""


def test_each_way_of_not_passing_has_its_cause(mtt):
    scripts = {"good": "", "status": "exit 3", "crash": "kill -SEGV $$", "hang": "sleep 9", "skips": "exit 77"}
    ini = suite(mtt, run="timeout = 0.5\nforbidden_output = oops", noisy="echo oops", **scripts)
    ini += """
[Test run: absent]
simple_a:tests = nowhere
[Step: unwanted]
command = true
requires = a reason: 0
[Step: blocked]
command = true
needs = Test run: suite
[Step: fixture]
command = true
artifacts = nothing
"""
    assert {test.name: (test.status, test.cause) for test in mtt.run(ini).tests} == {
        "good": ("pass", ""),
        "status": ("fail", "exit_status"),
        "crash": ("fail", "signal"),
        "hang": ("timeout", "time_limit"),
        "skips": ("skip", "not_applicable"),
        "noisy": ("fail", "output"),
        "nowhere": ("error", "cannot_run"),
        "unwanted": ("skip", "not_wanted"),
        "blocked": ("skip", "dependency"),
        "fixture": ("fail", "plugin"),
    }


def test_an_early_end_and_an_empty_run_have_theirs(mtt):
    ini = suite(mtt, first="exit 1", second="")
    assert mtt.run(ini, "--maxfail", "1").result("second").cause == "maxfail"
    assert mtt.run(ini, "break_threshold_timeout_and_fail=0.1").result("second").cause == "stopped"
    assert [test.cause for test in mtt.run(ini, "-k", "neither").tests] == ["no_tests"]
    assert {test.name: test.cause for test in mtt.run(ini, "--only-new").tests} == {
        "first": "already_run",
        "second": "",
    }


def test_a_reason_that_only_sounds_blocked_decides_nothing(mtt):
    mtt.write(
        "lister.py",
        "from mttpy.api import *\n@hookimpl\ndef mtt_test_specify():\n    raise Skip('not run: by choice')\n",
    )
    ini = "[MTT]\nplugin_files = lister.py\n[Test run: x]\nspecify_module = lister\n[Step: s]\ncommand = true\n"
    assert mtt.run(ini).result("x").cause == "not_applicable"
    assert "none had failed" in mtt.run(ini, "--failed").out


def test_each_try_keeps_its_hosts_times_and_figures(mtt):
    mtt.write("count.py", ANALYZER)
    third = "echo >>tries; wc -l <tries; [ $(wc -l <tries) = 3 ]"
    ran = mtt.run(suite(mtt, "plugin_files = count.py", "retries = 5\nanalyze_module = count", third=third), "-j", "2")
    (test,) = ran.tests
    assert (test.status, [each.status for each in test.tries]) == ("flaky", ["fail", "fail", "pass"])
    assert [(each.exit_code, each.metrics[0].value) for each in test.tries] == [(1, 1), (1, 2), (0, 3)]
    assert [Path(each.log).read_text() for each in test.tries] == ["1\n", "2\n", "3\n"]
    assert list(test.tries[0].hosts.values()) == [1]
    assert test.tries[0].started + test.tries[0].duration <= test.tries[1].started < test.started
    printed = json.loads(mtt.command("results", "--json", "-s", mtt.scratch).out)
    assert [each["cause"] for each in printed["tries"]] == ["exit_status", "exit_status", ""]


def test_a_secret_is_masked_in_every_try(mtt):
    mtt.write(
        "leak.py", ANALYZER.replace('metrics=[Metric("try", float(tail(result.log)), "")]', '"fail", "s3cr3t-value"')
    )
    ini = suite(mtt, "plugin_files = leak.py", "retries = 1\nanalyze_module = leak", test="")
    (test,) = mtt.run(ini, env={"API_TOKEN": "s3cr3t-value"}).tests
    assert [each.reason for each in test.tries] == ["***", "***"]


def test_format_1_gains_causes_and_tries():
    results = {result.status: result for result in read_run(Path(__file__).parent / "journal-format-1").results}
    causes = {status: results[status].cause for status in ("pass", "fail", "timeout", "skip")}
    assert causes == {"pass": "", "fail": "exit_status", "timeout": "time_limit", "skip": "not_applicable"}
    assert [(each.status, each.log) for each in results["flaky"].tries] == [
        ("fail", results["flaky"].attempts[0]),
        ("flaky", results["flaky"].log),
    ]
