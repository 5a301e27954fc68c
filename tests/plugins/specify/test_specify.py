import pytest

from mttpy.api import Built, ConfigError
from mttpy_plugins.specify import find, simple


@pytest.fixture
def groups(mtt_step):
    def listed(lines):
        cases = simple.mtt_test_specify(mtt_step(lines).scope)
        return [f"{case.key_prefix.removeprefix('simple_')}{case.executable}" for case in cases]

    return listed


def test_names_are_split_but_a_lists_items_are_whole(groups, mtt):
    mtt.write("my test", "")
    assert groups("simple_a:tests = x, y\tz,x ") == ["a:x", "a:y", "a:z", "a:x"]
    assert groups('simple_a:tests = &enumerate("my test", y)') == ["a:my test", "a:y"]
    assert groups('simple_a:tests = &enumerate("my test")') == ["a:my test"]


def test_the_most_exclusive_group_keeps_a_test(groups):
    assert groups("""
        simple_all:tests = ./w ./x ./y ./z
        simple_low:tests = x y z
        simple_low:exclusive = yes
        simple_high:tests = y
        simple_high:exclusive = 20
        simple_off:tests = z
        simple_off:exclusive = 1
        simple_off:do_not_run = 1
        """) == ["all:./w", "low:x", "high:y"]


def test_a_group_that_is_not_run_hides_nothing_unless_exclusive(groups):
    assert groups("simple_a:tests = x\nsimple_b:tests = x\nsimple_b:do_not_run = on") == ["a:x"]


def test_a_bad_switch_names_its_line(groups):
    with pytest.raises(ConfigError, match=r"test\.ini:3: simple_a:exclusive"):
        groups("simple_a:tests = x\nsimple_a:exclusive = very")


@pytest.fixture
def found(mtt, mtt_step):
    for name in ("a/x", "a/y", "a/.libs/x", "a/libhelp.so.1", "a/deep/x", "b/z"):
        mtt.write(f"built/{name}", "#!/bin/sh\n")
    mtt.write("built/a/x.c", "")

    def listed(lines):
        scope = mtt_step(lines).scope
        cases = find.mtt_test_specify(scope, scope.bind(find.FindKeys), Built(mtt.folder / "built"))
        return [case.executable.removeprefix("./") + " skipped" * bool(case.skip) for case in cases]

    return listed


def test_each_executable_is_found_once_without_libtools_copies(found):
    assert found("") == found('find_in = "a, a/deep b"') == ["a/x", "a/y", "a/deep/x", "b/z"]


def test_a_skip_applies_to_every_match_and_does_not_use_up_the_limit(found):
    assert found("find_skip = x\nfind_limit = 1") == ["a/x skipped", "a/y", "a/deep/x skipped"]


def test_a_listed_test_that_is_missing_stays_in_the_list(found):
    assert found("find_only = z, typo") == ["b/z", "typo"]
