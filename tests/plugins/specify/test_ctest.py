"""CTest and CMake, against the real ctest."""

import re
import subprocess
from pathlib import Path

import pytest

from support import statuses

INI = """
[Test get: p]
module = Copytree
copytree_directory = project
[Test build: p]
test_get = p
module = CMake
[Test run: p]
test_build = p
specify_module = CTest
"""
START = """
cmake_minimum_required(VERSION 3.22)
project(p NONE)
enable_testing()
function(t name script)
  add_test(NAME ${name} COMMAND sh -c "${script}")
  if(ARGN)
    set_tests_properties(${name} PROPERTIES ${ARGN})
  endif()
endfunction()
"""
VERDICTS = r"""
t(passes true)
t(fails false)
t(77_is_no_skip "exit 77")
t(skip_code "exit 9" SKIP_RETURN_CODE 9)
t(skip_code_0 true SKIP_RETURN_CODE 0)
t(skip_text "echo no GPU && false" SKIP_REGULAR_EXPRESSION "no GPU")
t(disabled false DISABLED ON)
t(will_fail false WILL_FAIL ON)
t(will_fail_passes true WILL_FAIL ON)
t(will_fail_crashes "kill -SEGV $$" WILL_FAIL ON)
t(will_fail_hangs "sleep 99" WILL_FAIL ON TIMEOUT 0.3)
t(will_fail_by_text "echo bad" WILL_FAIL ON FAIL_REGULAR_EXPRESSION bad)
t(text_beats_status "echo good >&2 && false" PASS_REGULAR_EXPRESSION good)
t(text_is_missing true PASS_REGULAR_EXPRESSION good)
t(text_then_crash "echo good && kill -SEGV $$" PASS_REGULAR_EXPRESSION good)
t(bad_beats_good "echo good bad" PASS_REGULAR_EXPRESSION good FAIL_REGULAR_EXPRESSION bad)
t(one_of_two "echo b")
set_tests_properties(one_of_two PROPERTIES PASS_REGULAR_EXPRESSION "a;b")
t(dot_spans_lines "echo a && echo b" PASS_REGULAR_EXPRESSION "^a.b")
t(caret_is_the_start "echo a && echo b" PASS_REGULAR_EXPRESSION "^b")
t(dollar_is_the_end "echo a" PASS_REGULAR_EXPRESSION "a$")
t(last_line_is_ended "printf a" PASS_REGULAR_EXPRESSION "a\n$")
t(no_classes "echo 1" PASS_REGULAR_EXPRESSION "\\d")
t(plain_braces "echo 'a{2}'" PASS_REGULAR_EXPRESSION "a{2}")
t(brackets "echo d-" PASS_REGULAR_EXPRESSION "^[\\d][^a-z][^x-]")
t(env "test $A = x=y" ENVIRONMENT A=x=y)
t(env_changed "test $A$B$HOME = w:x-yz" ENVIRONMENT A=x)
set_property(TEST env_changed PROPERTY ENVIRONMENT_MODIFICATION A=set:q A=reset: A=path_list_prepend:w
             A=string_append:-y B=cmake_list_append:z HOME=unset:)
t(env_unknown true ENVIRONMENT_MODIFICATION A=frob:x)
t(folder "test -f CMakeLists.txt" WORKING_DIRECTORY ${CMAKE_SOURCE_DIR})
t(no_folder true WORKING_DIRECTORY /no/such/folder)
t(needs_no_such_file true REQUIRED_FILES absent)
t(needs_made_file true REQUIRED_FILES made DEPENDS makes_file)
t(makes_file "touch made && false")
t(slow_after_match "echo ready && sleep 99")
set_property(TEST slow_after_match PROPERTY TIMEOUT_AFTER_MATCH 0.3 "^ready")
t(bad_setup false FIXTURES_SETUP bad)
t(after_bad_setup true FIXTURES_REQUIRED bad)
t(bad_cleanup true FIXTURES_CLEANUP bad)
t(skipped_setup "exit 9" FIXTURES_SETUP skipped SKIP_RETURN_CODE 9)
t(after_skipped_setup true FIXTURES_REQUIRED skipped)
add_test(NAME not_built COMMAND no-such-program)
add_test(NAME "odd name" COMMAND test "a 'b' \"c\" $d" = "a 'b' \"c\" $d")
"""
FIXTURE = """
t(remove "rm db && echo remove >>@ORDER@" FIXTURES_CLEANUP db)
t(use "test -f db && echo use >>@ORDER@ && test $(grep -c use @ORDER@) -gt $FAILS" FIXTURES_REQUIRED db LABELS a+b)
t(create "touch db && echo create >>@ORDER@" FIXTURES_SETUP db)
t(other true LABELS a+bc)
"""
OF_CTEST = {"Passed": "pass", "Skipped": "skip", "Not Run (Disabled)": "skip", "Timeout": "timeout", "Not Run": "error"}


