import os
import subprocess
import sys

import pytest

from mttpy.api import MttError
from mttpy_plugins.get import copytree, installed, shell


def test_a_trees_identity_follows_its_content_only(fetch, mtt):
    file = mtt.write("suite/src/a.c", "one")

    def identity():
        return fetch(copytree, "copytree_directory = suite").identity

    first = identity()
    os.utime(file, (1000, 1000))
    mtt.write("suite/.git/FETCH_HEAD", "noise")
    assert identity() == first
    seen = {first}
    for change in (
        lambda: (file.write_text("two"), os.utime(file, (1000, 1000))),
        lambda: file.chmod(0o755),
        lambda: file.rename(file.with_name("b.c")),
        lambda: (mtt.folder / "suite/shared.h").symlink_to(mtt.write("shared.h", "one")),
        lambda: mtt.write("shared.h", "two"),
    ):
        change()
        assert identity() not in seen
        seen.add(identity())


def test_a_copy_keeps_times_and_links_and_leaves_out_the_scratch(fetch, mtt):
    os.utime(mtt.write("configure", "x"), (1000, 1000))
    (mtt.folder / "configure").chmod(0o444)
    for name, target in {"inner": "configure", "loop": "loop", "up": "..", "here": mtt.folder}.items():
        (mtt.folder / name).symlink_to(target)
    tree = fetch(copytree, "copytree_directory = .").path
    assert sorted(os.listdir(tree)) == ["configure", "here", "inner", "loop", "up"]
    assert ((tree / "inner").stat().st_mtime, (tree / "configure").stat().st_mode & 0o777) == (1000, 0o644)


def test_folders_are_merged_or_nested(fetch, mtt):
    mtt.write("a/x", ""), mtt.write("b/y", "")
    lines = "copytree_directory = a\ncopytree_directory = b\n"
    assert sorted(os.listdir(fetch(copytree, lines).path)) == ["x", "y"]
    assert (fetch(copytree, lines + "copytree_nested = yes").path / "b/y").exists()


def test_a_packages_folder_can_be_copied(fetch):
    assert (fetch(copytree, "copytree_directory = package:mttpy_plugins.get/templates").path / "ring.c").exists()
    with pytest.raises(MttError, match=r"test\.ini:2: .* no Python package is named 'nothing'"):
        fetch(copytree, "copytree_directory = package:nothing/here")


def test_a_script_can_fetch(fetch):
    first = fetch(shell, "shell_get_command = echo one > a")
    assert fetch(shell, "shell_get_command = echo one | cat > a").identity == first.identity
    assert os.listdir(fetch(shell, "shell_get_command = echo one > b").path) == ["b"]


@pytest.fixture
def mpi(mtt):
    mtt.write("mpi-9/bin/ompi_info", "#!/bin/sh\necho 'Open MPI v9.1'\n")
    return mtt.write("mpi-9/bin/oshrun", "#!/bin/sh\n").parents[1]


def test_an_installation_is_asked_for_its_version_and_watched_for_changes(fetch, mtt, mpi):
    first = fetch(installed, f"alreadyinstalled_dir = {mpi}/bin/")
    assert (first.prefix, first.version, first.info["mpi_type"]) == (mpi, "9.1", "OMPI")
    mtt.write("mpi-9/bin/unrelated", "")
    assert fetch(installed, "", env={"PATH": f"{mpi}/bin"}).identity == first.identity
    mtt.write("mpi-9/lib/libmpi.so.40", "patched")
    assert fetch(installed, f"alreadyinstalled_dir = {mpi}").identity != first.identity


def test_a_wrong_folder_never_means_the_mpi_on_the_path(fetch, mtt, mpi):
    env = {"PATH": f"{mpi}/bin"}
    with pytest.raises(MttError, match=r"there is no folder .*mpi9; did you mean 'mpi-9'"):
        fetch(installed, "alreadyinstalled_dir = mpi9", env=env)
    with pytest.raises(MttError, match="there is no MPI in"):
        fetch(installed, f"alreadyinstalled_dir = {mtt.folder}", env=env)
    with pytest.raises(MttError, match=r"there is no mpicc or .* on PATH"):
        fetch(installed, "", env={"PATH": str(mtt.folder)})


def test_a_folder_that_comes_to_nothing_is_said_to_mean_the_path(mtt, mpi):
    mtt.env["PATH"] = f"{mpi}/bin:{mtt.env['PATH']}"
    mtt.write("mpi-9/bin/mpicc", "#!/bin/sh\n")
    ran = mtt.run("[MTT]\nhome = /opt/x\n[MPI get: g]\nmodule = AlreadyInstalled\nalreadyinstalled_dir = @home@\n")
    assert "test.ini:5: @home@ is not a key of its section, so it is empty" in ran.err
    assert f"alreadyinstalled_dir is empty, so this is the MPI on PATH: {mpi}" in ran.out


@pytest.mark.parametrize(("closed", "status"), [(".git", 0), ("sub/.git/index", 0), ("sub/a.c", 1)])
def test_only_bookkeeping_may_be_unreadable(mtt, closed, status):
    for name in (".git/HEAD", "sub/.git/HEAD", "sub/.git/index", "sub/a.c"):
        mtt.write(f"suite/{name}", "text")
    ini = mtt.write("test.ini", "[Test get: suite]\nmodule = Copytree\ncopytree_directory = suite\n")
    argv = [sys.executable, "-m", "mttpy", "-f", ini, "-s", mtt.scratch]
    if os.geteuid() == 0:
        argv = ["setpriv", "--bounding-set=-dac_override,-dac_read_search", "--inh-caps=-all", *argv]
    (mtt.folder / "suite" / closed).chmod(0)
    ended = subprocess.run(argv, env=mtt.env, capture_output=True, text=True)
    (mtt.folder / "suite" / closed).chmod(0o700)
    assert ended.returncode == status, ended.stdout
    if not status:
        assert len(list(mtt.scratch.rglob(".git"))) == 1
        assert ".git cannot be read" in mtt.command("results", "-s", mtt.scratch).result("suite").notes[0]
