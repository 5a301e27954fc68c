"""A failure inside a script is not lost."""

from pathlib import Path

import pytest


@pytest.mark.parametrize(
    ("script", "status"),
    [
        ("false\necho done", "fail"),
        ("false | cat", "fail"),
        ("false; true", "fail"),
        ("false || true\necho done", "pass"),
        ("#!/bin/sh\nfalse\necho done", "pass"),
        ("if false; then exit 1; fi", "pass"),
        ("make gone && make check\necho done", "fail"),
        ("cd gone && make\necho done", "fail"),
        ("mpirun --no-such-option && echo good\necho done", "error"),
        ("false &\nwait", "fail"),
        ("taskset -c 0 mpirun --nope && echo good\necho done", "error"),
        ("RUN=mpirun\n$RUN --nope && echo good\necho done", "error"),
        ("(cd . && make gone) &\nwait", "fail"),
        ("(cd . && make gone) && echo good\necho done", "fail"),
        ("go() { make gone; echo end; }\ngo && echo good\necho done", "fail"),
        ("make gone && { echo it should fail; exit 1; }\necho done", "pass"),
        ("command -v mpirun.gone && echo found\necho done", "pass"),
        ("sleep 60 &\nkill $!\nwait", "pass"),
        ("test -e gone && rm gone\ncc gone.c && HAVE=1\necho done", "pass"),
    ],
)
def test_a_step_stops_at_its_first_failing_command(mtt, script, status):
    assert mtt.run(f"[Step: s]\ncommand = <<X\n{script}\nX\n").result("s").status == status


@pytest.mark.parametrize("key", ["start", "stop"])
def test_so_does_a_service(mtt, key):
    ran = mtt.run(f"[Service: db]\n{key} = <<X\nfalse | cat\ntrue\nX\n[Step: s]\nservices = db\ncommand = true\n")
    assert ran.status == 1
    assert f"the {key} of db" in ran.result("s").reason


