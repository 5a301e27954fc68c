"""Tests are judged by what they really printed, and no secret is stored or shown."""

import json
import shlex
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from mttpy.process.secrets import Secrets

REPORTS = "[Reporter: h]\nmodule = HTMLReport\n[Reporter: j]\nmodule = JUnit\n[Reporter: s]\nmodule = JSON\n"


def stored_and_shown(ran):
    files = [path for path in ran.scratch.rglob("*") if path.is_file()]
    return ran.out + ran.err + "".join(path.read_text(errors="replace") for path in files)


@pytest.mark.parametrize("secret", ["disabled", "dis"])
@pytest.mark.parametrize(
    ("rule", "status"),
    [
        ("forbidden_output = GPU dis", "fail"),
        ("required_output = GPU dis", "pass"),
        ('pass = &regexp(&cmd_stdout(), "GPU dis")', "pass"),
    ],
)
def test_a_secret_changes_no_verdict(mtt, secret, rule, status):
    ran = mtt.run(f"[Step: s]\ncommand = echo GPU $PROXY_AUTH\n{rule}\n", env={"PROXY_AUTH": secret})
    assert ran.result("s").status == status
    assert Path(ran.result("s").log).read_text() == "GPU ***\n"


def test_a_captured_secret_reaches_the_next_step_and_no_file(mtt):
    ini = """
        [Step: login]
        command = echo $API_TOKEN
        capture = key
        [Step: use]
        needs = login
        command = test @key@ = $API_TOKEN
        """
    ran = mtt.run(ini, env={"API_TOKEN": "t0ken-XYZ"})
    assert ran.status == 0
    assert "t0ken" not in stored_and_shown(ran)


def test_a_service_is_ready_by_what_it_printed(mtt):
    service = "[Service: db]\ncommand = echo up as $DB_PASS; sleep 60\nready_output = as admin\nready_timeout = 5\n"
    assert mtt.run(f"{service}[Step: s]\nservices = db\ncommand = true\n", env={"DB_PASS": "admin"}).status == 0


@pytest.mark.parametrize("locale", ["C", "C.UTF-8"])
@pytest.mark.parametrize(
    "secret", ["Zq7$wordXY", "it's wordXY", 'a"b\\wordXY`', "wordXY", "wordXY\n&é!", "~wordXY (1)", "#wordXY:a=b"]
)
def test_no_quoting_lets_a_secret_out(mtt, secret, locale):
    script = """#!/bin/bash
export -p; set; declare -p PW; printf '%q\\n' "$PW"; echo "${PW@Q}"
python3 -c 'import json, os; print(os.environ, json.dumps(os.environ["PW"]))'
sh -xc ': "$PW"; export -p'
set -x
: curl -u "ci:$PW" -p"$PW" "$(printf %q "$PW")"
exit 1"""
    ran = mtt.run(f"[Step: s]\ncommand = <<X\n{script}\nX\n{REPORTS}", env={"PW": secret, "LC_ALL": locale})
    assert ran.result("s").exit_code == 1
    assert "wordXY" not in stored_and_shown(ran)


def test_a_reformatted_or_cut_secret_is_masked(mtt):
    token = "dXNlcjpodW50ZXIyaHVudGVyMg=="
    env = {"DOCKER_AUTH_CONFIG": json.dumps({"auths": {"r": {"auth": token}}})}
    ini = "[Step: s]\ncommand = echo $DOCKER_AUTH_CONFIG | python3 -m json.tool\n"
    for width in range(60, 220, 20):
        command = shlex.quote(f"echo bad {'x' * width} $(echo $DOCKER_AUTH_CONFIG | cut -d'\"' -f8)")
        ini += f"[Step: cut{width}]\ncommand = sh -c {command}\nforbidden_output = bad\n"
    ran = mtt.run(ini + REPORTS, env=env)
    assert [test.status for test in ran.tests] == ["pass"] + ["fail"] * 8
    assert token[:4] not in stored_and_shown(ran)


