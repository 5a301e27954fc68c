"""No GPU or RDMA adapter is at hand, so those probes read files laid out as the drivers lay them out."""

import json
import shutil
import subprocess

import pytest

from mttpy.api import MttError


@pytest.fixture
def value(mtt_step):
    step = mtt_step()
    return lambda text, **env: step.scope.replace(env={"PATH": step.env["PATH"], **env}).evaluate(text)[0].text


def test_cuda(mtt, value):
    probe = f"&cuda_driver('{mtt.folder}')|&have_gpudirect('{mtt.folder}')|&gpu_count()"
    assert value(probe, PATH="/nowhere") == "|0|0"
    mtt.write("proc/driver/nvidia/version", "NVRM version: NVIDIA UNIX x86_64 Kernel Module  535.104.05  Sat Aug 19\n")
    mtt.write("sys/module/nvidia_peermem/version", "535.104.05\n")
    mtt.write("bin/nvidia-smi", "#!/bin/sh\necho 'GPU 0: A100\n  MIG 1g.5gb Device 0:\nGPU 1: A100'\n")
    assert value(probe, PATH=f"{mtt.folder}/bin") == "535.104.05|1|2"


def test_rdma(mtt, value):
    def port(device, number, state="4: ACTIVE", gid="fe80:0000:0001", roce="", ipoib=""):
        base = f"sys/class/infiniband/{device}"
        mtt.write(f"{base}/ports/{number}/state", state)
        mtt.write(f"{base}/ports/{number}/gids/0", gid)
        mtt.write(f"{base}/ports/{number}/gid_attrs/ndevs/0", roce)
        if ipoib:
            mtt.write(f"{base}/device/net/{ipoib}/dev_port", str(number - 1))
        mtt.write(f"sys/class/net/{roce or ipoib}/operstate", "up")

    port("mlx4_0", 1, ipoib="ib0", state="1: DOWN")
    port("mlx4_0", 2, ipoib="ib1")
    port("mlx5_bond_0", 1, roce="bond0")
    port("mlx5_2", 1, roce="rep0", gid="0000:0000:0000")
    assert value(f"&rdma_interfaces('{mtt.folder}')") == "bond0,ib1"
    devices = [value(f"&rdma_device({name}, '{mtt.folder}')") for name in ("ib0", "ib1", "bond0", "lo")]
    assert devices == ["mlx4_0:1", "mlx4_0:2", "mlx5_bond_0:1", ""]


def test_address_and_libraries(value, require):
    require("readelf", "ucx_info")
    assert value("&interface_address(lo)|&interface_address(absent)") == "127.0.0.1|"
    program = shutil.which("ucx_info")
    assert (
        value(f"&needed_libraries('{program}', 'libuc[p]')|&needed_library_count('{program}', cuda)") == "libucp.so.0|0"
    )
    with pytest.raises(MttError, match="cannot read /absent"):
        value("&needed_library_count('/absent', cuda)")


AZURE, GITHUB, JENKINS = {"TF_BUILD": "True"}, {"GITHUB_ACTIONS": "true"}, {"JENKINS_URL": "x"}


@pytest.mark.parametrize(
    ("env", "expected"),
    [
        ({"BRANCH_NAME": "master"}, "||||"),
        (AZURE | {"BUILD_REASON": "IndividualCI", "BUILD_SOURCEBRANCH": "refs/heads/a/b"}, "azure|push|a/b||"),
        (AZURE | {"BUILD_REASON": "Manual", "BUILD_SOURCEBRANCH": "refs/tags/v1"}, "azure|manual||v1|"),
        (
            GITHUB | {"GITHUB_EVENT_NAME": "pull_request_target", "GITHUB_REF": "refs/heads/x", "GITHUB_BASE_REF": "x"},
            "github|pull_request|||x",
        ),
        (GITHUB | {"GITHUB_EVENT_NAME": "schedule", "GITHUB_REF": "refs/heads/main"}, "github|schedule|main||"),
        (JENKINS | {"GIT_BRANCH": "origin/master"}, "jenkins|push|master||"),
        ({"BUILD_TAG": "jenkins-x-1", "AGENT_ID": "7", "GIT_BRANCH": "refs/tags/v1"}, "jenkins|push||v1|"),
        (JENKINS | {"GIT_BRANCH": "main", "ghprbPullId": "4", "ghprbTargetBranch": "x"}, "jenkins|pull_request|||x"),
        (AZURE | {"BUILD_REASON": "Manual", "BUILD_SOURCEBRANCH": "refs/pull/4/merge"}, "azure|manual|||"),
        (JENKINS | {"BRANCH_NAME": "v1", "TAG_NAME": "v1"}, "jenkins|push||v1|"),
    ],
)
def test_ci_facts(value, env, expected):
    assert value("&ci_system()|&ci_reason()|&ci_branch()|&ci_tag()|&ci_target_branch()", **env) == expected


def test_release_gate(mtt, value):
    script = """
        git init -qb main; git config user.name n; git config user.email base@example.org
        git commit -q --allow-empty -m 'OLD: base'; git checkout -qb topic
        git commit -q --allow-empty -m 'AZP/RELEASE: fix' -m 'BODY: text' --author 'a <a@example.org>'
        git commit -q --allow-empty -m 'more'; git checkout -q main; git merge -q --no-ff -m Merge topic
    """
    subprocess.run(["sh", "-ec", script], cwd=mtt.folder, check=True)
    gates = "&release_gate('AZP/RELEASE: ')&release_gate('OLD')&release_gate('BODY')"
    for reason, expected in {"PullRequest": "100", "ResourceTrigger": "111", "Manual": "000"}.items():
        assert value(gates, **AZURE, BUILD_REASON=reason, BUILD_SOURCESDIRECTORY=str(mtt.folder)) == expected
    assert value(f"&commit_authors('{mtt.folder}')") == "a@example.org, base@example.org"


def test_doctor(mtt):
    mtt.write("bin/bwrap", "#!/bin/sh\n")
    env = {"PATH": str(mtt.folder / "bin"), **GITHUB}
    found = {
        row["name"]: row["found"] for row in map(json.loads, mtt.command("doctor", "--json", env=env).out.splitlines())
    }
    assert (found["bubblewrap"], found["Slurm"], found["name"]) == (f"{mtt.folder}/bin/bwrap", "", "github")
    assert "lacks  Slurm" in mtt.command("doctor", env=env).out