@pytest.fixture(autouse=True)
def programs(require):
    require("cmake", "ctest", "make")


def project(mtt, text):
    mtt.write("project/CMakeLists.txt", START + text.replace("@ORDER@", str(mtt.folder / "order")))


def verdicts_of_ctest(mtt):
    subprocess.run(["cmake", "-S", "project", "-B", "by-hand"], cwd=mtt.folder, check=True, capture_output=True)
    output = subprocess.run(["ctest"], cwd=mtt.folder / "by-hand", capture_output=True, text=True).stdout
    rows = re.findall(r"Test +#\d+: (.*?) \.\.+[* ]*(Not Run \(Disabled\)|Not Run|\w+)", output)
    return {name: OF_CTEST.get(word, "fail") for name, word in rows}


def test_every_verdict_is_that_of_ctest(mtt):
    project(mtt, VERDICTS)
    expected = verdicts_of_ctest(mtt)
    assert set(expected.values()) == {"pass", "fail", "skip", "timeout", "error"}
    ran = mtt.run(INI, "-j", "2")
    assert statuses(ran.tests) == expected
    assert ran.result("after_bad_setup").reason == "its set-up bad_setup failed"
    assert ran.result("bad_beats_good").reason == "FAIL_REGULAR_EXPRESSION matches: `good bad`"
    assert ran.result("will_fail_hangs").reason == "timed out after 0.3 s (its suite's limit)"
    assert mtt.command("plan", "-f", mtt.folder / "test.ini").status == 0


@pytest.mark.parametrize("choice", [("-k", "name==use"), ("ctest_labels=a+b",), ("ctest_options=-R use",)])
def test_a_chosen_test_brings_its_fixture_which_lasts_through_its_retries(mtt, choice):
    project(mtt, FIXTURE)
    ini = INI + "setenv = FAILS 1\nctest_labels =\nctest_options =\n"
    ran = mtt.run(ini, "-j", "2", "--retries", "1", *choice)
    assert statuses(ran.tests) == {"create": "pass", "use": "flaky", "remove": "pass"}
    assert (mtt.folder / "order").read_text().split() == ["create", "use", "use", "remove"]


def test_failed_brings_the_fixture_and_ids_outlast_a_new_source(mtt):
    project(mtt, FIXTURE + 't(source "test -d ${CMAKE_SOURCE_DIR}")')
    first = mtt.run(INI + "setenv = FAILS 1")
    assert first.result("use").status == "fail"
    again = mtt.run(mtt.folder / "test.ini", "--failed")
    assert statuses(again.tests) == {"create": "pass", "use": "pass", "remove": "pass"}
    mtt.write("project/new", "")
    assert {test.id for test in mtt.run(mtt.folder / "test.ini").tests} == {test.id for test in first.tests}


def test_locked_and_serial_tests_do_not_overlap(mtt):
    hold = '"mkdir held && sleep 0.1 && rmdir held"'
    locked = "".join(f"t(locked{number} {hold} RESOURCE_LOCK port)\n" for number in range(3))
    project(mtt, f"{locked}t(serial {hold} RUN_SERIAL ON)")
    assert set(statuses(mtt.run(INI, "-j", "4").tests).values()) == {"pass"}


