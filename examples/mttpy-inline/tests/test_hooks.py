"""Hooks and funclets called directly."""

import pytest

from mttpy.api import Built, ConfigError, MttError
from mttpy_inline import build, comments


def test_a_file_that_does_not_compile_costs_no_other(mtt, mtt_step):
    mtt.write("bad.c", "#error no luck")
    mtt.write("good.c", "int main(void) { return 0; }")
    step = mtt_step("eachfile_compiler = cc")
    built = build.mtt_test_build(step, step.scope.bind(build.EachFileKeys))
    assert built.error
    assert (built.root / "good").exists()
    assert "no luck" in step.log.read_text()


def test_comments_become_cases_and_a_wrong_one_is_named(mtt):
    mtt.write("a.c", "// RUN: np=2 -v\n// FAIL: np=1\n")
    cases = comments.mtt_test_specify(comments.CommentsKeys(), Built(mtt.folder))
    assert [(case.executable, case.settings["np"], case.must_fail) for case in cases] == [
        ("a", "2", False),
        ("a", "1", True),
    ]
    mtt.write("b.c", "int x;\n// RUN: 2\n")
    with pytest.raises(MttError, match=r"b\.c:2: expected np=N"):
        comments.mtt_test_specify(comments.CommentsKeys(), Built(mtt.folder))


def test_the_funclet_reads_a_macro_as_plain_text(mtt, mtt_step):
    mtt.write("a.h", "#define FLAGS_MORE no\n#define FLAGS -O2 &hostname()\n")
    step = mtt_step('flags = &macro("a.h", FLAGS)\nother = &macro("a.h", OTHER)', built=Built(mtt.folder))
    assert step.scope.get("flags") == "-O2 &hostname()"
    with pytest.raises(ConfigError, match="does not define OTHER"):
        step.scope.get("other")
