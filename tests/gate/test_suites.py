"""A gate on suites whose tests lean on each other."""

import pytest

from support import commit

INI = """
[Test get: p]
module = SCM
git_url = {folder}/project
[Test build: p]
test_get = p
{build}
[Test run: p]
test_build = p
{run}
"""
CMAKE = """
cmake_minimum_required(VERSION 3.20)
project(p NONE)
enable_testing()
add_test(NAME write COMMAND sh -c "echo {value} > {file}")
add_test(NAME read COMMAND grep 42 out)
set_tests_properties(read PROPERTIES DEPENDS write)
"""
GTEST = """
#include <gtest/gtest.h>
static int state;
TEST(S, poisons) { state = 1; }
TEST(S, suffers) { EXPECT_EQ(state, 0); }
TEST(S, twice) {
    ASSERT_EQ(2 + 2, 4);
    FAIL() << "no device";
}
"""


def gate(mtt, file, on_base, on_branch, build, run):
    base = commit(mtt.folder / "project", "base", **{file: on_base})
    branch = commit(mtt.folder / "project", "branch", **{file: on_branch})
    ini = INI.format(folder=mtt.folder, build=build, run=run)
    ran = mtt.run(ini, f"scm_rev={branch}", "--against", f"scm_rev={base}", "-j", "2")
    return {test.name: test.blame for test in ran.tests if test.blame}


@pytest.mark.parametrize(("value", "file", "blame"), [(42, "elsewhere", "branch"), (41, "out", "base")])
def test_a_test_is_tried_after_the_one_that_it_depends_on(mtt, require, value, file, blame):
    require("cmake", "git")
    on_base = CMAKE.format(value=value, file="out")
    on_branch = CMAKE.format(value=value, file=file) + "\n"
    assert gate(mtt, "CMakeLists.txt", on_base, on_branch, "module = CMake", "specify_module = CTest") == {
        "read": blame
    }


def test_cases_are_told_apart_by_their_assertion_and_tried_in_their_company(mtt, require):
    require("g++", "git")
    build = "module = Shell\nshell_build_command = g++ t.cc -o t -lgtest -lgtest_main -pthread"
    padding = "".join(
        f"TEST(S, more{number}) {{}}\n" for number in range(30)
    )  # so that `-j` leaves neighbours together
    on_base = GTEST + padding
    found = gate(
        mtt, "t.cc", on_base, on_base.replace("2 + 2", "2 - 2"), build, "specify_module = GTest\ngtest_programs = t"
    )
    assert found == {"S.suffers": "base", "S.twice": "branch"}
