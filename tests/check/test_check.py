"""`mttpy check`, and the same check before a run."""

import random
import re
import textwrap

import pytest

from mttpy.api import ConfigError
from mttpy.check.preflight import check, preflight
from mttpy.check.rehearsal import StaticEvaluator
from mttpy.config.language.scope import Evaluator
from mttpy.loading import open_project
from mttpy.plan.options import Options
from mttpy.run.listener import Listener

GOOD = """\
[MTT]
pkg = scm
[MPI Details: d]
exec = &test_executable() &test_argv()
[MPI get: g]
module = Noop
mpi_details = d
skip_section = &mtt_switch(&get_ini_val(mtt, pkg), ofed, 1, default, 0)
[MPI install: i]
module = Noop
mpi_get = g
[Test get: t]
module = Noop
[Test build: b]
module = Noop
test_get = t
[Test run: r]
test_build = b
simple_a:tests = /bin/true
save_stdout_on_pass = 1
"""


@pytest.fixture
def problems(tmp_path):
    def find(more="", *overrides, thorough=True, base=GOOD, **options):
        options = Options(overrides=overrides, cwd=tmp_path, env={"PATH": "/usr/bin:/bin"}, **options)
        text, evaluator = base + textwrap.dedent(more), StaticEvaluator if thorough else Evaluator
        with open_project("t.ini", options, Listener(), text=text, dry=thorough, evaluator=evaluator) as project:
            found = (check if thorough else preflight)(project)
        lines = (f"{each.origin.line}{'E' if each.is_error else 'W'} {each.message}" for each in found)
        return list(dict.fromkeys(lines))

    return find


@pytest.mark.parametrize("thorough", [True, False])
@pytest.mark.parametrize(
    ("more", "expected"),
    [
        ("argv = &enumerat(a)", "21E .*did you mean 'enumerate'"),
        ("argv = <<E\na\n&if(&shell('x'),\n  &divide(1))\nE", r"24E .*&divide\(a, b\) cannot take 1 argument"),
        ("argv = &test_wexitstatus()", "21E .*no test or command has ended"),
        ("argv = @a@\na = &get_ini_val('test run: r', argv)", "22E .*circle: argv -> a -> argv"),
        ("argv = &alps_hosts()", "21E .*is retired; use"),
        ("argv = " + "&step(1, 100)" * 6, "21E argv: more than the limit"),
        ("timeout = 1hr", "21E timeout = '1hr': expected a duration"),
        ("simple_a:timeout = &if(1, soon, 1)", "21E .*expected a duration"),
        ("analyze_module = OSUU", "(?i)21E .*did you mean 'osu'"),
        ("analyze_module = SKaMPI\nskampi_option = 1", "21E .*SKaMPI is retired; use"),
        ("mpi_details_exec = x", "21E .*has no 'exec:x'"),
        ("argv = -x  # why", "21W argv: what follows # is part of the value"),
        ("[mtt]\non_kill = true  # why", "22W on_kill: what follows # is part of the value"),
        ("pass = &eq(&test_wexitstatus(), 0))", r"21W pass: the last \) closes nothing"),
        ("timeout = &multiply(35, &test_np()))", r"21W timeout: the last \) closes nothing"),
        ("timeout = 60  # a minute", "21W timeout: what follows #"),
        ("when = nightly", "21E when = nightly: expected success"),
        ("simple_a:skipped = &test_wexitstatus() == 77", "21E simple_a:skipped is neither true nor false"),
        (
            "[mtt]\nafter_each_exec_pass = eq(&cmd_wexitstatus(), 0)",
            "22E after_each_exec_pass is neither true",
        ),
        ("timout = 5", "21W nothing reads the key 'timout'; did you mean 'timeout'"),
        ("argv = @sizee@ @size@\nsize = 1", "21W @sizee@ .*did you mean 'size'"),
        ("argv = @pkg@", r"21W @pkg@ is not a key of its section, so it is empty; write &get_ini_val\(mtt, pkg\)"),
        ("simple_a:exclusive = soon", "21E simple_a:exclusive = 'soon'"),
        ("nodes = a,b\nargv = -H @nodes@", "21W the key 'nodes' cannot take this value"),
        ("nodes = a,b\nargv = -H @nodes@\nretries = 1", "21W the key 'nodes' cannot take this value"),
        ("nodes = a,b", "21E nodes = 'a,b': expected a whole number"),
        ("requires = verbs\nargv = @requires@", "21E the file reads 'requires' as a variable, but it is a key"),
        ("[Test run: s]\ntest_build = bb\nsimple_a:tests = x", r"22E .*no section \[Test build: bb\]"),
        ("[Test runs: s]", r"21E .*did you mean \[Test run: s\]"),
        ("[Step: s]\ncommand = <<E\nif true; then\n  echo &scratch_root()\ndone\nE", "25E command: shell syntax error"),
        ("[Step: s]\ncommand = true\nneeds = s", "23E these sections need each other"),
        ("[Test get: u]\nmodule = Download", "21E .*needs the key 'download_url'"),
        ("[mtt]\ndbase_url = x", "22W dbase_url is retired; use"),
        ("[mtt]\nfunclet_inline = sub f { 1 }", "22E this is Perl"),
    ],
    ids=lambda text: text[:25],
)
def test_one_mistake_is_one_line(problems, more, expected, thorough):
    found = problems(more + "\n", thorough=thorough)
    assert len(found) == 1, found
    assert re.match(expected, found[0])


