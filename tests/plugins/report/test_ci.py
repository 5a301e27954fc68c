import re
from pathlib import Path

from plugins.report.small_site import HOSTILE, site

STEP = "[Step: version]\ncommand = printf '1.2;]%%\\nmore'\ncapture = version\n"


def test_github_actions(mtt):
    files = {name: str(mtt.folder / name) for name in ("GITHUB_OUTPUT", "GITHUB_STEP_SUMMARY")}
    ran = mtt.run(site(mtt, complaint=HOSTILE) + STEP, env={"BAD": "rc", "GITHUB_ACTIONS": "true", **files})
    commands = re.findall(r"(?m)^\s*::([\w-]+)", ran.out)
    assert commands == ["group", "stop-commands", commands[2], "endgroup", "error"]
    assert re.search(r"(?m)^::error title=mttpy::all 3 tests with `tls=rc` fail: .*100%25$", ran.out)
    assert "##[" not in ran.out
    outputs = Path(files["GITHUB_OUTPUT"]).read_text()
    assert "mttpy_verdict=failed\nmttpy_tests=10\nmttpy_passed=7\nmttpy_failed=3\n" in outputs
    assert re.search(r"version<<(\w+)\n1.2;\]%\nmore\n\1\n", outputs)
    assert Path(files["GITHUB_STEP_SUMMARY"]).read_text().startswith("## test failed")


def test_azure_pipelines_and_an_unstable_run(mtt):
    ran = mtt.run(site(mtt, complaint=HOSTILE, run="unstable_above = 0") + STEP, env={"BAD": "rc", "TF_BUILD": "True"})
    commands = [command for command in re.findall(r"##(?:vso)?\[(.*?)\]", ran.out) if "setvariable" not in command]
    assert commands == [
        *("group", "endgroup", "task.logissue type=warning;"),
        *("task.uploadsummary", "task.complete result=SucceededWithIssues;"),
    ]
    assert "##vso[task.setvariable variable=version;isOutput=true;]1.2;]%AZP25%0Amore\n" in ran.out
    assert "is unstable" in Path(re.search(r"uploadsummary\](.*)", ran.out)[1]).read_text()


def test_nothing_is_said_when_switched_off(mtt):
    assert "##" not in mtt.run(site(mtt, settings="ci_output = no"), env={"BAD": "rc", "TF_BUILD": "True"}).out


def test_a_host_without_the_runners_files_does_not_fail_the_run(mtt):
    ran = mtt.run(STEP, env={"GITHUB_ACTIONS": "true", "GITHUB_OUTPUT": str(mtt.folder / "runner/output")})
    assert (ran.status, "GITHUB_OUTPUT is not written" in ran.err) == (0, True)
