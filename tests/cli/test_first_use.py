"""`mttpy init`, `--help`, colour and completion."""

import contextlib
import os
import pty
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from mttpy.cli.main import main
from mttpy.extensions.plugin_hooks import PluginHooks
from mttpy.extensions.registry import Registry

SCRIPTS = Path(sys.executable).parent


def test_init_writes_a_short_file_that_runs_on_the_mpi_here(mtt, require):
    require("mpicc", "mpirun")
    assert mtt.command("init").status == 0
    text = (mtt.folder / "mtt.ini").read_text()
    assert len(text.splitlines()) < 50
    checked = mtt.command("check", "-f", "mtt.ini")
    assert (checked.status, checked.err) == (0, "")
    ran = mtt.run("mtt.ini", "-k", "c_ring")
    assert ran.status == 0, ran.out + ran.err
    assert [(test.name, test.np, test.status) for test in ran.tests] == [("c_ring", 2, "pass")]
    assert "mpirun -n 2" in ran.tests[0].command
    assert f"Report: {mtt.scratch}/report.html" in ran.out


@pytest.mark.parametrize("variable", ["MTTPY_TEST_OMPI5", "MTTPY_TEST_MPICH"])
def test_init_with_an_mpi_whose_own_compilers_are_missing(mtt, require, variable):
    prefix = os.environ.get(variable, f"${variable}")
    require(f"{prefix}/bin/mpicc")
    mtt.env["PATH"] = f"{prefix}/bin:{mtt.env['PATH']}"
    assert f"{prefix}/bin/mpicc (c)" in mtt.command("init").out
    ran = mtt.run("mtt.ini", "-k", "ring")
    assert ran.status == 0, ran.out + ran.err
    assert ran.result("c_ring").command.startswith(f"{prefix}/bin/mpirun")


def test_init_without_an_mpi_runs_and_can_be_switched_on_later(mtt, require):
    require("mpicc", "mpirun")
    (mtt.folder / "bin").mkdir()
    (mtt.folder / "bin" / "uname").symlink_to(shutil.which("uname"))
    bare = {"PATH": str(mtt.folder / "bin")}
    assert "no mpicc on PATH" in mtt.command("init", "my file.ini", env=bare).out
    ran = mtt.run("my file.ini", env=bare)
    assert (ran.status, ran.err, [test.status for test in ran.tests]) == (0, "", ["pass"])
    assert (mtt.scratch / "report.html").exists()

    text = (mtt.folder / "my file.ini").read_text()
    later = mtt.run(text.replace("[SKIP ", "["), "-k", "c_hello or uname")
    assert [(test.name, test.status) for test in later.tests] == [("uname", "pass"), ("c_hello", "pass")]


def test_init_never_overwrites(mtt):
    mtt.write("mtt.ini", "mine")
    (mtt.folder / "link.ini").symlink_to("target.ini")
    for name in ("mtt.ini", "link.ini"):
        ran = mtt.command("init", name)
        assert ran.status == 2
        assert f"{name} exists already" in ran.err
    assert (mtt.folder / "mtt.ini").read_text() == "mine"
    assert not (mtt.folder / "target.ini").exists()


@pytest.mark.parametrize("command", ["", *(each.name for each in PluginHooks(Registry()).subcommands(print))])
def test_help_fits_a_screen(command, capsys, monkeypatch):
    monkeypatch.setenv("COLUMNS", "80")
    with contextlib.suppress(SystemExit):
        main([*command.split(), "--help"])
    lines = capsys.readouterr().out.splitlines()
    assert lines[0].startswith("usage: mttpy")
    assert len(lines) <= 24
    assert max(map(len, lines)) <= 80


def on_a_terminal(mtt, command, env, typed=b""):
    ours, theirs = pty.openpty()
    env = {**{name: value for name, value in mtt.env.items() if "COLOR" not in name}, "TERM": "xterm", **env}
    streams = {"stdin": theirs, "stdout": theirs, "stderr": theirs}
    with (
        subprocess.Popen(command, cwd=mtt.folder, env=env, start_new_session=True, **streams),
        open(ours, "r+b", 0) as tty,
    ):
        os.close(theirs)
        tty.write(typed)
        shown = b""
        with contextlib.suppress(OSError):  # how a terminal says that the other side has closed
            while chunk := tty.read(4096):
                shown += chunk
    return shown.decode()


@pytest.mark.parametrize("no_color", ["", "1"])
def test_no_color(mtt, no_color):
    ini = mtt.write("a.ini", "[Step: quick]\ncommand = false\n[Step: long enough for the bar]\ncommand = sleep 1\n")
    shown = on_a_terminal(mtt, [sys.executable, "-m", "mttpy", "-f", ini], {"NO_COLOR": no_color})
    assert "exit status 1" in shown
    assert bool(re.search(r"\x1b\[(\d+;)*[349]\d(;\d+)*m", shown)) == (not no_color)


def test_completion_in_bash(mtt):
    mtt.write("nightly.ini", "")
    mtt.write("nightly.txt", "")
    expected = {
        "tri": "triage",
        "results --js": "results --json",
        "--keep-g": "--keep-going",
        "-f nigh": "-f nightly.ini",
        "check -f mtt_ucx": "check -f mtt_ucx_oshmem.ini",
        "nigh": "nightly.ini",
        "completion z": "completion zsh",
    }
    typed = "".join(f"mttpy {line}\t\x01echo got: \n" for line in expected)  # Ctrl-A goes to the start of the line
    mtt.write("rc", "source <(mttpy completion bash)")
    env = {"PATH": f"{SCRIPTS}:{os.defpath}", "HOME": str(mtt.folder), "INPUTRC": os.devnull, "TERM": "dumb"}
    shown = on_a_terminal(mtt, ["bash", "--noprofile", "--rcfile", "rc", "-i"], env, f"{typed}exit\n".encode())
    assert re.findall(r"^got: mttpy (.*?)\r", shown, re.MULTILINE) == list(expected.values())