@pytest.mark.parametrize(
    "script",
    [
        "LAUNCH 2>&1 | tee out",
        "LAUNCH | tee out; echo cleaned",
        "rm nothing; LAUNCH > out; echo cleaned",
        "rm nothing\nLAUNCH\necho cleaned",
        "#!/bin/sh\nps | grep -c nothing-at-al[l]\nenv \\\n  LAUNCH |\n  tee out\nrm nothing\necho cleaned",
        "go() {\n  LAUNCH\n  true\n}\ngo\necho cleaned",
        "(cd . && LAUNCH; echo)\necho cleaned",
        "rm nothing\ncd . && LAUNCH && echo good\necho cleaned",
        'cmd="LAUNCH"\necho $cmd | grep -q nothing\neval ${cmd}\necho cleaned',
        "pgrep -x &test_executable()\nrm program.out\nX=1 LAUNCH\nls no/program; echo cleaned",
        "for i in 1; do time LAUNCH; done\necho cleaned",
        "#!/bin/bash\nset -uo pipefail\nLAUNCH && echo good\necho cleaned",
        "strings &test_executable() | grep -q asan && export A=1\nLAUNCH",
        "LAUNCH\nsh -c 'pgrep -x &test_executable()'\necho cleaned",
        "test -n '' && LAUNCH && exit\nLAUNCH",
        "yes | LAUNCH",
        "LAUNCH > out && grep -q WARN out && echo warned\necho cleaned",
        "LAUNCH > out; grep WARN out | wc -l\necho cleaned",
        "for x in false env; do\n$x LAUNCH && break\ndone\necho cleaned",
        'false\nif [ $? = 0 ]; then exit; fi\nLAUNCH | tee out\necho "status $?" cleaned',
        "sh LAUNCH | tee out\necho cleaned",
        "./$MTT_TEST_EXECUTABLE &test_argv()\necho cleaned",
        "LAUNCH &\nwait\necho cleaned",
        "LAUNCH &\nsleep 0.1\necho cleaned",
        "echo cleaned\nLAUNCH > out &",
        "LAUNCH &\npid=$!\nwait $pid\necho cleaned",
        "for i in 1 2; do LAUNCH | tee out & done; wait; echo cleaned",
        "LAUNCH 2>&1 | grep -v noise",
        "LAUNCH | grep -Ev noise | tee out\necho cleaned",
        'out=$(LAUNCH)\necho "$out" cleaned',
        "LAUNCH\nrc=$?\necho cleaned $rc",
        "cat <<E\nLAUNCH || true\nE\nLAUNCH; echo cleaned",
        'run() { echo "+ $*"; "$@"; }\nrun rm nothing\nrun LAUNCH\necho cleaned',
        'run() { "$@" 2>&1 | tee out; }\nrun LAUNCH',
        "run() {\n LAUNCH\n return $?\n}\nrun\necho cleaned",
        "cp &test_executable() copy\n./copy &test_argv()\nrm copy",
        'echo "LAUNCH" > job.sh\nsh job.sh\nrm job.sh',
        'cmd="LAUNCH | tee out"\neval $cmd',
        "(cd . && LAUNCH && echo ok) 2>&1 | tee out\necho cleaned",
        "sleep 60 &\nmonitor=$!\nLAUNCH &\nwait $!\nkill $monitor",
        'trap "echo failed" ERR\nLAUNCH\necho cleaned',
        "for i in &test_argv() 0; do ./program $i && echo ok; done",
        "set -e\nold=$(ls | grep ^core | wc -l)\nLAUNCH | tee out",
        "LAUNCH | tee out\ngrep -c warning out | cat",
        "LAUNCH | tee out\nexit $?",
        "LAUNCH | tee out\nrc=$?\necho cleaned\nexit $rc",
        "LAUNCH >out 2>&1 || cat out",
        "LAUNCH || echo FAILED",
        "timeout 9 LAUNCH\nif [ $? -eq 124 ]; then exit 1; fi",
        ">out LAUNCH <<E\ninput\nE\necho cleaned",
        "#!/bin/dash\nLAUNCH | tee out\necho cleaned",
        'LAUNCH || echo "failed at $(date)"',
        "LAUNCH || { echo failed; df -h .; }",
        "for i in 1 2; do LAUNCH || break; done",
        "clean() { rm -f out; exit; }\ntrap clean EXIT\nLAUNCH | tee out",
        "exec LAUNCH | tee out",
        "LAUNCH > out\nexec cat out",
        "LAUNCH &\np=$!\n(sleep 60; kill $p) &\nwait $p\necho cleaned",
        "run() { ./program $1 && return; return 1; }\nrun &test_argv()\nrun 0",
        "n=$(LAUNCH | grep -c ERROR)\ntest $n = 0",
        "echo start && LAUNCH",
        "echo start; LAUNCH",
    ],
)
def test_exec_is_judged_by_its_launch(mtt, script):
    mtt.write("program", "#!/bin/sh\nexit $1\n")
    script = script.replace("LAUNCH", "./&test_executable() &test_argv()")
    run = "[Test run: r]\nnp = 1\nsimple_a:tests = program\nargv = &enumerate(0, 3, 77)\n"
    ran = mtt.run(f"[MPI Details: d]\nexec = <<X\n{script}\nX\n{run}")
    assert [(test.status, test.exit_code) for test in ran.tests] == [("pass", 0), ("fail", 3), ("skip", 77)]
    assert ("cleaned" in Path(ran.tests[1].log).read_text()) == ("cleaned" in script)


@pytest.mark.parametrize(
    "script",
    [
        "false || true\necho",
        "false\ntest $? = 1",
        "if false; then exit 1; fi\necho",
        "false || rc=$?\ntest $rc = 1",
        "go() { false; }\ngo\ntest $? = 1",
        "false\nexit $(($? != 1))",
        "false\nexit 0",
        "false && exit 1\necho",
        "false\nrc=$?\nif [ $rc -eq 124 -o $rc = 1 ]; then rc=0; fi\nexit $rc",
        "grep ERROR /dev/null | wc -l | grep -qx 0",
        'run() { "$@"; }\nrun false || true\necho',
    ],
)
def test_an_exec_script_may_decide_for_itself(mtt, script):
    ran = mtt.run(f"[MPI Details: d]\nexec = <<X\n{script}\nX\n[Test run: r]\nnp = 1\nsimple_a:tests = false\n")
    assert ran.result("false").status == "pass"


def test_a_service_is_not_ready_while_a_line_of_its_probe_fails(mtt):
    service = "[Service: db]\ncommand = sleep 60\nready_command = false; true\nready_timeout = 0.3\n"
    assert mtt.run(f"{service}[Step: s]\nservices = db\ncommand = true\n").result("s").status == "timeout"