def test_a_password_that_is_a_word_leaves_messages_alone(mtt):
    ini = "[MTT]\ndb_password = test\n[Test run: test]\nnp = 1\nsimple_a:tests = test\nargv = 1\n"
    assert "no test matches" in mtt.run(ini, "-k", "nothing").result("nothing ran").reason
    assert mtt.run(ini).result("test").status == "pass"


def test_no_unmasked_copy_is_left(mtt):
    ini = """
        [Step: a]
        command = echo $PW; sleep 0.3; grep -r $PW /tmp/mttpy-${OMPI_MTTPY_TAG:0:8}-*
        [Step: b]
        needs = a
        command = ! grep -r $PW /tmp/mttpy-${OMPI_MTTPY_TAG:0:8}-*
        """
    assert mtt.run(ini, env={"PW": "s3cret-word"}).status == 0


@pytest.mark.parametrize(
    "lines",
    [
        "env_importer = {0}/secret.sh\ncommand = export -p",
        "command = cut -d= -f2 {0}/secret.sh\ncapture = api_token",
        'matrix = db_password\ndb_password = &enumerate("Zq1234567890", "Zq0987654321")\ncommand = echo @db_password@',
    ],
)
def test_a_secret_that_turns_up_during_the_run_is_masked(mtt, lines):
    mtt.write("secret.sh", "export GH_TOKEN=Zq1234567890\n")
    ran = mtt.run(f"[Step: s]\n{lines.format(mtt.folder)}\n{REPORTS}")
    assert ran.status == 0
    assert "Zq12" not in stored_and_shown(ran)


def test_a_count_is_no_secret(mtt):
    assert Path(mtt.run("[Step: s]\ncommand = NUM_PASS=2; echo 2 ranks\n").result("s").log).read_text() == "2 ranks\n"


@pytest.mark.parametrize("line", [". {}/tokens.sh", "source ~/tokens.sh", "API_TOKEN=$(cat ~/token)"])
def test_a_secret_that_a_script_reads_for_itself_is_masked(mtt, line):
    mtt.write("tokens.sh", "export API_TOKEN=hunter2hunter2\n")
    mtt.write("token", "hunter2hunter2\n")
    ini = f"[Step: s]\ncommand = <<X\nset -x\n{line.format(mtt.folder)}\necho got $API_TOKEN\nX\n"
    shown = stored_and_shown(mtt.run(ini, env={"HOME": str(mtt.folder)}))
    assert "got ***" in shown and "hunter2" not in shown


def test_secrets_that_threads_add_at_once_are_all_kept():
    secrets = Secrets()
    wanted = [f"secret-number-{number}" for number in range(2000)]
    interval = sys.getswitchinterval()
    sys.setswitchinterval(1e-6)
    try:
        with ThreadPoolExecutor(8) as pool:
            list(pool.map(secrets.add, wanted))
    finally:
        sys.setswitchinterval(interval)
    assert set(secrets.values) == set(wanted)


@pytest.mark.parametrize(
    ("keys", "variable"),
    [
        ("command = env", "REPO_CREDS_PSW"),
        ("command = env", "REPO_CREDS"),
        ('command = echo -H "Authorization: Bearer Zq9xK2mW7vB4"', ""),
        ("command = echo curl -u bob:Zq9xK2mW7vB4", ""),
        ("command = true\nmatrix = user\nuser = &enumerate(a, &getenv(MY_TOKEN))", "MY_TOKEN"),
    ],
)
def test_credentials_of_ci_systems_and_http_are_masked(mtt, keys, variable):
    env = {variable: "Zq9xK2mW7vB4"} if variable else {}
    ini = mtt.write("test.ini", f"[Step: s]\n{keys}\n")
    assert "Zq9xK2" not in str(stored_and_shown(mtt.run(ini, env=env)))
    planned = mtt.command("plan", "-f", ini, env=env)
    assert planned.status == 0
    assert "Zq9xK2" not in planned.out
