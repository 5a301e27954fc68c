"""Real valgrind and sanitizers on healthy and broken programs, and where `run_under` puts a tool."""

import subprocess
from pathlib import Path

import pytest

from mttpy.process.lookout import Lookout
from mttpy.process.sink import Sink
from plugins.launch.ranks import ini, mpi_prefix
from support import suite

OVERRUN = "#include <stdlib.h>\nvoid fill(int *p) { p[4] = 1; }\nint main(void) { fill(malloc(16)); return 0; }\n"
OVERFLOW = "int main(int count, char **words) { int most = 2147483647; most += count; return 0; }\n"
UNDEFINED = "UndefinedBehaviorSanitizer: signed integer overflow: 2147483647 + 1 cannot be represented in type 'int'"
TEMPLATE = "exec = mpirun -n &test_np() &test_executable() &test_argv()"
MPIS = ["system", "ompi5", "mpich"]


def compiled(mtt, name, text, *flags):
    mtt.write(f"{name}.c", text)
    subprocess.run(["gcc", "-g", *flags, "-o", name, f"{name}.c"], cwd=mtt.folder, check=True)


def verdicts(ran):
    return {test.argv or test.name: (test.status, test.reason) for test in ran.tests}


def test_a_report_fails_a_test_with_no_key_set_wherever_it_is(mtt, require):
    require("gcc")
    compiled(mtt, "overflow", OVERFLOW, "-fsanitize=undefined")
    compiled(mtt, "overrun", OVERRUN, "-fsanitize=address")
    scripts = {
        "plain": "./overflow",
        "after_dots": "printf 'testing...' >&2; ./overflow",
        "cut_out": "seq 30000; ./overflow 2>&1; seq 30000",
        "skipped": "./overflow; exit 77",
        "swallowed": "./overrun; true",
    }
    ran = mtt.run(suite(mtt, "max_log_size = 10k", "merge_stdout_stderr = no", **scripts))
    found = verdicts(ran)
    assert found.pop("swallowed") == ("fail", "AddressSanitizer: heap-buffer-overflow in fill (overrun.c:2)")
    assert len(found) == 4 and {status for status, _ in found.values()} == {"fail"}
    assert found["plain"][1] == found["cut_out"][1] == f"{UNDEFINED} at overflow.c:1"
    assert {test.cause for test in ran.tests} == {"sanitizer"}
    assert "in fill (overrun.c:2)" in mtt.command("triage", "-s", mtt.scratch).out


def test_a_mention_or_a_test_that_is_meant_to_fail_passes(mtt, require):
    require("gcc")
    compiled(mtt, "overflow", OVERFLOW, "-fsanitize=undefined")
    compiled(mtt, "overrun", OVERRUN, "-fsanitize=address")
    mentions = """cat <<'END'
AddressSanitizer: enabled, and no runtime error: seen
Fortran runtime error: End of file
looking for "a.c:1:2: runtime error: x" and '==1==ERROR: AddressSanitizer: x'
==12== ERROR SUMMARY: 0 errors from 0 contexts
==12== 8 bytes in 1 blocks are still reachable in loss record 1 of 1
==12==    at 0x4841: malloc (vg_replace_malloc.c:381)
END"""
    keys = """
simple_meant:tests = overrun
simple_meant:pass = &ne(&cmd_wexitstatus(), 0)
simple_ignored:tests = overflow
simple_ignored:ignore_sanitizers = yes"""
    ran = mtt.run(suite(mtt, run=keys, mentions=mentions))
    assert [test.status for test in ran.tests] == ["pass"] * 3
    assert ran.result("mentions").notes == ()
    assert "heap-buffer-overflow" in ran.result("overrun").notes[0] and UNDEFINED in ran.result("overflow").notes[0]


def test_a_report_is_found_however_the_output_is_split():
    output = b"x" * 5000 + b"\n==7== Invalid read of size 4\n==7==    at 0x1: f (a.c:1)\n"
    lookout = Lookout(Sink(None, 1 << 20, timestamps=False))
    for byte in output:
        lookout.write(bytes([byte]))
    assert lookout.report == output[5001:]


def test_valgrind_sees_through_a_script_and_a_missing_tool_is_an_error(mtt, require):
    require("gcc", "valgrind")
    compiled(mtt, "overrun", OVERRUN)
    text = suite(mtt, wrapper="exec ./overrun")
    found = verdicts(mtt.run(text, "run_under=valgrind"))
    assert found == {"wrapper": ("fail", "valgrind: Invalid write of size 4 in fill (overrun.c:2)")}
    status, reason = verdicts(mtt.run(text, "run_under=valgrond"))["wrapper"]
    assert status == "error" and "there is no valgrond on PATH" in reason


