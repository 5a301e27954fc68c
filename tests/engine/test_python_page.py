"""The snippets of docs/python.md print what their comments say."""

import re
import subprocess
import sys

import pytest

from doc_snippets import snippets

SNIPPETS = snippets("python.md")


def output(mtt, *command):
    mtt.write("demo.ini", SNIPPETS["demo.ini"])
    done = subprocess.run(command, cwd=mtt.folder, env=mtt.env, capture_output=True, text=True)
    assert done.stderr == ""
    return done.stdout.splitlines()


@pytest.mark.parametrize("name", [name for name in SNIPPETS if name.endswith(".py")])
def test_python(mtt, name):
    printed = output(mtt, sys.executable, "-W", "error", mtt.write(name, SNIPPETS[name]))
    assert printed == re.findall(r"^# (.*)", SNIPPETS[name], re.MULTILINE)


def test_pytest(mtt):
    mtt.env |= {"PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1", "PYTEST_PLUGINS": "mttpy.pytest_plugin"}
    for line in SNIPPETS["pytest"].splitlines():
        last = output(mtt, "sh", "-c", f'"$0" -m {line}', sys.executable)[-1]
        assert re.search(rf"(^|= ){line.partition('# ')[2]}(, \d+ deselected)? in ", last), line
