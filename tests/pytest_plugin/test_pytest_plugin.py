"""`pytest --mtt`, in real pytest processes."""

import re
import signal
import subprocess
import sys
import time
from typing import NamedTuple
from xml.etree import ElementTree

import psutil
import pytest

from mttpy import engine

MIXED = """
[Test run: exits]
simple_a:tests = exit.sh
np = 1
argv = &enumerate(0, 1, 77, 2, "0 again")
[Test run: known]
simple_a:tests = exit.sh
np = 1
argv = &enumerate(0, 1)
xfail = a known bug
"""
BUILT = """
[Test get: x]
module = Noop
[Test build: x]
test_get = x
module = Shell
shell_build_command = cp /bin/true one; cp /bin/true two
[Test run: built]
test_build = x
simple_a:tests = &find_executables(".")
np = 1
"""
TRUE = "[Test run: plain]\nsimple_a:tests = true\nnp = 1\n"


class Session(NamedTuple):
    status: int
    out: str

    @property
    def outcomes(self):
        return dict(re.findall(r"^\S*?([^/\s]+::.*?) (PASSED|FAILED|SKIPPED|XFAIL|XPASS)\b", self.out, re.MULTILINE))


class Pytest:
    def __init__(self, mtt):
        self.mtt = mtt
        mtt.write("exit.sh", '#!/bin/sh\necho "leaving with $1"\nexit $1\n')
        mtt.write("pytest.ini", "")

    def start(self, *arguments):
        env = {**self.mtt.env, "PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1", "COLUMNS": "200"}  # the others are slow to load
        command = [sys.executable, "-m", "pytest", "-v", "-p", "mttpy", "--mtt-scratch=scratch", *arguments]
        output = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "text": True}
        return subprocess.Popen(command, cwd=self.mtt.folder, env=env, preexec_fn=_heed_ctrl_c, **output)

    def finish(self, process):
        out, _ = process.communicate(timeout=60)
        assert "INTERNALERROR" not in out and "Traceback" not in out, out
        return Session(process.returncode, out)

    def __call__(self, ini, *arguments):
        self.mtt.write("a.ini", ini)
        return self.finish(self.start("--mtt=a.ini", *arguments))


def _heed_ctrl_c():
    signal.signal(signal.SIGINT, signal.SIG_DFL)  # a shell's background jobs ignore it


@pytest.fixture
def run(mtt):
    return Pytest(mtt)


def ran(mtt):
    """What mttpy really started."""
    return [result.argv or result.name for result in engine.results(mtt.scratch).results if result.started]


def test_outcomes_junit_and_last_failed(mtt, run):
    first = run(MIXED, "--junitxml=out.xml", "-rs")
    assert first.status == 1
    assert list(first.outcomes.values()) == ["PASSED", "FAILED", "SKIPPED", "FAILED", "PASSED", "XPASS", "XFAIL"]
    assert "leaving with 2" in first.out
    assert "SKIPPED [1] a.ini:1" in first.out
    cases = list(ElementTree.parse(mtt.folder / "out.xml").iter("testcase"))
    assert [case.find("*/property").get("value") for case in cases] == [
        r.id for r in engine.results(mtt.scratch).results
    ]
    failed = [(case.get("classname"), case.get("name")) for case in cases if case.find("failure") is not None]
    assert failed == [("a.ini.exits", "exit.sh[np1-1]"), ("a.ini.exits", "exit.sh[np1-2]")]

    assert run(MIXED, "--lf").status == 1
    assert ran(mtt) == ["1", "2"]


def test_k_and_x_keep_the_rest_from_starting(mtt, run):
    stopped = run(MIXED, "-x", "-k", "exits and not np1-0")
    assert (stopped.status, stopped.outcomes) == (1, {"a.ini::exits::exit.sh[np1-1]": "FAILED"})
    assert ran(mtt) == ["1"]


def test_node_ids_from_two_arguments_are_one_run_without_the_other_file(mtt, run):
    mtt.write("b.ini", TRUE)
    session = run(MIXED, "--mtt=b.ini", "a.ini::exits::exit.sh[np1-0 again]", "a.ini::known")
    assert (session.status, len(session.outcomes)) == (0, 3)
    assert ran(mtt) == ["0 again", "0", "1"]


def test_collecting_builds_and_runs_no_test(mtt, run):
    session = run(BUILT, "--collect-only", "-qq")
    assert (session.status, session.out.split()[:2]) == (0, ["a.ini::built::one[np1]", "a.ini::built::two[np1]"])
    assert ran(mtt) == ["x", "x"]


def test_several_files_and_python_tests(mtt, run):
    mtt.write("build/b.ini", BUILT.replace("cp /bin/true two", "cp /bin/false three"))
    mtt.write("test_own.py", "def test_own(): pass")
    mtt.write("build/test_ignored.py", "def test_ignored(): pass")
    session = run(BUILT, "--mtt=build/b.ini", ".")
    assert session.outcomes == {
        "a.ini::built::one[np1]": "PASSED",
        "a.ini::built::two[np1]": "PASSED",
        "b.ini::built::one[np1]": "PASSED",
        "b.ini::built::three[np1]": "FAILED",
        "test_own.py::test_own": "PASSED",
    }


