"""What the tests of the core share."""

import platform
import subprocess
import sys
import time
from pathlib import Path

import psutil


def wait_for(condition, seconds=20):
    deadline = time.monotonic() + seconds
    while not (answer := condition()):
        assert time.monotonic() < deadline, "waited in vain"
        time.sleep(0.01)
    return answer


def processes_in(folder):
    """Live processes that work in a folder, however they detached themselves."""
    found = []
    for process in psutil.process_iter(["cwd", "cmdline", "status"]):
        if process.info["status"] != psutil.STATUS_ZOMBIE and Path(process.info["cwd"] or "/").is_relative_to(folder):
            found.append(process)
    return found


def statuses(results):
    return {result.name: result.status for result in results}


def suite(mtt, settings="", run="", **scripts):
    """INI text that runs each of these bash scripts as a test, in the order given."""
    for name, text in scripts.items():
        mtt.write(name, f"#!/bin/bash\n{text}\n")
    return f"[MTT]\n{settings}\n[Test run: suite]\nsimple_all:tests = {' '.join(scripts)}\nnp = 1\n{run}\n"


def stack(mtt, build="cp source program", get="", run="", install=""):
    """INI text with every phase: an MPI and a suite, each copied from a folder, with a record of each build."""
    if not (mtt.folder / "mpi").exists():
        mtt.write("mpi/bin/mpirun", '#!/bin/sh\nexec "$@"\n')
        mtt.write("suite/source", "#!/bin/sh\necho one\n")
    return f"""
[MPI Details: d]
exec = mpirun ./&test_executable() &test_argv()
[MPI get: mpi]
module = Copytree
copytree_directory = mpi
mpi_details = d
[MPI install: mpi]
mpi_get = mpi
module = Shell
shell_build_command = <<EOT
echo install >> {mtt.folder}/made
mkdir -p &test_prefix(); cp -r bin &test_prefix()
{install}
EOT
[Test get: suite]
{get or "module = Copytree" + chr(10) + "copytree_directory = suite"}
[Test build: suite]
test_get = suite
module = Shell
shell_build_command = <<EOT
echo build >> {mtt.folder}/made
{build}
EOT
[Test run: suite]
test_build = suite
simple_all:tests = program
np = 1
{run}
"""


def take_lines(path):
    """The words appended to a file since the last call."""
    words = path.read_text().split() if path.exists() else []
    path.unlink(missing_ok=True)
    return words


def commit(repository, title, **files):
    """Commit these executable files, and return the hash."""
    repository.mkdir(exist_ok=True)
    for name, text in files.items():
        (repository / name).write_text(text)
        (repository / name).chmod(0o755)
    git = ["git", "-C", repository, "-c", "user.name=test", "-c", "user.email=test@example.invalid"]
    for words in (["init", "-q"], ["add", "-A"], ["commit", "-q", "--allow-empty", "-m", title]):
        subprocess.run([*git, *words], check=True, capture_output=True)
    return subprocess.check_output([*git, "rev-parse", "HEAD"], text=True).strip()


def debian_repository(folder, package):
    """The package's source, with Debian's patches, as a Git repository with the branch `debian`."""
    (folder / "lists/partial").mkdir(parents=True)
    release = platform.freedesktop_os_release()["VERSION_CODENAME"]
    mirrors = ["apt-get", "indextargets", "--format", "$(REPO_URI)", f"Release: {release}"]
    mirror = subprocess.check_output(mirrors, text=True).split()[0]
    (folder / "sources.list").write_text(f"deb-src {mirror} {release} main\n")
    places = {"Etc::sourcelist": "sources.list", "Etc::sourceparts": "none", "State::lists": "lists", "Cache": "."}
    apt = ["apt-get", "-qq", *(f"-oDir::{name}={folder / place}" for name, place in places.items())]
    subprocess.run([*apt, "update"], check=True)
    subprocess.run([*apt, "source", package], cwd=folder, check=True)
    (tree,) = folder.glob(f"{package}-*/")
    git = ["git", "-C", tree, "-c", "user.name=test", "-c", "user.email=test@localhost"]
    for words in ("init -q -b debian", "add -A -f", "commit -q -m source"):
        subprocess.run([*git, *words.split()], check=True)
    return tree


def pip_install(project, target):
    options = ("--quiet", "--no-deps", "--no-index", "--no-build-isolation", "--no-compile", "--target", target)
    subprocess.run([sys.executable, "-m", "pip", "install", *options, project], check=True)
    return {"PYTHONPATH": str(target)}