@pytest.mark.parametrize(
    "more",
    [
        "timeout = &shell('cat limit')m",
        "np = &divide(8, &getenv(PPN))",
        "np = &max(1, 4 / &env_max_hosts())",
        "pass = &and(&test_wifexited(), &regexp(&cmd_stdout(), ok))",
        "argv = &executable(mtt, pkg) &cmd_wexitstatus()",
        "matrix = timeout\ntimeout = &enumerate('1m', '2m')",
        "[SKIP Test build: x]\nmodule = Nope\ntimout = &nope()",
        "[Step: s]\ncommand = for x in a; do :; done &if(&slurm_job(), '> log', '')",
        "[Step: s]\ncommand = <<E\n#!/usr/bin/env python3\nprint((1))\nE",
        "[Step: s]\ncommand = a=( 1 2 ); ls !(x)",
        "[Lock]",
        "when = yes",
        "skip_section = broken on this host",
        "pass = &if(&test_wifexited(), '&eq(&test_wexitstatus(), 0)', no) \nskipped = no",
        "[Step: s]\ncommand = true  # a shell's own comment",
        "test_get = gone\nmpi_get = gone",
        "[Step: s\N{NO-BREAK SPACE}]\ncommand = true",
    ],
)
def test_what_is_right_is_left_alone(problems, more):
    assert problems(more + "\n") == []


def test_a_run_looks_only_at_what_it_would_use(problems):
    more = "spare = &nope()\n[Test run: s]\ntest_build = b\ntimeout = x\n"
    assert problems(more, thorough=False, no_sections=["run:.s"]) == []
    assert problems(more, "run:skip_section=yes", thorough=False) == []
    assert [line[:3] for line in problems(more)] == ["21W", "21W", "24E"]


def test_slips_on_the_command_line(problems):
    assert problems("", "pkg=ofed", "timeout=1m", "hostlist=a", "send_startup_mail=0", thorough=False) == []
    assert problems("", "pgk=ofed", thorough=False) == ["0W nothing reads the key 'pgk'; did you mean 'pkg'?"]
    assert problems("", "nope:np=1") == ["0W its pattern matches no section"]
    assert problems("", "pkg=ofd")[0].endswith("did you mean 'ofed'?")


def test_check_runs_nothing_and_lists_everything(mtt):
    mtt.write("bin/hostname", "#!/bin/sh\ntouch ran\n")
    text = """
        [MTT]
        scratch = &shell("bin/hostname")
        funclet_inline = <<E
        open("ran", "w")
        def mine(a, b=1): pass
        E
        stray
        [Step: s]
        include_section = nope
        skip_section = &shell("bin/hostname")&perl('open F, ">ran"')&create_file(ran)
        command = echo &mine(1) &mine() "$(touch ran)"
    """
    ran = mtt.command("check", "-f", mtt.write("t.ini", text))
    assert (ran.status, re.findall(r"t\.ini:(\d+): error", ran.out)) == (2, ["7", "9", "11"])
    assert sorted(path.name for path in mtt.folder.iterdir()) == ["bin", "t.ini"]


def test_a_run_stops_before_anything_or_keeps_going(mtt):
    text = "[Step: good]\ncommand = true\n[Step: bad]\ncommand = echo &nope()\n"
    ran = mtt.run(text)
    assert (ran.status, mtt.scratch.exists()) == (2, False)
    assert "test.ini:4: command: there is no funclet &nope()" in ran.err
    ran = mtt.run(text, "--keep-going")
    assert (ran.status, {each.name: each.status for each in ran.results}) == (1, {"good": "pass", "bad": "error"})


