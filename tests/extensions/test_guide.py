"""docs/plugins.md: its code is the example's or is run here, and its tables match the API."""

import inspect
import os
import re
import shutil
from pathlib import Path

import pytest

from doc_snippets import TOP, snippets
from mttpy import api
from support import pip_install

GUIDE = (TOP / "docs" / "plugins.md").read_text()
SNIPPETS = snippets("plugins.md")
SITE_FILES = {name: text for name, text in SNIPPETS.items() if "/" not in name}


def check_site_run(mtt, ran):
    assert ran.status == 1, ran.out + ran.err
    assert ran.err == ""
    assert ran.result("tool", "mpi_install").info["version"] == "1.0"
    assert [(test.argv, test.status, [metric.value for metric in test.metrics]) for test in ran.tests] == [
        ("1", "fail", []),
        ("2", "pass", [20]),
        ("4", "pass", [40]),
    ]
    lines = sorted(Path(ran.tests[2].log).read_text().splitlines())
    assert lines == [f"rank {rank} at niceness {min(os.nice(0) + 3, 19)}: 40 MB/s" for rank in (0, 1)]
    verdict, cause = (mtt.scratch / "tally.txt").read_text().splitlines()
    assert verdict == "failed"
    assert "argv=1" in cause


@pytest.mark.parametrize("path", sorted(SNIPPETS.keys() - SITE_FILES.keys()))
def test_the_steps_are_the_example(path):
    assert SNIPPETS[path] in (TOP / path).read_text()


def test_each_kind_as_a_site_file(mtt):
    for name, text in SITE_FILES.items():
        mtt.write(f"elsewhere/{name}", text)
    check_site_run(mtt, mtt.run(mtt.folder / "elsewhere" / "site.ini"))


def test_each_kind_from_a_package_by_pip_install_alone(mtt):
    project = mtt.folder / "project"
    shutil.copytree(TOP / "examples" / "mttpy-inline" / "src", project / "src")
    names = [name.removesuffix(".py") for name in SITE_FILES if name.endswith(".py")]
    for name in names:
        mtt.write(f"project/src/acme/{name}.py", SITE_FILES[f"{name}.py"])
    metadata = SNIPPETS["examples/mttpy-inline/pyproject.toml"]
    modules = "".join(f'{name} = "acme.{name}"\n' for name in names if name != "sizes")
    metadata = metadata.replace('modules"]\n', f'modules"]\n{modules}')
    mtt.write("project/pyproject.toml", metadata.replace('funclets"]\n', 'funclets"]\nsizes = "acme.sizes"\n'))
    mtt.env |= pip_install(project, mtt.folder / "site")

    check_site_run(mtt, mtt.run(SITE_FILES["site.ini"], "plugin_files="))
    listed = mtt.command("plugins")
    assert listed.status == 0
    assert re.search(r"mttpy-inline 1\.0\.0\n.*eachfile.*\n.*&doublings &macro", listed.out, re.IGNORECASE)
    assert re.search(r"eachfile_flags.*Its arguments", mtt.command("help", "EachFile").out, re.DOTALL)

    ran = mtt.run(TOP / "examples" / "mttpy-inline" / "ring.ini", "-k", "np=2")
    assert [(test.name, test.argv, test.status) for test in ran.tests] == [("ring", "1", "pass")], ran.out


def test_the_earlier_example_keeps_the_words_that_mttpy_has_taken_since(mtt):
    shutil.copytree(Path(__file__).with_name("mttpy-cmake"), mtt.folder / "project")
    mtt.env |= pip_install(mtt.folder / "project", mtt.folder / "site")
    listed = mtt.command("plugins")
    assert listed.status == 0
    assert "mttpy_cmake.ctest (mttpy-cmake 1.0.0) replaces the built-in module 'ctest'" in listed.out
    assert "ctest_options" not in mtt.command("help", "CTest").out

    mtt.write("suite/CMakeLists.txt", "project(x NONE)\nenable_testing()\nadd_test(NAME greet COMMAND /bin/echo hi)")
    ran = mtt.run("""
        [Test get: x]
        module = Copytree
        copytree_directory = suite
        [Test build: x]
        test_get = x
        module = CMake
        [Test run: x]
        test_build = x
        specify_module = CTest
        xfail = &cmake_cache(CMAKE_BUILD_TYPE)
        """)
    assert [(test.command, test.reason) for test in ran.tests] == [("/bin/echo hi", "expected to fail: Release")]


def test_every_hook_is_listed_with_its_arguments():
    rows = re.findall(r"^\| (`mtt_.*?) \| (?:`(.*?)` )?\| .* \| .* \|$", GUIDE, re.MULTILINE)
    listed = {hook: arguments for hooks, arguments in rows for hook in re.findall(r"\w+", hooks)}
    hooks = {name: hook for name, hook in vars(api.hooks).items() if name.startswith("mtt_")}
    assert listed == {name: ", ".join(inspect.signature(hook).parameters) for name, hook in hooks.items()}


def test_every_public_name_is_listed():
    listed = set(re.findall(r"`(\w+)`", GUIDE.partition("## The names in")[2]))
    public = {name for name, value in vars(api).items() if name[0] != "_" and not inspect.ismodule(value)}
    assert public - listed == set()
    assert {name for name in listed - public if name[0].isupper()} == {"Path", "None"}
