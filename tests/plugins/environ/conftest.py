import contextlib
import os
import socket
import subprocess
import time
from pathlib import Path

import pytest

INI = Path(__file__).parents[3] / "ini"


@pytest.fixture(scope="session")
def sshd(tmp_path_factory, require, require_root):
    """A real sshd on loopback. Gives the ssh command that logs in to it at 127.0.0.1 or 127.0.0.2."""
    require("/usr/sbin/sshd", "ssh", "ssh-keygen")
    folder = tmp_path_factory.mktemp("sshd")
    for name in ("host", "user"):
        subprocess.run(["ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", folder / name], check=True)
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    (folder / "config").write_text(
        f"ListenAddress 127.0.0.1:{port}\nListenAddress 127.0.0.2:{port}\nHostKey {folder}/host\nPidFile none\n"
        f"AuthorizedKeysFile {folder}/user.pub\nStrictModes no\nPasswordAuthentication no\nPermitUserRC no\n"
        f"KexAlgorithms curve25519-sha256\nSetEnv HOME={folder}\n"
    )
    (folder / "known").write_text(f"* {(folder / 'host.pub').read_text()}")
    os.makedirs("/run/sshd", exist_ok=True)
    with subprocess.Popen(["/usr/sbin/sshd", "-D", "-f", folder / "config", "-E", folder / "log"]) as server:
        for _ in range(200):
            with contextlib.suppress(FileNotFoundError):
                if (folder / "log").read_text().count("Server listening") == 2:
                    break
            time.sleep(0.05)
        yield f"ssh -F /dev/null -p {port} -i {folder}/user -o UserKnownHostsFile={folder}/known"
        server.terminate()


@pytest.fixture(scope="session")
def image(tmp_path_factory, require):
    """A root file system with a shell and Environment Modules, and a file that the host lacks."""
    require("modulecmd", "tclsh", "ucx_info")
    folder = tmp_path_factory.mktemp("image")
    subprocess.run(["sh", INI / "ucx_matrix/make-image.sh"], cwd=folder, check=True)
    (folder / "inside/modules").mkdir(parents=True)
    (folder / "inside/modules/tool").write_text("#%Module\nsetenv TOOL inside\n")
    return folder


@pytest.fixture(scope="session")
def podman(tmp_path_factory, image, require, require_root):
    """Wrapper keys for `image` under a Podman with storage of its own."""
    require("podman", "runc")
    folder = tmp_path_factory.mktemp("pod")
    command = f"podman --root={folder}/root --runroot={folder}/run --tmpdir={folder}/tmp --storage-driver=vfs"
    command += " --runtime=runc --cgroup-manager=cgroupfs --events-backend=none"
    subprocess.run(f"tar -C {image} -c . | {command} import -q - localhost/minimal", shell=True, check=True)
    # Podman's default limits are above what a container that runs CI may grant.
    options = "--pull=never --ulimit=nofile=1024:1024 --ulimit=nproc=1024:1024"
    yield command, f"module = Podman\nimage = localhost/minimal\nengine_command = {command}\noptions = {options}"
    subprocess.run([*command.split(), "rm", "--all", "--force"], check=True)
