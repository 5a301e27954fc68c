import contextlib
import shutil
import subprocess

import pytest

FOUR_NODES = """
[resource]
noverify = true
[[resource.config]]
hosts = "n[1-4]"
cores = "0-1"
[[resource.config]]
hosts = "n[3-4]"
gpus = "0-1"
"""


@pytest.fixture(scope="session")
def flux_program():
    """No package has Flux, so these tests skip in CI too."""
    if not shutil.which("flux"):
        pytest.skip("needs flux")


@pytest.fixture(scope="session")
def start_flux(flux_program):
    """`start_flux(*options)` starts a real instance on this machine, and gives its address."""
    with contextlib.ExitStack() as stack:

        def start(*options):
            argv = ["flux", "start", *options, "sh", "-c", "echo $FLUX_URI; exec cat"]
            instance = stack.enter_context(subprocess.Popen(argv, stdin=-1, stdout=-1, text=True))
            address = instance.stdout.readline().strip()
            assert address, "Flux did not start"
            return address

        yield start


@pytest.fixture(scope="session")
def four_nodes(start_flux, tmp_path_factory):
    config = tmp_path_factory.mktemp("flux") / "nodes.toml"
    config.write_text(FOUR_NODES)
    return start_flux("--test-size=4", "--test-hosts=n[1-4]", f"--config-path={config}")


@pytest.fixture
def flux(four_nodes, mtt):
    """Puts `mtt` inside an instance of n1 to n4, with two cores each and two GPUs on n3 and n4. Runs `flux` there."""
    mtt.env["FLUX_URI"] = four_nodes
    env = mtt.env | {"FLUX_F58_FORCE_ASCII": "1"}

    def ask(*arguments):
        return subprocess.run(["flux", *arguments], env=env, check=True, capture_output=True, text=True).stdout.strip()

    yield ask
    ask("cancel", "--all")
    ask("queue", "idle")
