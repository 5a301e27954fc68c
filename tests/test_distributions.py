"""The sdist, and the wheel made from it. tools/check-wheel runs the main job from a clean install."""

import shutil
import subprocess
import sys
import tarfile
import zipfile
from pathlib import Path

import pytest

TOP = Path(__file__).parents[1]
PACKAGES = {"mttpy": "mttpy", "ini": "mttpy/ini", "plugins/mttpy_plugins": "mttpy_plugins"}
LITTER = shutil.ignore_patterns(".*", "__pycache__", "*.egg-info", "mtt-scratch")


def files_under(folder):
    return {str(path.relative_to(folder)) for path in folder.rglob("*") if path.is_file()}


@pytest.fixture(scope="module")
def built(tmp_path_factory):
    """From a copy, so that no list of files left by an earlier build makes up for a missing rule."""
    work = tmp_path_factory.mktemp("distributions")
    (work / "tree").mkdir()
    for name in ("mttpy", "ini", "plugins", "docs", "tests", "tools"):
        shutil.copytree(TOP / name, work / "tree" / name, ignore=LITTER)
    for path in [*TOP.glob("*.md"), *TOP.glob("*.toml"), TOP / "setup.cfg", TOP / "MANIFEST.in"]:
        shutil.copy(path, work / "tree")
    before = files_under(work / "tree")
    command = [sys.executable, "-m", "build", "--no-isolation", "--outdir", work, work / "tree"]
    done = subprocess.run(command, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    return before, next(work.glob("*.tar.gz")), next(work.glob("*.whl"))


def test_the_sdist_holds_the_whole_tree(built):
    tree, sdist, _ = built
    with tarfile.open(sdist) as archive:
        assert tree - {name.partition("/")[2] for name in archive.getnames()} == set()


def test_the_wheel_holds_the_packages_and_nothing_else(built):
    tree, _, wheel = built
    wanted = {
        package + name.removeprefix(folder)
        for folder, package in PACKAGES.items()
        for name in tree
        if name.startswith(f"{folder}/")
    }
    assert "mttpy/py.typed" in wanted
    with zipfile.ZipFile(wheel) as archive:
        assert {name for name in archive.namelist() if ".dist-info/" not in name} == wanted


def test_every_entry_point_loads_from_the_installed_wheel(built, mtt):
    install = ["pip", "install", "--quiet", "--no-deps", "--no-index", "--no-compile", "--target", "site", built[2]]
    subprocess.run([sys.executable, "-m", *install], cwd=mtt.folder, check=True)
    mtt.env["PYTHONPATH"] = str(mtt.folder / "site")
    listed = mtt.command("plugins")
    assert listed.status == 0, listed.out
    assert f"{mtt.folder}/site/mttpy/ini/libfabric/smoke.bats" in mtt.command("plan", "-f", "libfabric.ini").out