def test_time_limits_are_scaled(mtt):
    text = suite(mtt, run="timeout = 0.1\nrun_under = env\nrun_under_slowdown = 3", hang="sleep 60")
    status, reason = verdicts(mtt.run(text))["hang"]
    assert status == "timeout" and "after 0.3 s" in reason and "times 3 for run_under" in reason
    assert "expected a number from 1" in mtt.run(text, "run_under_slowdown=0").err


def test_every_rank_gets_the_tool_from_any_command_or_the_test_is_an_error(mtt, require):
    details = """module = Mpirun
exec:words = mpirun -n 2 &test_executable() &test_argv()
exec:parts = mpirun -n 1 ./&test_executable() : -n 1 &test_executable_abspath()
exec:piped = mpirun -n 2 "$MTT_TEST_EXECUTABLE" where 2>&1 | cat; ls -l where
exec:placed = p=./where; mpirun -n 2 $MTTPY_RUN_UNDER $p
exec:hidden = p=./where; mpirun -n 2 $p"""
    run = """np = 2
run_under = env TOOL=there
matrix = form
form = &enumerate("", "words", "parts", "piped", "placed", "hidden")
mpi_details_exec = @form@"""
    path = ini(mtt, details, run, mpi_prefix("system", require), '#!/bin/sh\necho "tool is $TOOL"\n')
    tests = {test.params["form"]: test for test in mtt.run(path).tests}
    hidden = tests.pop("hidden")
    assert hidden.status == "error" and "$MTTPY_RUN_UNDER" in hidden.reason
    assert [(test.status, Path(test.log).read_text().count("tool is there")) for test in tests.values()] == [
        ("pass", 2)
    ] * 5


def on_real_mpi(mtt, require, mpi, flags, tool, faults, details="module = Mpirun"):
    mtt.write("suite/faulty.c", Path(__file__).with_name("faulty.c").read_text())
    mtt.env |= {"OMPI_CC": "gcc", "MPICH_CC": "gcc", "OMPI_MCA_mpi_yield_when_idle": "1"}
    arguments = ", ".join(f'"{fault}"' for fault in ("healthy", *faults))
    path = ini(mtt, details, f"np = 2\nrun_under = {tool}\nargv = &enumerate({arguments})", mpi_prefix(mpi, require))
    ran = mtt.run(path, f"shell_build_command=mpicc -g {flags} -o where faulty.c")
    found = verdicts(ran)
    assert found.pop("healthy") == ("pass", "")
    return {fault: reason for fault, (status, reason) in found.items() if status == "fail"}


@pytest.mark.parametrize("mpi", [pytest.param(mpi, marks=pytest.mark.slow) for mpi in MPIS[:2]] + MPIS[2:])
def test_sanitizers_report_the_programs_faults_and_not_the_mpis(mtt, require, mpi):
    faults = ["overrun", "leak", "overflow"]
    assert on_real_mpi(mtt, require, mpi, "-fsanitize=address", "sanitizers", faults) == {
        "overrun": "AddressSanitizer: heap-buffer-overflow in overrun (faulty.c:11)",
        "leak": "LeakSanitizer: detected memory leaks in leak (faulty.c:13)",
    }
    found = on_real_mpi(mtt, require, mpi, "-fsanitize=undefined", "", ["overflow"])
    assert found == {"overflow": f"{UNDEFINED} at faulty.c:12"}
    found = on_real_mpi(mtt, require, mpi, "-fsanitize=thread", "sanitizers", ["race"])
    assert found == {"race": "ThreadSanitizer: data race in racer (faulty.c:14)"}


@pytest.mark.slow
@pytest.mark.parametrize(("mpi", "details"), [("system", TEMPLATE), ("ompi5", "module = Mpirun"), ("mpich", TEMPLATE)])
def test_valgrind_reports_the_programs_faults_and_not_the_mpis(mtt, require, mpi, details):
    require("valgrind")
    found = on_real_mpi(mtt, require, mpi, "", "valgrind --leak-check=full", ["overrun", "leak"], details)
    assert found == {
        "overrun": "valgrind: Invalid write of size 4 in overrun (faulty.c:11)",
        "leak": "valgrind: 693 bytes in 9 blocks are definitely lost in leak (faulty.c:13)",
    }