def test_an_empty_program_does_not_pass_as_an_empty_script(mtt):
    mtt.write("program", "").chmod(0o755)
    result = mtt.run("[Test run: r]\nnp = 1\nsimple_a:tests = program\n").result("program")
    assert (result.status, result.reason) == ("error", "program is an empty file")


def test_the_trace_of_an_exec_script_shows_only_its_own_lines(mtt):
    ran = mtt.run(
        "[MPI Details: d]\nexec = <<X\nset -x\nfalse\n: done\nX\n[Test run: r]\nnp = 1\nsimple_a:tests = false\n"
    )
    assert ran.result("false").status == "fail"
    assert Path(ran.result("false").log).read_text().replace("+", "").split() == ["false", ":", "done"]


@pytest.mark.parametrize("ending", ["kill $!", "true"])
def test_a_server_in_the_background_need_not_end_by_itself(mtt, ending):
    mtt.write("program", "#!/bin/sh\nsleep $1\n")
    script = f"./program 60 &\n./program 0\n{ending}"
    ran = mtt.run(f"[MPI Details: d]\nexec = <<X\n{script}\nX\n[Test run: r]\nnp = 1\nsimple_a:tests = program\n")
    assert ran.result("program").status == "pass"


def test_a_grep_for_a_word_of_success_still_decides(mtt):
    details = "[MPI Details: d]\nexec = &test_executable() | grep -v noise | grep PASSED\n"
    assert mtt.run(f"{details}[Test run: r]\nnp = 1\nsimple_a:tests = true\n").result("true").status == "fail"


def test_a_launch_that_a_failed_cd_prevents_has_not_passed(mtt):
    details = "[MPI Details: d]\nexec = <<X\ncd gone && &test_executable()\necho done\nX\n"
    assert mtt.run(f"{details}[Test run: r]\nnp = 1\nsimple_a:tests = true\n").result("true").status == "fail"


def test_a_result_shows_its_script_as_written_and_its_repro_fails_as_it_did(mtt):
    ran = mtt.run("[MPI Details: d]\nexec = &test_executable() | cat\n[Test run: r]\nnp = 1\nsimple_a:tests = false\n")
    assert ran.result("false").command == "false | cat"
    assert mtt.command("repro", ran.result("false").id, "-s", ran.scratch, "--run").status == 1


def test_exec_starts_a_program_that_is_listed_by_its_bare_name(mtt):
    mtt.write("program", "#!/bin/sh\n")
    ini = "[MPI Details: d]\nexec = &test_executable()\n[Test run: r]\nnp = 1\nsimple_a:tests = program\n"
    assert mtt.run(ini).result("program").status == "pass"


def test_a_missing_tool_does_not_pass_a_test_that_must_fail(mtt):
    run = "[Test run: r]\nnp = 1\nsimple_a:tests = true\npass = &ne(&test_wexitstatus(), 0)\n"
    result = mtt.run(f"[MPI Details: d]\nexec = gone-tool &test_executable() >out 2>&1\n{run}").result("true")
    assert (result.status, result.reason) == ("error", "not launched: there is no gone-tool")


@pytest.mark.parametrize(
    "rule",
    [
        "pass = &eq(&test_wexitstatus(), 0)\npass = &eq(&test_wexitstatus(), 0)",
        "pass = &test_wifexited() &eq(&test_wexitstatus(), 0)",
        "skipped = &eq(&test_wexitstatus(), 77)\nskipped = &eq(&test_wexitstatus(), 77)",
    ],
)
def test_each_answer_of_a_rule_must_be_true(mtt, rule):
    assert mtt.run(f"[Test run: r]\nnp = 1\nsimple_a:tests = false\n{rule}\n").result("false").status == "fail"


@pytest.mark.parametrize(("word", "status"), [("nothing", 1), ("prepare", 0), ("true", 0)])
def test_a_needed_step_does_not_hide_that_nothing_matches(mtt, word, status):
    ini = "[Step: prepare]\ncommand = :\n[Test run: r]\nneeds = prepare\nnp = 1\nsimple_a:tests = true\n"
    assert mtt.run(ini, "-k", word).status == status
