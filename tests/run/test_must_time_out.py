from pathlib import Path

from support import statuses, suite

LISTER = """
from mttpy.api import Case, hookimpl

@hookimpl
def mtt_test_specify():
    return [Case("hangs", settings={"timeout": "0.2"}, must_time_out=True), Case("ends", must_time_out=True)]
"""


def test_a_test_that_must_time_out_passes_only_so(mtt):
    settings = "docommand_timeout_backtrace_program = gdb\n"
    settings += "docommand_timeout_pernode_before_each_backtrace_program = echo traced"
    groups = "must_time_out = yes\nsimple_slow:tests = hangs\nsimple_slow:exclusive = 1\nsimple_slow:timeout = 0.2"
    ran = mtt.run(suite(mtt, settings, groups, hangs="sleep 100", ends="true", fails="exit 3", skips="exit 77"))
    assert statuses(ran.tests) == {"hangs": "pass", "ends": "fail", "fails": "fail", "skips": "skip"}
    assert ran.result("ends").reason == "it must time out, but ended: exit status 0"
    assert "traced" not in Path(ran.result("hangs").log).read_text()


def test_a_specify_module_can_ask_for_it_and_no_analyzer_excuses_an_end(mtt):
    mtt.write("lister.py", LISTER)
    mtt.write("kind.py", "from mttpy.api import *\n@hookimpl\ndef mtt_test_analyze(): return Findings('pass')")
    run = "specify_module = Lister\nanalyze_module = Kind"
    ran = mtt.run(suite(mtt, "plugin_files = lister.py, kind.py", run, hangs="sleep 100", ends="true"))
    assert statuses(ran.tests) == {"hangs": "pass", "ends": "fail"}


def test_only_its_own_time_limit_counts(mtt):
    ran = mtt.run(suite(mtt, run="must_time_out = yes\nsection_timeout = 0.3", hangs="sleep 100"))
    assert ran.result("hangs").status == "timeout"
    ran = mtt.run(suite(mtt, run="must_time_out = yes\ntimeout = 0", hangs="sleep 100"))
    assert ran.result("hangs").status == "error"
    assert "it must time out, but has no time limit" in ran.result("hangs").reason