def test_last_failed_covers_a_file_outside_the_root(mtt, run, tmp_path_factory):
    outside = tmp_path_factory.mktemp("outside") / "b.ini"
    outside.write_text(failing := TRUE.replace("true", "true false"))
    run(failing, f"--mtt={outside}")
    again = run(failing, f"--mtt={outside}", "--lf")
    assert sorted(again.outcomes) == ["a.ini::plain::false[np1]", "b.ini::plain::false[np1]"]


def test_a_shipped_file_by_its_bare_name(run):
    session = run.finish(run.start("--mtt", "libfabric.ini", "libfabric.ini::version", "--collect-only", "-qq"))
    assert session.status == 0, session.out
    assert re.match(r"\S*libfabric.ini::version::version\n\n", session.out)


@pytest.mark.parametrize("arguments", [(), ("-k", "plain"), ("--collect-only",)], ids=["all", "others", "collect"])
def test_a_failed_build_is_never_a_success(run, arguments):
    session = run(BUILT + TRUE, "--mtt-set", "shell_build_command=echo no such $((6 * 7)); false", *arguments)
    assert session.status == 1
    assert "a.ini did not pass" in session.out
    if not arguments:
        assert session.outcomes == {"a.ini::built::all": "FAILED", "a.ini::plain::true[np1]": "PASSED"}
        assert "no such 42" in session.out


@pytest.mark.parametrize(
    ("ini", "status", "message"),
    [
        (TRUE + "requires = no-such-program\n", 5, "every test was skipped"),
        ("[Test get: x]\nmodule = Noop\n", 2, "has no test to run"),
        (TRUE + "timeout = soon\n", 2, "a.ini:4: "),
        (TRUE + "[Reporter: x]\nmodule = JSON\nfile = /dev/null/x\n", 1, "cannot write /dev/null/x"),
        (TRUE + "[MTT]\nbefore_mtt_start_exec = false\n", 1, "FAILED a.ini::plain::true"),
    ],
    ids=["skipped", "no tests", "mistake", "reporter", "hook"],
)
def test_what_no_test_would_show_is_not_a_success(run, ini, status, message):
    session = run(ini)
    assert session.status == status, session.out
    assert message in session.out


def test_a_missing_file_is_refused(run):
    session = run(TRUE, "--mtt=sub/b.ini", ".")
    assert (session.status, session.out.strip()) == (4, "ERROR: --mtt sub/b.ini: there is no such file")


def test_sections_that_wait_for_a_step_run_whole(mtt, run):
    mtt.write("bin/old", "#!/bin/sh")
    step = f"[Step: first]\ncommand = cp /bin/false {mtt.folder}/bin/new; echo 3\ncapture = code\n"
    built = BUILT.replace("cp /bin/true one", f"cp /bin/true one; test -e {mtt.folder}/bin/new || exit 1")
    built = built.replace("module = Shell", "module = Shell\nneeds = first")
    later = "[Test run: later]\nneeds = first\nsimple_a:tests = exit.sh\nnp = 1\nargv = &enumerate(0, @code@)\n"
    made = f'[Test run: made]\nneeds = first\nsimple_a:tests = &find_executables("{mtt.folder}/bin")\nnp = 1\n'
    session = run(step + built + later + made)
    assert list(session.outcomes.items()) == [
        ("a.ini::first::first", "PASSED"),
        ("a.ini::built::all", "PASSED"),
        ("a.ini::later::all", "FAILED"),
        ("a.ini::made::old[np1]", "PASSED"),
    ]
    assert "new" in ran(mtt)
    assert "leaving with 3" in session.out


@pytest.mark.parametrize("during", ["build", "test"])
def test_ctrl_c_ends_what_is_running(mtt, run, during):
    pid_file = mtt.folder / "pid"
    waiting = f"echo $$ >{pid_file}.new; mv {pid_file}.new {pid_file}; exec sleep 600"
    build = BUILT.replace("cp /bin/true one", waiting)
    mtt.write("a.ini", build if during == "build" else f"[Step: x]\ncommand = {waiting}\n[Reporter: x]\nmodule = JSON")
    with run.start("--mtt=a.ini") as process:
        while not pid_file.exists() and process.poll() is None:
            time.sleep(0.02)
        process.send_signal(signal.SIGINT)
        assert run.finish(process).status == 2
    assert not psutil.pid_exists(int(pid_file.read_text()))
    assert engine.results(mtt.scratch).state == "interrupted"
    assert (mtt.scratch / "report.json").exists() == (during == "test")


def test_without_the_option_nothing_is_collected_or_imported(mtt, run):
    mtt.write("a.ini", TRUE)
    mtt.write("test_own.py", "import sys\ndef test_own(): print(sorted(m for m in sys.modules if m[:5] == 'mttpy'))")
    session = run.finish(run.start("-rP"))
    assert session.outcomes == {"test_own.py::test_own": "PASSED"}
    assert "['mttpy', 'mttpy.pytest_plugin']" in session.out
    assert not mtt.scratch.exists()


def test_last_failed_runs_a_test_whose_section_needs_another(run):
    later = "[Test run: later]\nneeds = Test run: plain\nsimple_a:tests = false\nnp = 1\n"
    run(TRUE + later)
    assert run(TRUE + later, "--lf").outcomes == {"a.ini::later::false[np1]": "FAILED"}