def test_the_launcher_and_its_axes_replace_mpiexec_only(mtt, require):
    require("mpicc", "mpiexec")
    source = """
        #include <mpi.h>
        #include <stdio.h>
        int main(int argc, char **argv) {
            int size;
            MPI_Init(&argc, &argv);
            MPI_Comm_size(MPI_COMM_WORLD, &size);
            printf("%d ranks: %s\\n", size, argv[1]);
            return MPI_Finalize();
        }
        """
    mtt.write("project/ranks.c", source)
    mtt.write("project/broken.c", "#error no luck")
    project(
        mtt,
        """
        enable_language(C)
        add_executable(broken broken.c)
        add_executable(ranks ranks.c)
        add_test(NAME broken COMMAND broken)
        add_test(NAME plain COMMAND mpiexec --oversubscribe -n 2 $<TARGET_FILE:ranks> "a b")
        add_test(NAME own_flags COMMAND mpiexec --oversubscribe --bind-to none -n 2 $<TARGET_FILE:ranks> "a b")
        set_tests_properties(plain own_flags PROPERTIES PASS_REGULAR_EXPRESSION "2 ranks: a b\\n")
        t(serial true)
        """,
    )
    mtt.env["CC"] = "mpicc"
    mpi = """
[MPI get: m]
module = AlreadyInstalled
[MPI install: m]
mpi_get = m
module = Analyze::OMPI
[MPI Details: d]
exec = mpirun --oversubscribe -x SIDE=&enumerate(a, b) -n &test_np() &test_executable() &test_argv()
"""
    ran = mtt.run(mpi + INI)
    assert sorted((test.name, test.np, test.status, "SIDE" in test.command) for test in ran.tests) == [
        ("broken", 1, "error", False),
        ("own_flags", 2, "pass", False),
        ("plain", 2, "pass", True),
        ("plain", 2, "pass", True),
        ("serial", 1, "pass", False),
    ]
    assert ran.result("p", "test_build").status == "fail"


def test_a_folder_without_tests_and_a_circle_are_errors(mtt):
    project(mtt, "")
    assert "finds no tests" in mtt.run(INI).results[-1].reason
    project(mtt, "t(a true DEPENDS b)\nt(b true DEPENDS a)")
    ran = mtt.run(INI)
    assert (ran.status, [test.status for test in ran.tests]) == (1, ["error"])


def test_cmake_installs_a_library(mtt):
    mtt.write("project/tool", "#!/bin/sh\necho installed")
    project(mtt, "install(PROGRAMS tool DESTINATION bin)")
    ran = mtt.run("""
        [MPI get: tool]
        module = Copytree
        copytree_directory = project
        [MPI install: tool]
        mpi_get = tool
        module = CMake
        [MPI Details: tool]
        module = Direct
        [Test run: tool]
        simple_all:tests = tool
        np = 1
        """)
    assert ran.status == 0, ran.out + ran.err
    assert Path(ran.tests[0].log).read_text() == "installed\n"


def test_tests_with_an_order_stay_in_one_shard(mtt):
    project(mtt, FIXTURE + "t(more true)\nt(most true)")
    ini = mtt.write("sharded.ini", INI + "setenv = FAILS 0")
    for part in (["--prepare-shards", "3"], *(["--shard", f"{number}/3"] for number in "321"), ["--merge-shards"]):
        ran = mtt.run(ini, *part)
    assert [test.status for test in ran.tests] == ["pass"] * 6
    assert (mtt.folder / "order").read_text().split() == ["create", "use", "remove"]


def test_a_probe_is_not_taken_for_the_cause_of_a_failed_build(mtt):
    project(mtt, 'message(STATUS "Looking for X - not found")\nadd_custom_target(x ALL COMMAND cat /no/such/file)')
    assert "[Test build: p] fails: cat: " in mtt.run(INI).out


def test_a_program_that_a_fixture_builds(mtt):
    project(
        mtt,
        """
        t(build "ln -s /bin/true late && ln -s /bin/false bad" FIXTURES_SETUP built)
        foreach(name late bad never)
          add_test(NAME ${name} COMMAND ${CMAKE_BINARY_DIR}/${name})
          set_tests_properties(${name} PROPERTIES FIXTURES_REQUIRED built)
        endforeach()
        """,
    )
    assert statuses(mtt.run(INI).tests) == {"build": "pass", "late": "pass", "bad": "fail", "never": "error"}


def test_only_a_test_that_asks_for_a_failure_excuses_a_sanitizers_report(mtt):
    report = "echo good && echo ==1==ERROR: AddressSanitizer: heap-buffer-overflow && false"
    project(mtt, f't(by_text "{report}" PASS_REGULAR_EXPRESSION good)\nt(meant "{report}" WILL_FAIL ON)')
    assert statuses(mtt.run(INI).tests) == {"by_text": "fail", "meant": "pass"}


def test_valgrind_sees_through_a_program_that_starts_the_test(mtt, require):
    require("cc", "valgrind")
    mtt.write("project/t.c", "#include <stdlib.h>\nint main(void) { int *p = malloc(8); p[2] = 1; return 0; }")
    project(mtt, "enable_language(C)\nadd_executable(t t.c)\nadd_test(NAME started COMMAND env A=1 $<TARGET_FILE:t>)")
    assert mtt.run(INI, "run_under=valgrind").result("started").cause == "sanitizer"