@pytest.mark.parametrize("unrelated", ["", "keep_runs = 5"])
def test_a_value_that_a_newer_key_cannot_take_is_left_to_the_variable(mtt, unrelated):
    more = f"argv = @nodes@ &get_ini_val(mtt, jobs)\n[mtt]\njobs = -j8\n{unrelated}\n"
    ran = mtt.run(GOOD + more, "nodes=n1,n2")
    tests = [(each.status, each.command) for each in ran.results if each.phase == "test_run"]
    assert (ran.status, tests) == (0, [("pass", "/bin/true n1,n2 -j8")])
    assert ran.err.count("the key 'jobs' cannot take this value") == 1


@pytest.mark.parametrize("unrelated", ["", "keep_runs = 5"])
def test_a_key_counts_though_the_file_reads_it_as_a_variable(mtt, unrelated):
    more = f"retries = 2\nargv = --retries=@retries@\n[mtt]\n{unrelated}\n"
    ran = mtt.run(GOOD.replace("/bin/true", "/bin/false") + more)
    assert [(test.command, len(test.tries)) for test in ran.tests] == [("/bin/false --retries=2", 3)]
    assert ran.err == ""


def test_a_number_is_read_as_perl_read_it_and_an_empty_group_is_named(mtt):
    more = """
        simple_a:timeout = &multiply(0.05, &test_np()))
        merge_stdout_stderr = 1  # as usual
        simple_a:argv = 30
        simple_b:tests = &find_executables("nowhere")
    """
    ran = mtt.run(GOOD.replace("/bin/true", "/bin/sleep") + textwrap.dedent(more))
    assert [test.status for test in ran.tests] == ["timeout"]
    assert "test.ini:25: [Test run: r] simple_b:tests finds no tests" in ran.err


def test_the_shipped_files_are_clean(mtt, pytestconfig):
    files = sorted((pytestconfig.rootpath / "ini").glob("*.ini"))
    ran = mtt.command("check", *files)
    assert ran.out.splitlines() == [f"{file}: no errors, no warnings" for file in files]


def test_no_damaged_file_gives_a_traceback(problems):
    pick = random.Random(3)
    keys = re.split(" ", "module needs matrix when exec np timeout test_build mpi_details services wrappers shell x:y")
    values = ["", "&step(1, 2)", "@np@", "&if(", "all", "'", "&sum(@x@, $ENV{A} / 0)", "&val(\\", "a b", "\0", "Shell"]
    headers = ["[Step: s]", "[Service: all]", "[Wrapper: all]", "[Reporter: r]", "[Test run:]", "[x]"]
    complaints = 0
    for number in range(100):
        lines = GOOD.splitlines()
        for _ in range(pick.randint(1, 5)):
            line = pick.choice(headers) if pick.random() < 0.2 else f"{pick.choice(keys)} = {pick.choice(values)}"
            lines.insert(pick.randint(1, len(lines)), line)
        try:
            complaints += bool(problems(base="\n".join(lines), thorough=number % 8 == 0))
        except ConfigError:
            complaints += 1
    assert complaints > 30


@pytest.mark.parametrize(
    "line",
    [
        'pass = "&eq(&test_wexitstatus(), 0)"',
        "skipped = '&eq(&test_wexitstatus(), 77)'",
        "pass = &test_wexitstatus() 0",
        'when = "0"',
        "when = &eq(1, 2) 0",
    ],
)
def test_a_condition_that_would_always_hold_is_refused(mtt, line):
    ran = mtt.run(f"[Step: a]\ncommand = exit 3\n{line}\n")
    assert ran.status == 2
    assert ".ini:3" in ran.err


@pytest.mark.parametrize(("flag", "status"), [("cuda", "pass"), ("0", "skip")])
def test_when_may_be_one_variable(mtt, flag, status):
    ran = mtt.run(f"[Step: a]\nflag = {flag}\nwhen = @flag@\ncommand = true\n")
    assert ran.result("a").status == status


def test_another_sections_variable_does_not_change_a_key(mtt):
    other = "[Step: b]\nretries = 1\nxfail = bug 12\ncommand = echo @retries@ @xfail@; false\n"
    assert mtt.run(f"[Step: a]\nretries = twice\ncommand = true\n{other}").status == 2
    assert mtt.run(other).result("b").status == "xfail"
