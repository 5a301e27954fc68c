import re
from pathlib import Path

from plugins.launch.ranks import ini

HANG = "#!/bin/sh\nexec sleep 600\n"


def output(test):
    return "".join(Path(path).read_text() for path in (test.log, *test.files.values()))


def test_stacks_come_between_their_hooks(mtt, require):
    require("mpirun", "gdb")
    top = """docommand_timeout_backtrace_program = gstack
docommand_timeout_pernode_before_each_backtrace_program = echo "node's turn"
docommand_timeout_before_each_backtrace_program = echo before %PID%
docommand_timeout_after_each_backtrace_program = echo after %PID%"""
    (test,) = mtt.run(ini(mtt, "exec = ./where", "np = 1\ntimeout = 0.3", program=HANG, top=top)).tests
    assert test.status == "timeout"
    pattern = r"node's turn\n--- \S+: process (\d+) \(sleep\) ---\nbefore \1\n.*#0 .*nanosleep.*after \1\n"
    assert re.search(pattern, output(test), re.DOTALL), output(test)


def test_a_backtrace_that_hangs_has_its_own_limit(mtt, require):
    require("mpirun")
    top = """docommand_timeout_backtrace_program = gdb
docommand_timeout_backtrace_timeout = 0.5
docommand_timeout_before_each_backtrace_program = echo so far; sleep 600"""
    (test,) = mtt.run(ini(mtt, "exec = ./where", "np = 1\ntimeout = 0.3", program=HANG, top=top)).tests
    assert test.status == "timeout"
    assert "so far" in output(test) and "cut short after 0.5 s" in output(test)
