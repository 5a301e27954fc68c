"""What is not needed is not imported."""

import json
import subprocess
import sys

HEAVY = {"argcomplete", "email", "http", "jinja2", "psutil", "pytest", "rich", "sh", "smtplib", "ssl"}
HEAVY |= {"asyncio", "importlib.metadata", "tarfile", "urllib.request", "xml"}
PROBE = """
import json, sys
before = set(sys.modules)
from mttpy.cli.main import main
status = main(sys.argv[1:])
print(json.dumps([status, sorted(set(sys.modules) - before)]))
"""
ONE_TEST = "[Test run: x]\nsimple_a:tests = true\nnp = &enumerate(1)\n"


def imported(mtt, *arguments):
    command = [sys.executable, "-c", PROBE, *arguments]
    done = subprocess.run(command, cwd=mtt.folder, env=mtt.env, capture_output=True, text=True, check=True)
    status, modules = json.loads(done.stdout.splitlines()[-1])
    assert status == 0, done.stdout + done.stderr
    return set(modules)


def test_help_imports_no_command_and_nothing_heavy(mtt):
    modules = imported(mtt, "--help")
    assert modules & {*HEAVY, "lark", "mttpy.cli.run", "mttpy.engine"} == set()


def test_a_simple_run_imports_nothing_heavy_and_no_unused_plugin(mtt, install):
    groups = {"mttpy.modules": ["acme = acme"], "mttpy.features": ["acme = acme"], "mttpy.funclets": ["acme = acme"]}
    install("acme", groups, "")
    modules = imported(mtt, "-f", mtt.write("one.ini", ONE_TEST))
    assert "mttpy_plugins.specify.simple" in modules
    assert modules & {*HEAVY, "acme"} == set()
    assert modules & {f"mttpy_plugins.{name}" for name in ("get", "build", "analyze", "report.html")} == set()
