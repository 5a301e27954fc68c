"""Hooks and funclets called directly."""

import pytest

from mttpy.api import Built, ConfigError, Failed
from mttpy_cmake import build, ctest


def test_a_project_that_does_not_configure_fails(mtt, mtt_step):
    mtt.write("CMakeLists.txt", 'project(x NONE)\nmessage(FATAL_ERROR "no luck: ${WHY}")')
    step = mtt_step("cmake_options = -DWHY=rain")
    with pytest.raises(Failed):
        build.mtt_test_build(step, step.scope.bind(build.CMakeKeys), mpi=None)
    assert "no luck: rain" in step.log.read_text()


def test_a_test_keeps_its_properties_or_is_skipped(mtt, mtt_step):
    mtt.write(
        "CMakeLists.txt",
        """
        project(x NONE)
        enable_testing()
        add_test(NAME plain COMMAND /bin/echo "two words")
        add_test(NAME matched COMMAND /bin/true)
        add_test(NAME off COMMAND /bin/true)
        set_tests_properties(plain PROPERTIES TIMEOUT 5 WILL_FAIL ON ENVIRONMENT "A=1;B=x=y")
        set_tests_properties(matched PROPERTIES PASS_REGULAR_EXPRESSION done)
        set_tests_properties(off PROPERTIES DISABLED ON)
        """,
    )
    step = mtt_step()
    built = build.mtt_test_build(step, build.CMakeKeys(), mpi=None)
    plain, matched, off = ctest.mtt_test_specify(step.scope, ctest.CTestKeys(), built)
    assert (plain.executable, plain.env, plain.must_fail, plain.skip) == ("/bin/echo", {"A": "1", "B": "x=y"}, True, "")
    assert plain.settings == {"np": "1", "argv": "'two words'", "wdir": str(built.root), "timeout": "5.0"}
    assert (matched.skip, off.skip) == ("only ctest itself can apply PASS_REGULAR_EXPRESSION", "it is DISABLED")


def test_the_funclet_reads_the_cache_as_plain_text(mtt, mtt_step):
    mtt.write("CMakeCache.txt", "FLAGS_MORE:STRING=no\nFLAGS:STRING=-O2 &hostname()\n")
    step = mtt_step("flags = &cmake_cache(FLAGS)\nother = &cmake_cache(OTHER)", built=Built(mtt.folder))
    assert step.scope.get("flags") == "-O2 &hostname()"
    with pytest.raises(ConfigError, match="has no variable OTHER"):
        step.scope.get("other")
